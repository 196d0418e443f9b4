"""The CPU presets learn what is known to be right. They run for set generations, so speed plays no part."""

import json

import jax
import numpy as np
import pytest
from playing import stack

import envs
import gibbszero as gz
from envs import tools_of

pytestmark = pytest.mark.slow


TARGETS = ((0, 0.92), (64, 0.98))


@pytest.fixture(scope="module", params=range(3))
def hex5(request, tmp_path_factory):
    return gz.train(gz.preset("hex5", {"seed": request.param}), tmp_path_factory.mktemp("hex5"))


def test_hex5_answers_the_reporting_suites_hard_positions(hex5):
    for simulations, share in TARGETS:
        assert gz.grade(gz.load_agent(hex5.path, simulations=simulations))["perfect_share_hard"] >= share


def test_hex5_answers_another_solvers_hard_positions(hex5, outside_data):
    rows = [json.loads(line) for line in (outside_data / "hex/hard5.jsonl").read_text().splitlines()]
    states = stack([hex5.config.game.play(row["moves"]) for row in rows])
    for simulations, share in TARGETS:
        actions = gz.load_agent(hex5.path, simulations=simulations).act(jax.random.key(0), states).tolist()
        assert np.mean([action in row["win"] for action, row in zip(actions, rows, strict=True)]) >= share


@pytest.mark.parametrize("seed", range(3))
def test_go5_opens_at_the_centre_and_does_not_pass_too_early(tmp_path, seed):
    assert gz.train(gz.preset("go5", {"seed": seed}), tmp_path).metrics.opening_move.iloc[-1] == "C3"
    assert gz.match(gz.load_agent(tmp_path, simulations=0), "random", 1000).losses <= 5


@pytest.mark.parametrize("seed", range(3))
def test_hex5_value_answers_hard_positions(tmp_path, seed):
    assert (
        gz.grade(gz.train(gz.preset("hex5-value", {"seed": seed}), tmp_path).path)["perfect_share_hard"]
        >= 0.93
    )


def test_hex5_value_swaps_the_winning_openings(tmp_path):
    agent = gz.load_agent(gz.train(gz.preset("hex5-value", {"game.swap": True}), tmp_path).path)
    swapped = agent.act(jax.random.key(0), stack([agent.env.play([cell]) for cell in range(25)])) == 25
    assert (swapped == (tools_of(envs.Hex(5)).opening_values(envs.Hex(5)) > 0)).sum() >= 23
