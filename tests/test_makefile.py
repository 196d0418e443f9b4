"""What the Makefile would run."""

import os
import subprocess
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
