"""The memory that a job or a container is allowed."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from gibbszero.hardware import memory

MACHINE, UNLIMITED = 1000, 2**63 - 4096
V1, V2 = "memory.limit_in_bytes", "memory.max"


@pytest.mark.parametrize(
    ("groups", "limits", "allowed"),
    [
        ("0::/slurm/job_7/step_0", {f"slurm/job_7/{V2}": 8, f"slurm/job_7/step_0/{V2}": "max"}, 8),
        ("0::/slurm/job_7/step_0", {f"slurm/job_7/{V2}": 8, f"slurm/job_7/step_0/{V2}": 4}, 4),
        ("0::/slurm/job_7", {f"slurm/job_7/{V2}": "max", f"slurm/job_8/{V2}": 4}, MACHINE),
        (
            "5:cpu,cpuacct:/other\n4:memory:/job:7/step_0\n0::/",
            {f"memory/{V1}": UNLIMITED, f"memory/job:7/{V1}": 8, f"memory/other/{V1}": 4},
            8,
        ),
        ("4:cpuset,memory:/job_7", {f"memory/job_7/{V1}": 8}, 8),
        ("4:memory:/docker/unseen", {f"memory/{V1}": 8}, 8),
        ("0::/", {V2: 8}, 8),
        (None, {V2: 8}, 8),
        (None, {}, MACHINE),
    ],
)
def test_the_tightest_limit_above_the_process_counts(tmp_path, monkeypatch, groups, limits, allowed):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    if groups:
        files["proc/self/cgroup"] = groups
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")

    def rerooted(path):
        return Path(f"{tmp_path}{path}" if path.startswith(("/sys/", "/proc/")) else path)

    monkeypatch.setattr(memory, "Path", rerooted)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=MACHINE))
    assert memory.host_memory() == allowed
