"""The CPU's tricks are probed on a jaxlib that we have not tested, and give way to plain forms."""

import subprocess
import sys

import jax
import numpy as np
import pytest
import tiny

from envs.compiler import kernels, platforms


@pytest.fixture
def untested(monkeypatch):
    monkeypatch.setattr(platforms, "PORTABLE", None)
    monkeypatch.setattr(kernels, "_TESTED", ())
    kernels.usable.cache_clear()
    yield
    kernels.usable.cache_clear()


def test_the_installed_jaxlib_passes_the_probe(untested):
    assert kernels.usable()


def test_a_probe_that_aborts_leaves_plain_forms_and_a_warning(untested, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="slower forms"):
        assert not kernels.usable()
    assert kernels.wide_vectors() == {}

    def best(game, found):
        assert game is None
        return found + np.eye(3).argmax(1)

    program = jax.jit(lambda found: kernels.stored(kernels.by_game(best, 3, found))).lower(np.zeros(3, int))
    assert "xla_cpu_small_call" not in program.as_text()
    assert program.compile()(np.ones(3, int)).tolist() == [1, 2, 3]


def test_a_mistyped_switch_is_refused_by_name(tmp_path):
    command = [sys.executable, tiny.TRAIN, "hex5", "--out", tmp_path / "run"]
    ended = subprocess.run(
        command, env=tiny.environment() | {platforms.SWITCH: "yes please"}, capture_output=True, text=True
    )
    assert ended.returncode == 2 and "Traceback" not in ended.stderr
    assert f"{platforms.SWITCH} must be 1 or 0" in ended.stderr
