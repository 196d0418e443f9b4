"""Elo from paired games, with 95% intervals.

The unit of evidence is a pair: one opening, played from both seats. An opening that favours one side
makes its two games cancel, and a pair that repeats another move for move adds nothing.
"""

import math
from typing import NamedTuple

import numpy as np

Z95 = 1.959964
ELO_PER_LOGIT = 400 / math.log(10)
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


def evidence(scores: np.ndarray, distinct_pairs: int | None = None, seats: int = 2) -> Evidence:
    """From each game's score, in pairs. The last may lack its partner, and with one seat, all do."""
    pair = np.arange(len(scores)) // seats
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
    centre = score + Z95**2 / (2 * worth)
    reach = Z95 * math.sqrt(score * (1 - score) / worth + Z95**2 / (4 * worth**2))
    low, high = ((centre + sign * reach) / (1 + Z95**2 / worth) for sign in (-1, 1))
    return Estimate(
        _elo((games * score + 0.5) / (games + 1)),
        _elo(low) if score > 0 else -math.inf,
        _elo(high) if score < 1 else math.inf,
    )


def _elo(score: float) -> float:
    return ELO_PER_LOGIT * math.log(score / (1 - score))
