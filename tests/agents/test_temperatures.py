"""Each temperature, on a one-move game whose search can be worked out by hand."""

import numpy as np
import pytest
from scipy.special import softmax
from searching import run_search, starts
from toys import Bandit

import envs

ENV, LOGITS, GAMES = Bandit((0.02, 0.01, 0.0, -0.6)), np.array([1.0, 0.5, -0.5, -1.5], np.float32), 4000
KINDS = pytest.mark.parametrize("kind", ["gumbel", "puct"])


def run(kind, **settings):
    return run_search(
        ENV, starts(ENV, GAMES), spread=0.0, logits=LOGITS, kind=kind, rescale_values=False, **settings
    )


def shares(decision):
    return np.bincount(decision.analysis.action, minlength=4) / GAMES


@KINDS
@pytest.mark.parametrize(("nodes", "inner_temp"), [("all", 2.0), ("root", 1.0)])
def test_softmax_temp_divides_the_logits_where_asked(kind, nodes, inner_temp):
    env, logits = envs.make("hex", size=3), np.linspace(-1, 1, 9, dtype=np.float32)
    settings = {"kind": kind, "simulations": 2, "softmax_temp": 2.0, "softmax_nodes": nodes}
    found = run_search(env, starts(env, 1), spread=0.0, logits=logits, **settings)
    root, child = softmax(found.tree.children_prior_logits[0, :2].astype(float), -1)
    np.testing.assert_allclose(root, softmax(logits / 2), atol=1e-6)
    np.testing.assert_allclose(child[:8], softmax(logits[:8] / inner_temp), atol=1e-6)
    np.testing.assert_allclose(found.analysis.prior[0], softmax(logits), atol=1e-6)


@pytest.mark.ci
@KINDS
def test_softmax_temp_decays_by_move(kind):
    moves = np.resize([0, 7, 14, 700], GAMES)
    found = run(kind, moves=moves, softmax_temp=1.25, softmax_temp_final=1.1, softmax_half_life=7.0)
    logits = found.tree.children_prior_logits[:4, 0]
    np.testing.assert_allclose(0.5 / (logits[:, 0] - logits[:, 1]), [1.25, 1.175, 1.1375, 1.1], rtol=1e-4)


def test_softmax_temp_comes_before_the_noise():
    logits = run("puct", softmax_temp=3.0, noise_weight=0.25).tree.children_prior_logits[:, 0]
    np.testing.assert_allclose(np.exp(logits).mean(0), 0.75 * softmax(LOGITS / 3) + 0.25 / 4, atol=0.003)


def test_gumbels_target_is_the_improved_policy():
    found = run("gumbel", softmax_temp=2.0).analysis
    sigma = (50 + found.visits[0].max()) * 0.1 * np.array(ENV.payoffs)
    np.testing.assert_allclose(found.policy[0], softmax(LOGITS / 2 + sigma), atol=1e-5)


@pytest.mark.parametrize("temp", [0.5, 1.0, 2.0])
def test_puct_samples_by_visits_to_the_power(temp):
    found = run("puct", random_moves=1, random_temp=temp, random_visits=0)
    weights = found.analysis.visits[0] ** (1 / temp)
    np.testing.assert_allclose(shares(found), weights / weights.sum(), atol=0.025)


@pytest.mark.parametrize("temp", [0.5, 1.0, 2.0])
def test_random_temp_scales_gumbels_noise(temp):
    found = run("gumbel", random_moves=1, random_temp=temp, value_scale=0.0)
    np.testing.assert_allclose(shares(found), softmax(LOGITS / temp), atol=0.025)


def test_random_temp_leaves_pucts_target_alone():
    cold, hot = (run("puct", random_moves=1, random_temp=temp).analysis for temp in (0.3, 3.0))
    np.testing.assert_array_equal(cold.policy, hot.policy)
    np.testing.assert_allclose(hot.policy, hot.visits / 32, atol=1e-6)


def test_random_temp_is_not_in_gumbels_target():
    hot = run("gumbel", random_moves=1, random_temp=3.0).analysis
    np.testing.assert_allclose(hot.policy, run("gumbel").analysis.policy, atol=1e-6)


@KINDS
def test_sampling_stops_after_random_moves_or_at_temperature_zero(kind):
    actions = run(kind, moves=np.resize([4, 5], GAMES), random_moves=5).analysis.action
    assert len(set(actions[::2])) > 1 and set(actions[1::2]) == {0}
    assert shares(run(kind, random_moves=5, random_temp=0.0))[0] == 1


def test_random_visits_excludes_rare_moves_under_puct_alone():
    visits = run("puct").analysis.visits[0]
    assert visits[1] > visits[2] > 0
    for floor in (int(visits[2]) - 1, int(visits[2])):
        np.testing.assert_array_equal(
            shares(run("puct", random_moves=1, random_visits=floor)) > 0, visits > floor
        )
    assert shares(run("puct", random_moves=1, random_visits=32))[0] == 1
    np.testing.assert_array_equal(*(shares(run("gumbel", random_moves=1, random_visits=n)) for n in (0, 32)))


@KINDS
def test_a_blunder_is_judged_before_target_temp_and_still_played(kind):
    policy = run(kind).analysis.policy[0]
    found, unjudged = (run(kind, random_moves=1, blunder_threshold=t, target_temp=0.3) for t in (0.4, 0.0))
    np.testing.assert_array_equal(found.blunder, policy[found.analysis.action] < 0.4 * policy.max())
    np.testing.assert_array_equal(found.analysis.action, unjudged.analysis.action)
    assert found.blunder.any() and not found.blunder[found.analysis.action == 1].any()
    assert not unjudged.blunder.any()


@KINDS
def test_target_temp_reshapes_the_target_and_not_the_move(kind):
    plain, sharp = (run(kind, random_moves=1, target_temp=temp).analysis for temp in (1.0, 0.5))
    np.testing.assert_allclose(sharp.policy, plain.policy**2 / (plain.policy**2).sum(-1)[:, None], atol=1e-5)
    np.testing.assert_array_equal(sharp.action, plain.action)
