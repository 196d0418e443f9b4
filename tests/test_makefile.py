"""What the Makefile would run."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("choices", "training"),
    [
        ([], 'train.py "hex5" --out "runs/hex5"'),
        (["ACCELERATOR=cuda"], '"hex5-accelerator" --out "runs/hex5-accelerator" --platform gpu'),
        (["ACCELERATOR=cuda13"], '"hex5-accelerator" --out "runs/hex5-accelerator" --platform gpu'),
        (["ACCELERATOR=tpu", "PRESET=mine/go.toml"], '"mine/go.toml" --out "runs/go" --platform tpu'),
    ],
)
def test_make_train_suits_the_device(tmp_path, choices, training):
    command = ["make", "--dry-run", "train", f"VENV={tmp_path}", *choices]
    lines = subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    assert any(line.rstrip().endswith(training) for line in lines.splitlines()), lines
    if choices:
        extra = choices[0].partition("=")[2]
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert f".[{extra}]" in lines and extra in extras


def mock_environment(folder, modules):
    """Its Python finds only these modules, and runs no script. Its pip says what it was asked."""
    for name in ("bin", *modules.split()):
        (folder / name).mkdir(parents=True)
    ask = f'[ "$1" = -c ] && PYTHONPATH={folder} exec {sys.executable} -S "$@"'
    for name, script in {"python": f'{ask}\necho "ran {folder.name}"', "pip": 'echo "pip $*"'}.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    return folder


@pytest.mark.parametrize(
    ("accelerator", "in_venv", "in_system", "installs", "runs"),
    [
        ("cuda", "jax pgx", "", ["cuda", "pgx"], "venv"),
        ("tpu", "jax pgx", "jax pgx", ["tpu", "pgx"], "venv"),
        ("cpu", "jax pgx", "", [], "venv"),
        ("cuda", "jax jax_plugins pgx", "", [], "venv"),
        ("cuda13", "jax jax_plugins pgx", "", [], "venv"),
        ("tpu", "jax libtpu pgx", "", [], "venv"),
        ("cuda", "jax pgx", "jax jax_plugins pgx", [], "system"),
        ("cuda", None, "jax jax_plugins pgx", [], "system"),
    ],
)
def test_the_check_installs_only_a_build_that_is_missing(
    tmp_path, accelerator, in_venv, in_system, installs, runs
):
    system = mock_environment(tmp_path / "system", in_system)
    if in_venv:  # As `make test` leaves it.
        (mock_environment(tmp_path / "venv", in_venv) / "installed-cpu").touch()
    choices = [f"ACCELERATOR={accelerator}", f"VENV={tmp_path}/venv", f"PYTHON={system}/bin/python"]
    command = ["make", "--silent", "accelerator-check", *choices]
    output = subprocess.check_output(command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, text=True)
    *pips, last = output.splitlines()
    assert [line.split()[-1] for line in pips] == [f".[{extra}]" for extra in installs]
    assert last == f"ran {runs}"
