"""The search-free learner in the one generation loop."""

import shutil

import jax
import numpy as np
import pytest
import tiny
from playing import same
from toys import Pile

import gibbszero as gz
from gibbszero.config.files import to_toml

pytestmark = pytest.mark.ci

CONFIG = tiny.CONFIG.replace(
    {
        "learner": "search_free",
        "network": {"name": "ratings", "channels": 16, "moves_left": True},
        "self_play": {"games": 64, "random_opening": 0},
        "training": {"updates": 60, "batch_size": 64, "learning_rate": 0.02},
    }
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return gz.train(CONFIG, tmp_path_factory.mktemp("search-free") / "run")


def test_it_learns_and_resumes_exactly(run, tmp_path):
    shares = run.metrics.perfect_share_hard
    assert shares.iloc[-1] > max(0.85, shares[0] + 0.2)
    assert run.metrics.evaluations.iloc[-1] == 2 * run.metrics.positions.iloc[-1]
    for generations in (2, 4):
        again = gz.train(CONFIG.replace({"generations": generations}), tmp_path)
    assert same(again.params(), run.params()) and tiny.untimed(again) == tiny.untimed(run)


def test_a_loaded_agent_plays_its_best_rating_without_search(run):
    agent = gz.load_agent(run.path, certainty=1)
    state = agent.env.play("b2 a1")
    found = agent.analyze(state)
    assert not found.visits.any() and found.action == np.nanargmax(found.values)
    assert np.array_equal(np.isnan(found.values), ~agent.env.legal_action_mask(state)) and found.value > 0
    assert gz.load_agent(f"{run.path}:simulations=4").analyze(state).visits.sum() == 4


@pytest.mark.slow
def test_matches_ratings_and_reports_need_no_special_case(run, command):
    assert gz.match(run.path, "random", games=100).wins > 70
    assert command("report", run.path)[0] == 0 and gz.rate(run).elo.iloc[-1] > 50


def test_ratings_are_not_reused_for_an_agent_that_plays_differently(run, tmp_path, command):
    ours = gz.load_run(shutil.copytree(run.path, tmp_path / "run"))
    gz.rate(ours, every=4)
    assert "0 played" in "".join(command("rate", ours.path, "--every", 4)[1:])
    (ours.path / "config.toml").write_text(to_toml(CONFIG.replace({"search_free.certainty": 0.5})))
    assert "0 cached" in "".join(command("rate", ours.path, "--every", 4)[1:])


def test_a_misspelt_option_gets_a_hint(run):
    with pytest.raises(gz.UsageError, match="did you mean certainty"):
        gz.load_agent(f"{run.path}:certanty=0.9")


@pytest.mark.slow
def test_it_learns_a_users_game(tmp_path):
    gz.train(CONFIG.replace({"game": "toys:Nim", "network.moves_left": False}), tmp_path)
    piles = Pile(np.array([1, 2, 4, 5]), np.zeros(4, np.int32), jax.random.split(jax.random.key(0), 4))
    assert gz.load_agent(tmp_path).act(jax.random.key(0), piles).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"learner": "alphazero"}, "is for the learner search_free"),
        ({"learner": "alphazero", "network.moves_left": False}, "no value head"),
        ({"network.name": "resnet"}, "needs a network with that output"),
    ],
)
def test_a_network_that_does_not_suit_the_learner_is_refused(tmp_path, changes, cause):
    with pytest.raises(gz.UsageError, match=cause):
        gz.train(CONFIG.replace(changes), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_full_size_preset_completes_a_generation(tmp_path):
    changes = {
        "self_play": {"games": 8, "moves": 16},
        "training": {"updates": 2, "updates_per_call": 1, "batch_size": 16},
    }
    run = gz.train(gz.preset("hex11-value", changes | {"generations": 1}), tmp_path)
    assert 0 < run.metrics.loss[1] < 1 and not same(run.params(0), run.params(1))
