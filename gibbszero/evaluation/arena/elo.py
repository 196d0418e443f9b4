"""Elo from paired games, with 95% intervals.

The unit of evidence is a pair: one opening, played from both seats. An opening that favours one side
makes its two games cancel, and a pair that repeats another move for move adds nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_Z = 1.959964
_ELO_PER_LOGIT = 400 / math.log(10)
_IMAGINED_PAIRS = 3


class Evidence(NamedTuple):
    """One side's results against another.

    Attributes:
      games: how many were played, without repeats.
      score: the mean, with a draw as a half.
      worth: the number of independent games, each won or lost, that would pin the score down as well.
    """

    games: float
    score: float
    worth: float


class Estimate(NamedTuple):
    elo: float
    low: float
    high: float


def evidence(scores: np.ndarray, distinct_pairs: int | None = None) -> Evidence:
    """From each game's score, in pairs. The last may lack its partner."""
    pair = np.arange(len(scores)) // 2
    sizes, score = np.bincount(pair), float(np.mean(scores))
    pairs = distinct_pairs or len(sizes)
    kept, means = pairs / len(sizes), np.bincount(pair, scores) / sizes
    # A pair's variance, as a share of the most that it could be. Imagined pairs are added, half won and half
    # lost. Between near-equals, decisive pairs can be too rare to show up in a match, and in a rout, one
    # split pair would otherwise narrow the interval by more than it lowers the score.
    count = pairs + _IMAGINED_PAIRS
    centre = (pairs * score + _IMAGINED_PAIRS / 2) / count
    share = 1 - pairs * np.average(means * (1 - means), weights=sizes) / (count * centre * (1 - centre))
    return Evidence(kept * len(scores), score, float(pairs / share))


def difference(result: Evidence) -> Estimate:
    """Wilson's interval, open-ended after a clean sweep. The estimate adds a drawn game, so it is finite."""
    games, score, worth = result
    centre = score + _Z**2 / (2 * worth)
    reach = _Z * math.sqrt(score * (1 - score) / worth + _Z**2 / (4 * worth**2))
    low, high = ((centre + sign * reach) / (1 + _Z**2 / worth) for sign in (-1, 1))
    return Estimate(
        _elo((games * score + 0.5) / (games + 1)),
        _elo(low) if score > 0 else -math.inf,
        _elo(high) if score < 1 else math.inf,
    )


def bradley_terry(players: int, results: Sequence[tuple[int, int, Evidence]]) -> list[Estimate]:
    """Each player's Elo above player 0's, from (first, second, the first's results). All must connect."""
    elos, covariance = fit(players, results)
    return [
        Estimate(float(elo), float(elo - error), float(elo + error))
        for elo, error in zip(elos, _Z * np.sqrt(np.diag(covariance)), strict=True)
    ]


def fit(players: int, results: Sequence[tuple[int, int, Evidence]]) -> tuple[np.ndarray, np.ndarray]:
    """The same, as the ratings and their covariance.

    Firth's penalty keeps a clean sweep finite, and removes most of the bias of plain maximum
    likelihood. The covariance is the sandwich estimate, from what each match is worth.
    """
    design = np.zeros((len(results), players))
    for row, (first, second, _) in zip(design, results, strict=True):
        row[first], row[second] = 1, -1
    design = design[:, 1:]
    games, scores, worth = np.array([result for _, _, result in results], float).reshape(-1, 3).T
    strength = np.zeros(players - 1)
    for _ in range(500):
        expected = (1 + np.tanh(design @ strength / 2)) / 2
        weights = games * expected * (1 - expected)
        inverse = np.linalg.inv(design.T * weights @ design)
        leverage = weights * (design @ inverse * design).sum(1)
        step = inverse @ design.T @ (games * (scores - expected) + leverage * (0.5 - expected))
        strength += step / max(2, abs(step).max(initial=0))
        if abs(step).max(initial=0) < 1e-7:
            break
    # A clean sweep shows no variance of its own, so its games count as independent, and a near one's nearly.
    seen = games * scores * (1 - scores)
    inflation = games / worth * (seen + 0.5) / (seen + 1)
    covariance = inverse @ (design.T * (weights * inflation) @ design) @ inverse
    return np.append(0, strength) * _ELO_PER_LOGIT, np.pad(covariance, (1, 0)) * _ELO_PER_LOGIT**2


def _elo(score: float) -> float:
    return _ELO_PER_LOGIT * math.log(score / (1 - score))
