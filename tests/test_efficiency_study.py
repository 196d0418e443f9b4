"""The components that the efficiency study tries, against the rules of their games."""

import jax
import numpy as np
import pytest
from scipy import ndimage

import agents
import gibbszero as gz
from agents.learning import replay

TRIALS = "experiments.efficiency.trials"
CONFIG = gz.Config().replace(
    {
        "game": "hex:size=4",
        "search": {"simulations": 8, "considered_moves": 2},
        "network": {"blocks": 1, "channels": 8},
        "self_play": {"games": 16, "moves": 24},
        "training": {"updates": 2, "batch_size": 16, "window": 2},
        "grading": {"suite": "none", "hold_out": False, "exploit_every": 0},
    }
)
pytestmark = pytest.mark.slow


def generation(changes):
    learner, key = gz.make_learner(CONFIG.replace(changes)), jax.random.key(0)
    state, tally, losses = agents.step_run(learner, agents.start_run(learner, key), key, 1)
    assert np.isfinite(losses["loss"]).all()
    return jax.device_get(state.experience.window), tally, losses


def stones(stored):
    """[..., 4, 4, 2], Black's first."""
    planes = np.asarray(replay.restore(CONFIG.game, stored)).reshape(*stored.shape[:-1], 4, 4, 4)
    return np.where(planes[..., 2:3], planes[..., 1::-1], planes[..., :2])


def test_tree_targets_are_of_positions_that_follow_from_the_root():
    window, _, losses = generation({"learner": f"{TRIALS}:TreeTargets", "network.name": f"{TRIALS}:Dense"})
    played = window.legal.any(-1)
    roots, nodes = stones(window.observation[played]), stones(window.game.observation[played])
    assert (nodes >= roots).all() and (nodes > roots).any((1, 2, 3)).mean() > 0.7
    assert abs(window.game.value).max() <= 1 and np.min(losses["tree_loss"]) > 0


def test_the_winning_chain_is_the_winners_and_joins_its_edges():
    window, _, losses = generation({"learner": f"{TRIALS}:WinningChain"})
    assert window.ended.sum() > 16 and "ownership_loss" in losses
    for at in zip(*np.nonzero(window.ended), strict=True):
        chain, winner = window.finals["ownership"][at].reshape(4, 4), int(window.result[at] < 0)
        assert (chain & ~stones(window.observation[at])[..., winner]).sum() == 1  # The winning stone.
        groups = ndimage.label(chain.T if winner else chain, [[0, 1, 1], [1, 1, 1], [1, 1, 0]])[0]
        assert set(groups[0]) & set(groups[-1]) - {0}


def test_a_playout_cap_learns_from_about_a_quarter_of_its_moves_and_counts_their_mean_cost():
    window, tally, _ = generation({"learner": f"{TRIALS}:PlayoutCap", "self_play.moves": 200})
    assert window.learnable[window.legal.any(-1)].mean() == pytest.approx(0.25, abs=0.1)
    assert tally.evaluations.sum() == 6.5 * tally.positions.sum()


@pytest.mark.parametrize("name", ["EarlierStarts", "ScoreTarget"])
def test_the_learners_that_are_no_arms_train(name):
    losses = generation({"learner": f"{TRIALS}:{name}", "game": "go:size=3"})[2]
    assert losses["loss"] > 0 and ("score_loss" in losses) == (name == "ScoreTarget")
