"""The fit and the pairings, on simulated players of known strength."""

import itertools
import math

import choix
import numpy as np
import pytest
from scipy.special import expit

import envs
from gibbszero.evaluation.arena.arms import contrast
from gibbszero.evaluation.arena.elo import evidence
from gibbszero.evaluation.arena.fit import Fit, Result
from gibbszero.evaluation.arena.ledger import Entry
from gibbszero.evaluation.arena.pairing import next_round
from gibbszero.evaluation.arena.result import MatchResult, Record
from gibbszero.evaluation.arena.standings import Tournament

PER_LOGIT = 400 / math.log(10)
SWEEP, EVEN = evidence(np.ones(64)), evidence(np.resize([1.0, 1, 0, 0], 64))


def simulated(rng, as_black, as_white, draws=0.0, games=64, opponents=12):
    """Black's expected score is logistic in the strengths. Between equals, `draws` is the share drawn."""
    env, results, records = envs.Hex(3), [], {}
    while pairs := next_round(len(as_black), results, opponents):
        for a, b in pairs:
            gaps = np.resize([as_black[a] - as_white[b], as_black[b] - as_white[a]], games)
            black, luck = expit(gaps / PER_LOGIT), rng.random(games)
            drawn = 2 * draws * np.minimum(black, 1 - black)
            rewards = np.where(luck < drawn, 0, np.where(luck < black + drawn / 2, 1, -1))
            records[a, b] = tuple(Record((game,), 0, reward) for game, reward in enumerate(rewards.tolist()))
            entry = Entry(("", ""), MatchResult(env, ("", ""), records[a, b]).evidence, records[a, b])
            results.append(Result(a, b, entry.evidence, entry.black))
    names = {str(player): player for player in range(len(as_black))}
    return Tournament(env, "0", names, dict.fromkeys(names, ""), results, records)


