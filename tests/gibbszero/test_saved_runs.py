"""Run folders as each format saved them. Never remake one: a later format must open or migrate it."""

import json
import shutil
from pathlib import Path

import jax
import pytest
from playing import same

import gibbszero as gz
from gibbszero.config.files import FORMAT_VERSION
from gibbszero.runs.resuming import newest_whole
from gibbszero.training.assembly import build_learner, state_shapes

SAVED = Path(__file__).parent / "saved_runs"
RUNS = sorted(SAVED.glob("format-*/*"))


def name(path):
    return str(path.relative_to(SAVED))


def test_the_present_format_has_its_runs():
    assert (SAVED / f"format-{FORMAT_VERSION}/hex") in RUNS


@pytest.mark.parametrize("path", RUNS, ids=name)
def test_a_saved_run_opens_whole_and_plays_as_it_did(path):
    run = gz.load_run(path)
    row = json.loads((path / "metrics.jsonl").read_text().splitlines()[-1])
    assert run.generations == run.metrics.generation.tolist() == [0, 1]
    assert same(newest_whole(run, state_shapes(build_learner(run.config))).state.params, run.params(1))
    agent = gz.load_agent(path, simulations=0)
    prior = agent.analyze(agent.env.init(jax.random.key(0))).prior
    assert prior[agent.env.parse_move(row["opening_move"])] == pytest.approx(
        row["opening_top_share"], rel=1e-4
    )
    assert all(agent.env.rewards(agent.env.play(game["moves"]))[0] == game["result"] for game in run.games(1))


@pytest.mark.parametrize(
    "path",
    [pytest.param(path, marks=[] if path.name == "hex" else pytest.mark.slow) for path in RUNS],
    ids=name,
)
def test_a_saved_run_resumes(path, tmp_path, command):
    out = shutil.copytree(path, tmp_path / "run")
    status, _, errors = command("train", out / "config.toml", "--out", out, "--generations", 2)
    old, run = gz.load_run(path), gz.load_run(out)
    assert status == 0 and "after generation 1" in errors and "Falling back" not in errors
    assert same(run.params(1), old.params(1)) and not same(run.params(2), old.params(1))
    assert run.saved_states.load(2)["training.updates"] == 2 * old.config.training.updates
    assert run.metrics.games[2] > run.metrics.games[1] == old.metrics.games[1]
