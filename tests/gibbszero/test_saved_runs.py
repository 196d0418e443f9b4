"""Runs, sweeps, tunings and exported agents as each format saved them.

Never remake one: a later format must open or migrate it.
"""

import json
import logging
import shutil
import tomllib
from pathlib import Path

import jax
import pytest
import tiny
import tomli_w
from playing import same

import gibbszero as gz
from gibbszero.assembly import build_learner, state_shapes
from gibbszero.config.files import FORMAT_VERSION
from gibbszero.players import agent_files
from gibbszero.runs.resuming import newest_whole
from gibbszero.sweeps import folder

pytestmark = pytest.mark.ci

SAVED = Path(__file__).parent / "saved_runs"
RUNS = sorted(SAVED.glob("format-*/*"))
NPZ, SWEEPS, EXPORTS = SAVED / "format-1/npz", SAVED / "sweep-format-1", SAVED / "export-format-1"
CELLS = sorted(SWEEPS.rglob("seed-*"))
RATED_GAMES = 8


def name(path):
    return str(path.relative_to(SAVED))


def test_the_present_format_has_its_runs():
    assert (SAVED / f"format-{FORMAT_VERSION}/hex") in RUNS
    assert (SAVED / f"sweep-format-{folder.FORMAT_VERSION}/population").is_dir()
    assert (SAVED / f"export-format-{agent_files.FORMAT_VERSION}/searching").is_dir()


@pytest.mark.parametrize("path", RUNS + CELLS, ids=name)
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
    [pytest.param(path, marks=[] if path.name in ("hex", "npz") else pytest.mark.slow) for path in RUNS],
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
    assert run.games(1) == old.games(1) and run.games(2)


@pytest.mark.parametrize(
    ("path", "learner", "network"),
    [
        ("hex", "agents.alphazero:AlphaZero", "agents.network:ResNet"),
        ("search-free", "agents.search_free.learner:SearchFree", "agents.search_free.network:RatingNet"),
    ],
)
def test_a_run_that_names_our_classes_by_their_old_paths_opens(path, learner, network, tmp_path):
    out = shutil.copytree(SAVED / "format-1" / path, tmp_path / "run")
    config = tomllib.loads((out / "config.toml").read_text())
    config["learner"], config["network"]["name"] = learner, network
    (out / "config.toml").write_text(tomli_w.dumps(config))
    renamed, plain = (gz.load_agent(run) for run in (out, SAVED / "format-1" / path))
    assert (type(renamed), type(renamed.network)) == (type(plain), type(plain.network))
    assert same(renamed.params, plain.params)


def test_an_exported_agent_that_names_our_classes_by_their_old_paths_opens(tmp_path):
    out = shutil.copytree(EXPORTS / "searching", tmp_path / "agent")
    text = (out / "agent.json").read_text()
    assert "agents.learning.network:" in text
    (out / "agent.json").write_text(text.replace("agents.learning.network:", "agents.network:"))
    assert gz.load_agent(out).network == gz.load_agent(EXPORTS / "searching").network


def test_what_was_saved_keeps_the_alpha_that_it_had(tmp_path):
    agents = [gz.load_agent(path) for path in (NPZ, EXPORTS / "model", EXPORTS / "searching")]
    assert {agent.search.noise_alpha_by for agent in agents} == {"all"}
    gz.export(gz.load_agent(NPZ, noise_alpha_by="legal"), tmp_path / "new")
    assert (
        gz.load_agent(tmp_path / "new").search.noise_alpha_by == gz.Config().search.noise_alpha_by == "legal"
    )


def trained(sweep):
    """What its cells' training has written, apart from the configs, which may gain settings."""
    written = [*sweep.rglob("seed-*/*.jsonl"), *sweep.rglob("*.npz")]
    assert written
    return {path.relative_to(sweep): path.read_bytes() for path in written}


def edited(study, tmp_path, old, new):
    assert old in study.read_text()
    (path := tmp_path / study.name).write_text(study.read_text().replace(old, new))
    return path


def test_a_saved_runs_ratings_are_not_played_again(tmp_path, caplog):
    caplog.set_level(logging.INFO, "gibbszero")
    table = gz.rate(shutil.copytree(NPZ, tmp_path / "run"), games=RATED_GAMES)
    _, *saved = map(json.loads, (NPZ / "ratings/elo.jsonl").read_text().splitlines())
    assert "0 played, 1 cached" in caplog.text
    assert table.elo.tolist() == pytest.approx([row["elo"] for row in saved])