def coverage(players, step, advantage, draws, tournaments):
    """Of `elo`, `elo_black`, `elo_white` and `error`."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(tournaments):
        truth = rng.permutation(np.cumsum(rng.uniform(-0.3, 1.3, players) * step))
        table = simulated(rng, truth + advantage / 2, truth - advantage / 2, draws).ratings
        kinds = [
            table[f"{kind}_low"].le(truth - truth[0]) & table[f"{kind}_high"].ge(truth - truth[0])
            for kind in ("elo", "elo_black", "elo_white")
        ]
        off = table.elo - truth
        kinds.append(abs(off - np.average(off, weights=table.error**-2)) <= table.error)
        covered.append(np.mean(np.array(kinds)[:, 1:], 1))
    return np.mean(covered, 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("players", "step", "advantage", "draws", "tournaments"),
    [(5, 80, 0, 0, 600), (5, 80, 150, 0.3, 600), (20, 50, 100, 0.2, 300)],
)
def test_the_intervals_cover_the_truth_for_each_colour_too(players, step, advantage, draws, tournaments):
    found = coverage(players, step, advantage, draws, tournaments)
    print(found)
    assert (found >= 0.93).all() and (found <= 0.97).all()


def test_the_advantage_and_each_colours_strength_are_recovered():
    black, white = np.array([100.0, 250, 400, 500]), np.array([-100.0, 50, 200, 300])
    held = simulated(np.random.default_rng(0), black, white, 0.3, 2000)
    assert held.advantage == pytest.approx(200, abs=10)
    np.testing.assert_allclose(held.ratings.elo, black - black[0], atol=15)
    table = simulated(np.random.default_rng(0), black, white[::-1], 0.3, 2000).ratings
    np.testing.assert_allclose(table.elo_black, black - black[0], atol=25)
    np.testing.assert_allclose(table.elo_white, white[::-1] - white[-1], atol=25)


def test_the_fit_agrees_with_choix():
    rng = np.random.default_rng(0)
    truth = rng.uniform(0, 400, 6)
    held = simulated(rng, truth + rng.uniform(0, 100, 6), truth, games=400)
    wins, by_colour = np.zeros((6, 6)), np.zeros((12, 12))
    for pair, records in held.records.items():
        for game, record in enumerate(records):
            black, white = pair[:: (-1) ** game]
            wins[(black, white)[:: record.result]] += 1
            by_colour[(black, 6 + white)[:: record.result]] += 1
    blind = Fit(6, [result._replace(black=None) for result in held.results])
    plain, coloured = (choix.ilsr_pairwise_dense(table) * PER_LOGIT for table in (wins, by_colour))
    np.testing.assert_allclose(blind.elos, plain - plain[0], atol=1)
    np.testing.assert_allclose(held.ratings.elo_black, coloured[:6] - coloured[0], atol=2)
    np.testing.assert_allclose(held.ratings.elo_white, coloured[6:] - coloured[6], atol=2)


def test_a_clean_sweep_gives_a_bound_and_opposite_ones_give_nothing():
    fit = Fit(4, [Result(1, 0, SWEEP), Result(2, 1, EVEN), Result(1, 3, SWEEP)])
    assert [np.isfinite(one).tolist() for one in fit.above(1)] == [
        [True, False, True],
        [True, True, True],
        [True, True, True],
        [True, False, True],
    ]
    assert 0 < fit.above(0)[2].low < fit.above(0)[2].high == math.inf and np.isnan(fit.above(0)[3]).all()


def test_a_far_player_widens_no_error_but_its_own():
    near = [Result(a, b, EVEN) for a, b in itertools.combinations(range(6), 2)]
    alone, with_far = Fit(6, near).errors(), Fit(7, [*near, Result(0, 6, SWEEP)]).errors()
    np.testing.assert_allclose(with_far[:6], alone, rtol=0.01)
    assert with_far[6] == math.inf and np.isinf(Fit(2, [Result(0, 1, SWEEP)]).errors()).all()


def test_a_long_ladder_of_clean_sweeps_keeps_every_step_and_bound():
    ladder = Fit(120, [Result(rung + 1, rung, SWEEP) for rung in range(119)])
    np.testing.assert_allclose(np.diff(ladder.elos), 400 * math.log10(64.5 / 0.5))
    all_meet = Fit(13, [Result(b, a, SWEEP, 0.5) for a, b in itertools.combinations(range(13), 2)])
    assert all(0 < one.low < one.elo for one in all_meet.above(0)[1:])


def test_an_arm_that_only_clean_sweeps_connect_to_another_gets_a_bound():
    def ends(fit, arms, weights):
        return np.isfinite(contrast(weights, arms, fit)).tolist()

    arms = [[0, 1], [2, 3], [4, 5]]
    fit = Fit(6, [*(Result(*arm, EVEN) for arm in arms), Result(2, 0, SWEEP), Result(4, 2, SWEEP)])
    assert ends(fit, arms, [-1, 1, 0]) == [True, True, False]
    assert ends(fit, arms, [1, 0, -1]) == [True, False, True]
    assert ends(fit, arms, [-1 / 3, 2 / 3, -1 / 3]) == [False] * 3
    # Each of these has one seed below the gap and one above, so the gap cancels.
    assert ends(fit, [[0, 2], [1, 3]], [-1, 1]) == [True] * 3


@pytest.mark.ci
def test_a_large_pool_plays_few_matches_and_tells_more_than_random_ones():
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.linspace(0, 2000, 60))
    held = simulated(rng, truth, truth, opponents=8)
    assert len(held.results) <= 60 * 8 * 0.55 and held.scores.notna().sum().min() >= 8
    pairs = rng.permutation(list(itertools.combinations(range(60), 2)))[: len(held.results)]
    games = [rng.random(64) < expit((truth[a] - truth[b]) / PER_LOGIT) for a, b in pairs]
    random = Fit(60, [Result(*pair, evidence(one * 1.0)) for pair, one in zip(pairs, games, strict=True)])

    def error(fit):
        return np.std(np.diff((fit.elos - truth)[np.argsort(truth)]))

    assert error(held.fit) < 0.7 * error(random)

    results = list(held.results)
    while pairs := next_round(61, results, 8):
        results += [Result(*pair, EVEN, 0.5) for pair in pairs]
    assert [60 in result[:2] for result in results[len(held.results) :]] == [True] * 8


def test_two_pools_that_were_rated_apart_get_several_links():
    pools = range(6), range(6, 12)
    results = [Result(a, b, EVEN) for pool in pools for a, b in itertools.combinations(pool, 2)]
    while pairs := next_round(12, results, 4):
        results += [Result(*pair, EVEN) for pair in pairs]
    assert 3 <= len(results) - 30 <= 12 and all((a < 6) != (b < 6) for a, b, *_ in results[30:])
