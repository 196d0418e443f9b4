"""HexHex's published checkpoint as a model, and Hex models with and without the swap."""

import io
import json
import os
import pickle
import sys
import zipfile

import jax
import numpy as np
import pytest
import tiny
from playing import same

import envs
import gibbszero as gz
from agents.learning.search_free.agent import rate
from gibbszero.assembly import state_shapes
from gibbszero.runs.forking import read_fork
from gibbszero.runs.model_files import read_model


@pytest.fixture(scope="module")
def model(outside_data, tmp_path_factory):
    gz.import_hexhex(outside_data / "hex" / "hexhex11.pt", out := tmp_path_factory.mktemp("hexhex") / "model")
    return out


def test_it_gives_the_authors_logits(model, outside_data):
    agent, lines = (
        gz.load_agent(model),
        (outside_data / "hex" / "hexhex11_logits.jsonl").read_text().splitlines(),
    )
    rows = [json.loads(line) for line in lines]
    seen = np.stack([agent.env.observe(agent.env.play(row["moves"])) for row in rows])
    ours = jax.jit(lambda params: rate(agent.env, agent.network, params, seen, agent.rotate).logits)(
        agent.params
    )
    assert not agent.opens_evenly
    theirs = np.array([row["logits"] for row in rows], float)
    assert agent.env == envs.Hex(11, swap=True) and np.nanmax(abs(ours[:, :121] - theirs)) < 1e-3


@pytest.mark.slow
def test_it_swaps_only_a_strong_stone_and_plays_a_whole_game_over_gtp(model, tmp_path):
    agent = gz.load_agent(model)
    assert [agent.analyze(agent.env.play(move)).action == 121 for move in ("f6", "a1")] == [True, False]
    engine = f"gtp:{sys.executable} -m gibbszero engine {model} --protocol gtp"
    result = gz.match(engine, "random", 2, env=agent.env, timeout=200)
    assert result.wins == 2
    fork = gz.preset(
        "hex11-value", {"init_from": str(model), "generations": 0, "self_play": {"games": 2, "moves": 2}}
    )
    assert same(gz.train(fork, tmp_path / "fork").params(), read_model(model)[1])


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def archive(thing):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as file:
        file.writestr("model/data.pkl", pickle.dumps(thing, 2))
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"not a zip", "not a PyTorch checkpoint"),
        (archive(Trap()), "only plain tensors"),
        (archive({"state_dict": {}}), "lacks 'model_state_dict'"),
        (archive([1, 2]), "not a checkpoint of HexHex"),
    ],
    ids=["text", "code", "another model", "a list"],
)
def test_any_other_file_is_refused_and_nothing_in_it_runs(data, cause, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file.pt").write_bytes(data)
    status, _, errors = command("import", "hexhex", "file.pt", "--out", "model")
    assert status == 2 and cause in errors and os.listdir() == ["file.pt"]


def test_a_model_can_be_forked(trained, tmp_path):
    gz.export(trained, tmp_path / "model")
    config = tiny.CONFIG.replace({"init_from": str(tmp_path / "model"), "generations": 1})
    for _ in range(2):
        assert same(gz.train(config, tmp_path / "fork").params(0), trained.params())
    with pytest.raises(gz.UsageError, match="was not kept"):
        gz.train(config.replace({"init_with": "both"}), tmp_path / "other")


def test_a_shipped_model_is_forked_by_name_and_says_that_it_saw_the_suite(caplog):
    config = gz.preset("hex5", {"init_from": "hex5", "network.channels": 32})
    fork = read_fork(config, state_shapes(gz.make_learner(config)))
    assert same(fork.params, gz.load_agent("hex5").params) and "held no position out" in caplog.text


@pytest.mark.ci
@pytest.mark.parametrize(
    "changes", [{}, {"learner": "search_free", "network": {"name": "ratings", "moves_left": True}}]
)
def test_a_model_with_the_swap_plays_the_same_board_without_it(changes, tmp_path):
    run = gz.train(tiny.CONFIG.replace(changes | {"game.swap": True, "generations": 0}), tmp_path / "run")
    swapping, plain = (gz.load_agent(run.path, game, simulations=0) for game in (None, "hex:size=3"))
    ours, theirs = (agent.analyze(agent.env.play("a1 b2")).prior for agent in (plain, swapping))
    assert plain.env == envs.Hex(3) and np.allclose(ours, theirs[:9])
    with pytest.raises(gz.UsageError, match="cannot play"):
        gz.load_agent(run.path, "hex:size=4")
