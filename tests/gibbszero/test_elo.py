"""Intervals on simulated players of known strength."""

import itertools
import math

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binom, binomtest

from gibbszero.evaluation.arena.elo import Evidence, difference, evidence
from gibbszero.evaluation.arena.fit import Fit, Result

PER_LOGIT = 400 / math.log(10)


def simulate(rng, elo, pairs, bias=0.0, draws=0.0):
    """Each opening favours Black by a random number of logits. Gives the scores, and their true mean."""
    edge = rng.normal(0, bias, pairs).repeat(2) * np.resize([1, -1], 2 * pairs)
    scores = np.where(
        rng.random(2 * pairs) < draws, 0.5, rng.random(2 * pairs) < expit(elo / PER_LOGIT + edge)
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    return scores, draws / 2 + (1 - draws) * np.average(
        expit(elo / PER_LOGIT + bias * nodes), weights=weights
    )


@pytest.mark.ci
@pytest.mark.parametrize(
    ("elo", "pairs", "bias", "draws"),
    [(0, 100, 0, 0), (150, 100, 0, 0.3), (100, 100, 3, 0), (400, 50, 1, 0), (50, 20, 1, 0)],
)
def test_a_matchs_interval_covers_the_truth(elo, pairs, bias, draws):
    rng, covered = np.random.default_rng(0), []
    for _ in range(1500):
        scores, mean = simulate(rng, elo, pairs, bias, draws)
        _, low, high = difference(evidence(scores))
        covered.append(low <= PER_LOGIT * math.log(mean / (1 - mean)) <= high)
    assert 0.93 <= np.mean(covered) <= 0.975


@pytest.mark.parametrize(
    ("pairs", "decisive"), [(100, 0.022), (100, 0.04), (100, 0.06), (32, 0.062), (25, 0.14)]
)
def test_the_interval_covers_a_player_that_seldom_errs(pairs, decisive):
    """Most pairs split, and the rest are lost twice. The coverage is an exact sum."""
    truth, coverage = PER_LOGIT * math.log((1 - decisive) / (1 + decisive)), 0
    for lost in range(pairs + 1):
        _, low, high = difference(evidence(np.array([0.0, 0] * lost + [1, 0] * (pairs - lost))))
        coverage += binom.pmf(lost, pairs, decisive) * (low <= truth <= high)
    assert coverage >= 0.94


def test_the_interval_is_wilsons():
    _, low, high = difference(Evidence(80, 0.75, 80))
    np.testing.assert_allclose(
        expit(np.array([low, high]) / PER_LOGIT), binomtest(60, 80).proportion_ci(method="wilson"), rtol=1e-5
    )


def test_repeats_add_nothing_and_cancelling_openings_add_much():
    scores = np.resize([1.0, 1, 1, 0, 0, 0], 120)
    assert evidence(scores, distinct_pairs=3) == pytest.approx(evidence(scores[:6]))
    assert evidence(np.resize([1.0, 0], 120)).worth > 10 * evidence(scores).worth
    assert evidence(np.resize([1.0, 0], 120), distinct_pairs=1).worth <= 2


def test_a_clean_sweep_is_finite():
    sweep = evidence(np.ones(40))
    elo, low, high = difference(sweep)
    assert 0 < low < elo < high == math.inf


def interval_of_a_match(found):
    return difference(found)[1:]


def interval_of_a_rating(found):
    return Fit(2, [Result(1, 0, found)]).above(0)[1][1:]


@pytest.mark.parametrize("interval", [interval_of_a_match, interval_of_a_rating])
@pytest.mark.parametrize("games", [9, 20, 21, 64, 200])
def test_a_worse_game_never_raises_the_interval_of_a_rout(games, interval):
    """Every way for the last three games to end, which in an odd match include the one without a partner."""
    ends = itertools.product((0, 0.5, 1), repeat=3)
    lows = {end: interval(evidence(np.append(np.ones(games - 3), end)))[0] for end in ends}
    for better, worse in itertools.permutations(lows, 2):
        assert lows[worse] < lows[better] or not np.less_equal(worse, better).all(), (better, worse)


def test_losing_a_game_lowers_both_ends_of_any_match():
    def ends(won, split):
        scores = [1.0, 1] * won + [1, 0] * split + [0, 0] * (20 - won - split)
        return np.array(difference(evidence(np.array(scores)))[1:])

    for won, split in itertools.product(range(21), repeat=2):
        if won + split <= 20:
            assert not won or (ends(won - 1, split + 1) < ends(won, split)).all()
            assert not split or (ends(won, split - 1) < ends(won, split)).all()
