"""After an edit to a user's game or class, no result of the old code is reused or added to."""

import importlib
import logging
import sys

import jax
import pytest
import tiny

import envs
import gibbszero as gz
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.ledger import identity
from gibbszero.evaluation.exploits.metrics import exploit_run
from gibbszero.files import read_rows, write_rows
from gibbszero.runs import edits, provenance
from gibbszero.sweeps import cells
from gibbszero.sweeps.study import load_study

GAME, LEARNER = "the code of home.parts:Game", "the code of home.parts:Scaled"
PARTS = """
import agents, envs, flax.linen as nn
from .consts import SIGN

class Game(envs.Hex):
    def rewards(self, state):
        return SIGN * super().rewards(state)

class Inside(envs.Hex):
    def rewards(self, state):
        from . import consts
        return consts.SIGN * super().rewards(state)

class Scaled(agents.AlphaZero):
    alpha: float = 0.5

    def update(self, state, key):
        state, losses = super().update(state, key)
        return state, losses | {"loss": SIGN * self.alpha * losses["loss"]}

class Net(nn.Module):
    num_actions: int
    settings: object

    @nn.compact
    def __call__(self, views, training):
        flat = views.reshape(len(views), -1)
        return SIGN * nn.Dense(self.num_actions)(flat), nn.tanh(nn.Dense(1)(flat))[:, 0]
"""
OWN_GAME = {
    "game": "home.parts:Game:size=3",
    "generations": 1,
    "grading.suite": "none",
    "grading.hold_out": False,
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes the user's package, and has it imported afresh."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "home").mkdir()

    def forget():
        for name in ("home", "home.parts", "home.consts"):
            sys.modules.pop(name, None)

    def write(sign="1", parts=PARTS):
        for name, text in {"__init__": "", "consts": f"SIGN = {sign}", "parts": parts}.items():
            (tmp_path / "home" / f"{name}.py").write_text(text)
        forget()
        importlib.invalidate_caches()

    write()
    yield write
    forget()


@pytest.mark.ci
@pytest.mark.parametrize("game", ["Game", "Inside"])
def test_a_constant_changes_a_games_players_by_any_route(write, trained, game):
    agent, names = gz.load_agent(trained.path, simulations=0), []
    for sign in ("1", "2 - 1  # The same.", "-1"):
        write(sign)
        names.append(identity(agent.replace(env=envs.from_spec(f"home.parts:{game}:size=3"))))
    assert names[0] == names[1] != names[2]


@pytest.mark.ci
def test_an_edited_game_is_rated_and_exploited_again_and_resumes_only_on_request(
    write, tmp_path, command, caplog
):
    caplog.set_level(logging.INFO, "gibbszero")
    out = gz.train(tiny.CONFIG.replace(OWN_GAME | {"grading.exploit_every": 0}), tmp_path / "run").path
    resume = "train", out / "config.toml", "--out", out
    gz.rate(out, games=4, simulations=0)
    before = exploit_run(out)
    write("1  # A comment.")
    assert exploit_run(out).equals(before) and "exploitability" in gz.load_run(out).metrics
    assert "0 played" in command("rate", out, "--games", 4, "--simulations", 0)[2]
    assert command(*resume)[0] == 0

    write("-1")
    assert "exploitability" not in gz.load_run(out).metrics
    assert exploit_run(out).exploitability.tolist() != before.exploitability.tolist()
    assert "0 cached" in command("rate", out, "--games", 4, "--simulations", 0)[2]
    assert f"Since this run was trained, {GAME} changed" in command("report", out, "--no-elo")[2]
    contents = tiny.contents(out)
    status, _, errors = command(*resume)
    assert status == 2 and GAME in errors and "--accept-edits" in errors and tiny.contents(out) == contents
    assert not provenance.changed_inputs(read_rows(out / "provenance.jsonl"))
    assert command(*resume, "--accept-edits")[0] == command(*resume)[0] == 0
    assert provenance.changed_inputs(read_rows(out / "provenance.jsonl")) == [GAME]


@pytest.mark.ci
def test_a_learner_is_edited_only_if_it_computes_something_else(write):
    def code(**changes):
        return edits.code_of(tiny.CONFIG.replace({"learner": "home.parts:Scaled", **changes}))

    then = code()
    assert all(then[LEARNER].values())
    write(parts=PARTS.replace("losses", "terms").replace("0.5\n", "0.5\n    unused: float = 1.0\n"))
    now = code(**{"self_play.cache": "on", "training.updates_per_call": 2})
    assert now[LEARNER]["program"] == then[LEARNER]["program"] and not edits.edited(then, now)
    write("-1")
    assert edits.edited(then, code()) == [LEARNER]


@pytest.mark.ci
def test_a_network_has_digests_that_follow_it(write):
    def code(sign):
        write(sign)
        return edits.code_of(tiny.CONFIG.replace({"network.name": "home.parts:Net", "search.simulations": 2}))

    then = code("1")
    assert edits.is_same(then, code("1  # The same.")) and edits.edited(then, code("-1"))


def test_another_tracer_is_no_edit_and_an_older_run_is_compared_by_its_source(write):
    def code():
        return edits.code_of(tiny.CONFIG.replace(OWN_GAME))

    then = code()[GAME]
    elsewhere = then | {"program": "other", "tracer": "other", "bytecode": "other"}
    older = {"inputs": {GAME: then["older source"]}, "versions": {"python": then["python"] + ".0"}}
    for record in ({GAME: elsewhere}, edits.recorded(older)):
        write()
        assert not edits.edited(record, code())
        write(parts=PARTS.replace("return SIGN", "return -SIGN"))
        assert edits.edited(record, code()) == [GAME]
    write("-1")
    assert edits.edited({GAME: elsewhere}, code()) == [GAME]


@pytest.mark.ci
def test_a_sweep_adds_nothing_to_cells_of_other_rules(write, tmp_path):
    out, file = tmp_path / "sweep", tmp_path / "study.toml"
    file.write_text('preset = "hex5"\nseeds = [0, 1]\n[arms.plain]\ngame = "home.parts:Game:size=3"\n')
    old = out / "plain/seed-0"
    old.mkdir(parents=True)
    write_rows(old / "metrics.jsonl", [{"generation": 0}])
    write_rows(old / "provenance.jsonl", [{"code": edits.code_of(load_study(file).cells[0].config)}])
    write("-1")
    study = load_study(file)
    with pytest.raises(UsageError, match=f"{GAME} changed .* another folder"):
        cells.measure_arms(out, study, jax.devices()[0], 1)
    with pytest.raises(UsageError, match=f"{GAME} changed"):
        cells.complete(out, study.cells[1])