def test_a_saved_population_keeps_its_results_and_ratings(tmp_path, caplog):
    caplog.set_level(logging.INFO, "gibbszero")
    out = shutil.copytree(SWEEPS / "population", tmp_path / "sweep")
    ends = gz.load_sweep(out).query("generation == 1")
    assert ends.finished.all() and ends.arm.tolist() == ["plain", "warm"]
    assert ends["search.softmax_temp"].tolist() == [1.25, 2.0]
    assert gz.rate_sweep(out, games=RATED_GAMES).runs.elo.tolist() == pytest.approx(ends.elo.tolist())
    assert "0 played, 1 cached" in caplog.text


@pytest.mark.slow
def test_a_saved_population_is_finished_and_goes_further(tmp_path, command):
    saved, study = SWEEPS / "population", SWEEPS / "population.toml"
    out = shutil.copytree(saved, tmp_path / "sweep")
    status, output, _ = command("sweep", study, "--out", out, "--population", 2)
    assert status == 0 and "0 trained, 2 already finished" in output and trained(out) == trained(saved)
    longer = edited(study, tmp_path, "generations = 1", "generations = 2")
    assert gz.sweep(longer, out, population=2) == ([], ["plain/seed-0", "warm/seed-0"], {})
    for key, old in gz.sweep_runs(saved).items():
        check_extended(gz.sweep_runs(out)[key], old)
    assert command("report", out, "--out", tmp_path / "report.png")[0] == 0


def check_extended(run, old):
    assert run.generations == [0, 1, 2] and run.metrics.seconds[1] == old.metrics.seconds[1]
    assert same(run.params(1), old.params(1)) and not same(run.params(2), old.params(1))
    assert run.saved_states.load(2)["training.updates"] == 2 * old.config.training.updates


def test_a_saved_tuning_is_finished_with_the_same_winner(tmp_path):
    pytest.importorskip("optuna")
    saved = SWEEPS / "tuning"
    found = gz.tune(SWEEPS / "tuning.toml", out := shutil.copytree(saved, tmp_path / "tuning"))
    assert found.trials.state.tolist() == ["complete"] * 2 and len(found.fresh) == 4
    assert found.settings == {
        "training.learning_rate": gz.load_config(saved / "winner.toml").training.learning_rate
    }
    assert trained(out) == trained(saved)


@pytest.mark.slow
def test_a_saved_tuning_takes_more_trials_and_generations(tmp_path):
    pytest.importorskip("optuna")
    saved = SWEEPS / "tuning"
    study = edited(SWEEPS / "tuning.toml", tmp_path, "trials = 2", "trials = 3")
    study = edited(study, tmp_path, "generations = 1", "generations = 2")
    found = gz.tune(study, out := shutil.copytree(saved, tmp_path / "tuning"))
    assert found.trials.state.tolist() == ["complete"] * 3 and len(found.fresh) == 4
    for key, old in gz.sweep_runs(saved / "trials").items():
        check_extended(gz.sweep_runs(out / "trials")[key], old)


@pytest.mark.parametrize(("kind", "simulations"), [("model", 4), ("searching", 8)])
def test_an_exported_network_is_its_runs(kind, simulations):
    agent = gz.load_agent(EXPORTS / kind)
    assert agent.search.simulations == simulations and same(agent.params, gz.load_run(NPZ).params(1))


@pytest.mark.parametrize(
    ("kind", "game"),
    [
        ("model", "a1 a2 c3 c1 b2 b1"),
        ("searching", "a1 a2 b2 c2 c1 b3 a3"),
        ("perfect", "a1 b2 a2 a3 c1 c2"),
    ],
)
def test_an_exported_agent_plays_as_it_did(kind, game):
    agent, moves = gz.load_agent(EXPORTS / kind), game.split()
    for played in range(1, len(moves)):
        action = agent.act(jax.random.key(0), agent.env.play(moves[:played]))
        assert action == agent.env.parse_move(moves[played])


@pytest.mark.slow
def test_a_run_starts_from_an_exported_model(tmp_path):
    config = tiny.CONFIG.replace({"init_from": str(EXPORTS / "model"), "generations": 1})
    assert same(gz.train(config, tmp_path / "fork").params(0), gz.load_run(NPZ).params(1))
