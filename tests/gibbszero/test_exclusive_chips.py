"""Sweeps and tuning where a chip takes one process, as a TPU's does."""

import os
import sys

import jax
import pytest
import tiny

from gibbszero.config.files import to_toml
from gibbszero.sweeps.in_process import holds_accelerator

TWO_BATCHES = """
[tune]
minimise = "value_loss"
trials = 2
at_once = 1
stages = 1
fresh_seeds = 2
[ranges]
training.learning_rate = {low = 1e-5, high = 0.03, log = true}
"""
TWO_ARMS = "[arms.warm]\n[arms.cold]\nsearch.softmax_temp = 1\n"


@pytest.fixture
def on_chips(tmp_path, monkeypatch):
    """Runs code beside mock chips and a study.toml. Gives the processes that took the first chip."""
    monkeypatch.chdir(tmp_path)

    def run(count, study, code):
        (tmp_path / "study.toml").write_text(to_toml(tiny.CONFIG.replace({"generations": 1})) + study)
        (tmp_path / "sitecustomize.py").write_text("import chips")  # Workers start with it too.
        (chips := tmp_path / "chips.d").mkdir()
        for number in range(count):
            (chips / str(number)).touch()
        variables = tiny.environment() | {"MOCK_CHIPS": str(chips), "JAX_PLATFORMS": ""}
        variables["PYTHONPATH"] += f"{os.pathsep}{tmp_path}"
        command = [sys.executable, "-c", f"import chips, jax, pytest, gibbszero as gz\n{code}"]
        status, _, errors = tiny.finish(tiny.launch(command, variables))
        assert status == 0, errors
        return (chips / "0").read_text().split()

    return run


@pytest.mark.slow
def test_later_trials_are_checked_by_the_worker_that_has_the_chip(on_chips):
    code = """
tuned = gz.tune("study.toml", "out", population=1)
assert list(tuned.trials.state) == ["complete"] * 2 and len(tuned.fresh) == 4 and not chips.held
"""
    # A checker and a worker for the trials, and again for the winner.
    assert len(on_chips(1, TWO_BATCHES, code)) == 4


@pytest.mark.slow
def test_a_process_that_has_the_chip_tunes_by_itself(on_chips):
    code = """
jax.numpy.zeros(1)
assert len(gz.tune("study.toml", "out", population=1).fresh) == 4
"""
    assert len(on_chips(1, TWO_BATCHES, code)) == 1


@pytest.mark.slow
def test_a_process_that_has_the_chips_spreads_a_population_over_them_and_can_be_stopped(on_chips):
    code = """
import json, pathlib
jax.config.update("jax_num_cpu_devices", 2)
mine = jax.numpy.ones(1)
study = pathlib.Path("study.toml")
short = study.read_text()

def interrupt(cell, row):
    raise KeyboardInterrupt

with pytest.raises(gz.UsageError, match="one process"):
    gz.sweep(study, "out", workers_per_device=2)
study.write_text(short.replace("generations = 1\\n", "generations = 100000\\n", 1))
with pytest.raises(KeyboardInterrupt):
    gz.sweep(study, "out", on_generation=interrupt)
assert not list(pathlib.Path("out").glob("logs/*"))
reached = max(run.generations[-1] for run in gz.sweep_runs("out").values())
study.write_text(short.replace("generations = 1\\n", f"generations = {reached + 1}\\n", 1))
assert gz.sweep(study, "out") == ([], ["warm/seed-0", "cold/seed-0"], {})
for line in pathlib.Path("out/cold/seed-0/provenance.jsonl").read_text().splitlines():
    assert json.loads(line)["population"] == {"slot": 1, "slots": 2}
assert mine.sum() == 1
"""
    assert len(on_chips(2, TWO_ARMS, code)) == 1


@pytest.mark.parametrize(
    ("taken", "wanted", "preallocates", "holds"),
    [
        ("tpu", None, "false", True),
        ("tpu", "tpu", "true", True),
        ("tpu", "cpu", "true", False),
        ("gpu", None, "true", True),
        ("gpu", None, "false", False),
        ("cpu", None, "true", False),
    ],
)
def test_workers_run_unless_this_process_is_in_their_way(monkeypatch, taken, wanted, preallocates, holds):
    jax.devices()
    monkeypatch.setattr(jax, "default_backend", lambda: taken)
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", preallocates)
    assert holds_accelerator(wanted) == holds
