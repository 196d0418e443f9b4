"""That `make accelerator-check` runs, can fail, and gives nothing away."""

import getpass
import json
import socket
import subprocess
import sys

import accelerator_check
import jax
import numpy as np
import pytest
import tiny
from accelerator_check import PARTS, SWITCH, Side, anonymous, compare
from check_cases import cases

RESULTS = {"visits": np.zeros((40, 3), np.int32), "value": np.zeros(40, np.float32)}


def changed(name, rows, by):
    results = {key: array.copy() for key, array in RESULTS.items()}
    results[name][:rows] += by
    return results


def test_results_must_agree_but_for_rounding_and_a_few_near_ties():
    assert compare(changed("value", 40, 1e-4), RESULTS, 0)["passed"]
    assert compare(changed("visits", 2, 1), RESULTS, 0.05)["passed"]
    assert not compare(changed("visits", 3, 1), RESULTS, 0.05)["passed"]
    for by in (0.01, np.nan):
        finding = compare(changed("value", 1, by), RESULTS, 0)
        assert not finding["passed"] and finding["in"] == {"value": 1}


def test_an_error_names_no_path_host_or_user(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "node7.example.org")
    monkeypatch.setattr(getpass, "getuser", lambda: "ada")
    error = "OSError: Ada cannot load '/home/ada/x.so' on node7 (192.0.2.1),\nadapter of node7.example.org"
    assert anonymous(error) == "OSError: ... cannot load ... on ... (...), adapter of ..."


@pytest.mark.parametrize("words", ["gaems", "--seconds 0", "--out {tmp}", "--out {tmp}/none/check.json"])
def test_a_mistake_is_one_line(words, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["check", *words.format(tmp=tmp_path).split()])
    assert accelerator_check.main() == 2 and capsys.readouterr().err.count("\n") == 1


def test_a_part_that_runs_out_of_time_fails_each_finding(tmp_path):
    findings = Side(tmp_path, "cpu", {}).run("games", deadline=0)
    assert list(findings) == list(PARTS["games"])
    assert all(not finding["passed"] and "time" in finding["error"] for finding in findings.values())


def test_a_cpu_compares_the_accelerators_program_with_its_own(tmp_path, monkeypatch):
    """Here each side's process is a mock, whose results differ in Go if it has the switch."""

    def process(command, env, timeout):
        part, folder = command[2:4]
        for name in PARTS.get(part, (part,)):
            (folder / f"{name}.json").write_text('{"platform": "cpu"}' if part == "machine" else "{}")
            np.savez(folder / name, **changed("visits", name == "go" and env.get(SWITCH) == "1", 1))
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setenv(SWITCH, "1")  # The user's own must not reach the CPU's side.
    monkeypatch.setattr(subprocess, "run", process)
    report = accelerator_check.check(["games"], None, 100, tmp_path)
    assert [name for name, finding in report["parts"]["games"].items() if not finding["passed"]] == ["go"]
    assert not report["passed"]


@pytest.mark.slow
@pytest.mark.parametrize("part", ["games", "searches"])
def test_the_full_size_can_be_traced(part):
    full = cases(part, tiny=False)
    assert tuple(full) == PARTS[part]
    for case in full.values():
        assert {len(array) for array in jax.eval_shape(case).values()} == {256}


def run_check(out, *words):
    command = [sys.executable, accelerator_check.__file__, "--out", out, *words]
    return subprocess.run(command, env=tiny.environment(), capture_output=True, text=True, check=False)


@pytest.mark.slow
def test_a_device_that_is_not_there_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    ended = run_check(tmp_path / "check.json", "--platform", "tpu")
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1) and "no tpu device" in ended.stderr


@pytest.mark.slow
def test_the_check_passes_on_a_cpu(tmp_path):
    ended = run_check(tmp_path / "check.json", "--platform", "cpu", "--seconds", "3000")
    assert ended.returncode == 0, ended.stdout + ended.stderr
    report = json.loads(text := (tmp_path / "check.json").read_text())
    assert {part: tuple(findings) for part, findings in report["parts"].items()} == PARTS
    assert len(text) < 8000 and "/" not in text and f'"{socket.gethostname()}"' not in text
