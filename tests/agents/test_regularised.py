import jax
import numpy as np
import pytest
from playing import stack
from scipy import optimize
from searching import run_search

import envs
from agents import SettingError
from agents.search import SearchSettings
from agents.search.regularised import optimum

HEX = envs.Hex(3)


def by_bisection(pull, q):
    legal = pull > 0
    shortfall = q[legal].max() - q[legal]
    gap = optimize.brentq(lambda gap: (pull[legal] / (gap + shortfall)).sum() - 1, 1e-20, 1e4, xtol=1e-30)
    return np.where(legal, pull / np.where(legal, gap + q[legal].max() - q, 1), 0)


@pytest.mark.parametrize("c", [1 / 32, 1, 100])
def test_the_optimum_is_found_however_small_a_prior_is(c):
    rng = np.random.default_rng(0)
    legal = (rng.random((300, 25)) < 0.7) | (np.arange(25) == 3)
    priors = np.exp(rng.normal(size=(300, 25)) * rng.uniform(0, 6, (300, 1))) * legal
    pulls = np.maximum(c * priors / priors.sum(1, keepdims=True), 1e-12) * legal
    qs = rng.random((300, 25)) * (rng.random((300, 25)) < 0.5)
    expected = [by_bisection(pull, q) for pull, q in zip(pulls, qs, strict=True)]
    np.testing.assert_allclose(jax.vmap(optimum)(pulls, qs), expected, atol=0.01)


def test_the_target_follows_from_the_roots_values_and_finds_a_win():
    states = stack([HEX.play("a1 b1 a2 b2"), HEX.play("b2")])
    found = run_search(HEX, states, kind="regularised", simulations=63, c_puct=0.25, spread=0.2).analysis
    for prior, visits, values, policy in zip(
        found.prior, found.visits, found.values, found.policy, strict=True
    ):
        count = np.maximum(visits, 1).sum()
        q = np.where(visits > 0, (values + 1) / 2, 0)
        np.testing.assert_allclose(policy, by_bisection(0.25 * count / (count + 9) * prior, q), atol=1e-3)
        assert visits.sum() == 63 and not visits[prior == 0].any()
    assert HEX.format_move(int(found.action[0])) == "a3"


@pytest.mark.parametrize("other", [{"proofs": True}, {"reuse": True}, {"backend": "mctx"}])
def test_what_it_cannot_honour_is_refused(other):
    with pytest.raises(SettingError, match="regularised"):
        SearchSettings(kind="regularised", **other).check()
