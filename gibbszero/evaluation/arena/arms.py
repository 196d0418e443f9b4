"""The Elo of arms, each with several seeds, from a fit over their runs."""

import itertools
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from gibbszero.evaluation.arena.elo import Estimate
from gibbszero.evaluation.arena.fit import Fit

Member = TypeVar("Member")
_ALL_MEET = 8  # Of more arms, each meets those 1, 2, 4, ... places on.


def meetings(arms: Sequence[Sequence[Member]]) -> Iterator[tuple[Member, Member]]:
    """Each run meets the run at its own place in another arm, and the next one. That connects them all."""
    count = len(arms)
    steps = range(1, count) if count <= _ALL_MEET else [2**n for n in range((count - 1).bit_length())]
    pairs = {tuple(sorted((first, (first + step) % count))) for first in range(count) for step in steps}
    for first, second in ((arms[a], arms[b]) for a, b in sorted(pairs) or [(0, 0)]):
        for place, shift in itertools.product(range(max(len(first), len(second))), (0, 1)):
            yield first[place % len(first)], second[(place + shift) % len(second)]


def contrast(
    weights: Sequence[float] | np.ndarray,
    arms: Sequence[Sequence[int]],
    fit: Fit,
    minus: int | None = None,
) -> Estimate:
    """The weighted sum of arms' mean Elo, with a 95% interval for the luck of seeds and of games.

    The spread of an arm's runs holds both. What the fit's covariance says that games add to it is taken out,
    and their error in the sum itself is put in. The degrees of freedom are Satterthwaite's, never more than
    equal spreads would give, and fewer by the share of the spread that was taken out, whose noise stays.
    Where seeds hardly differ, the interval is too wide. An end that only clean sweeps speak for is infinite,
    and with two such ends there is no number.

    Args:
      arms: each one's players. If one with a weight has a single run, the interval's ends are NaN.
      minus: a player that has no seeds, such as an anchor, whose Elo is taken off.
    """
    from scipy import stats

    elos, covariance = fit.elos, fit.covariance
    by_player, seen, terms = np.zeros(len(elos)), 0.0, []
    if minus is not None:
        by_player[minus] = -1
    for weight, players in zip(weights, map(list, arms), strict=True):
        np.add.at(by_player, players, weight / len(players))
        if weight:
            own, degrees = covariance[np.ix_(players, players)], len(players) - 1 or np.nan
            share = weight**2 / len(players)
            terms.append((share * elos[players].var() * len(players) / degrees, share, degrees))
            seen += share * (own.trace() - own.sum() / len(players)) / degrees
    value, half = float(by_player @ elos), 0.0
    if terms:
        spreads, shares, freedoms = np.array(terms).T
        variance = np.maximum(spreads.sum() - seen, 0) + by_player @ covariance @ by_player
        degrees = min(x.sum() ** 2 / (x**2 / freedoms).sum() for x in (shares, spreads) if x.any())
        if 0 < variance < spreads.sum():
            degrees *= variance / spreads.sum()
        half = float(stats.t.ppf(0.975, degrees) * variance**0.5)
    has_low, has_high = fit.has_upper_end(-by_player), fit.has_upper_end(by_player)
    if not has_low and not has_high:
        return Estimate(np.nan, np.nan, np.nan)
    return Estimate(value, value - half if has_low else -np.inf, value + half if has_high else np.inf)
