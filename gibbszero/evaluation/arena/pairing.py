"""Which players of a tournament meet next."""

import itertools
from collections.abc import Sequence

import numpy as np

from gibbszero.evaluation.arena.elo import ELO_PER_LOGIT
from gibbszero.evaluation.arena.fit import Fit, Result, gap_variance, groups

_WEAK_LINK = 0.5


def next_round(players: int, results: Sequence[Result], opponents: int) -> list[tuple[int, int]]:
    """Pairs that have not met, and none once the tournament is over.

    Neighbours in the list meet until all are connected. Then each player meets those against whom a match
    would tell the most, until it has had `opponents`, or all. Last, weak links between groups are mended.
    """
    group = groups(players, (result[:2] for result in results))
    if group.any():
        return [(player - 1, player) for player in np.unique(group, return_index=True)[1].tolist() if player]
    met = np.eye(players, dtype=bool)
    for result in results:
        met[result.first, result.second] = met[result.second, result.first] = True
    if players <= opponents + 1:
        return [(first, second) for first, second in np.argwhere(np.triu(~met)).tolist()]
    gains = np.where(met, -1.0, _gains(players, results))
    lacking = min(opponents + 1, players) - met.sum(1)
    pairs, free = [], np.ones(players, bool)
    for player in itertools.takewhile(lambda one: lacking[one] > 0, np.argsort(-lacking, kind="stable")):
        # A match that both players need counts twice.
        worth = np.where(free, gains[player] * (1 + (lacking > 0)), -1)
        if free[player] and worth.max() >= 0:
            pairs.append((int(player), int(worth.argmax())))
            free[list(pairs[-1])] = False
    if not pairs and gains.max() > _WEAK_LINK:
        return [divmod(int(gains.argmax()), players)]
    return pairs


def _gains(players: int, results: Sequence[Result]) -> np.ndarray:
    """What a match would tell of each pair's difference, as a multiple of all that is known of it so far."""
    fit, each = Fit(players, results), np.arange(players)
    games = max(result.evidence.games for result in results)
    information = games * (1 - np.tanh((fit.elos[:, None] - fit.elos) / ELO_PER_LOGIT / 2) ** 2) / 4
    return information * gap_variance(fit.plain_covariance, each[:, None], each) / ELO_PER_LOGIT**2
