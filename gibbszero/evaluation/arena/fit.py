"""One scale for many players, from the matches between them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from gibbszero.evaluation.arena.elo import ELO_PER_LOGIT, Z95, Estimate, Evidence


class Result(NamedTuple):
    """A match between two numbered players.

    Attributes:
      evidence: the first's results.
      black: Black's score, whoever had it. None rates the match as if the colours were equal.
    """

    first: int
    second: int
    evidence: Evidence
    black: float | None = None


class Fit:
    """Bradley-Terry ratings, with one advantage for whoever moves first.

    Black's expected score is 1 / (1 + 10^((White's Elo - Black's Elo - advantage) / 400)). Firth's penalty
    keeps a clean sweep finite, and removes most of the bias of plain maximum likelihood.

    Attributes:
      elos: above the first player of each group that matches connect.
      covariance: theirs, by the sandwich estimate, from what each match is worth.
      plain_covariance: the same, were all games independent.
    """

    def __init__(self, players: int, results: Sequence[Result]) -> None:
        first, second = np.array([result[:2] for result in results], int).reshape(-1, 2).T
        games, scores, worth = np.array([result.evidence for result in results], float).reshape(-1, 3).T
        black = np.array([result.black for result in results], float)
        each = sparse.identity(players, format="csr")
        self._scored = each[first[scores > 0]].T @ each[second[scores > 0]]
        self._scored += each[second[scores < 1]].T @ each[first[scores < 1]]

        # A match is two rows, for its first player's two seats. The last column is the advantage.
        gaps = sparse.vstack([each[first] - each[second]] * 2, "csr")
        seats = np.concatenate([np.isfinite(black), -1.0 * np.isfinite(black)])[:, None]
        design = sparse.hstack([gaps, seats], "csr")
        fixed = np.unique(groups(players, zip(first, second, strict=True)), return_index=True)[1]
        free = np.delete(np.arange(players + seats.any()), fixed)
        seat_scores = np.tile(scores, 2) + seats[:, 0] * np.tile(np.nan_to_num(black - 0.5), 2)
        strength, expected, inverse = _firth(design, np.tile(games / 2, 2), seat_scores, free)

        # A clean sweep shows no variance, so its games count as independent, and a near one's nearly.
        seen = games * scores * (1 - scores)
        mean, spread = expected.reshape(2, -1).mean(0), expected * (1 - expected)
        inflation = (
            games / worth * (seen + 0.5) / (seen + 1) * mean * (1 - mean) / spread.reshape(2, -1).mean(0)
        )
        scaled = sparse.hstack([gaps.multiply(np.tile(inflation, 2)[:, None] ** 0.5), seats], "csr")
        covariance = inverse @ (_weighted_square(scaled, np.tile(games / 2, 2) * spread) @ inverse)
        self.elos, self.advantage = strength[:-1] * ELO_PER_LOGIT, float(strength[-1] * ELO_PER_LOGIT)
        self.covariance = covariance[:-1, :-1] * ELO_PER_LOGIT**2
        self.plain_covariance = inverse[:-1, :-1] * ELO_PER_LOGIT**2

    def above(self, anchor: int) -> list[Estimate]:
        """Each player's Elo above the anchor's.

        An interval has an upper end only if the anchor scored against the player, or against one who did,
        and so on; and likewise a lower end. With neither, the games say nothing, and all three are NaN.
        """
        players = np.arange(len(self.elos))
        elos = self.elos - self.elos[anchor]
        errors = Z95 * np.sqrt(gap_variance(self.covariance, players, anchor))
        has_high, has_low = (
            np.isin(players, csgraph.breadth_first_order(graph, anchor, return_predecessors=False))
            for graph in (self._scored, self._scored.T)
        )
        found = [elos, np.where(has_low, elos - errors, -np.inf), np.where(has_high, elos + errors, np.inf)]
        return [Estimate(*row) for row in np.where(has_low | has_high, found, np.nan).T.tolist()]

    def errors(self) -> np.ndarray:
        """Half the 95% interval of each player's Elo above the mean of a connected pool.

        A player counts towards that mean by how well it is known, so a far one widens no other's interval.
        """
        if len(self.elos) == 1:
            return np.zeros(1)

        def variances(weights: np.ndarray) -> np.ndarray:
            with_mean = self.covariance @ weights / weights.sum()
            return self.covariance.diagonal() - 2 * with_mean + with_mean @ weights / weights.sum()

        return Z95 * np.sqrt(variances(1 / variances(np.ones(len(self.elos)))))


def _firth(
    design: sparse.csr_matrix, games: np.ndarray, scores: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Logistic regression on the free columns: the coefficients, expected scores and inverse information."""
    size, block = design.shape[1], np.ix_(free, free)
    strength, inverse = np.zeros(size), np.zeros((size, size))
    for _ in range(500):
        expected = special.expit(design @ strength)
        weights = games * expected * (1 - expected)
        inverse[block] = np.linalg.inv(_weighted_square(design, weights).toarray()[block])
        leverage = weights * np.ravel(design.multiply(design @ inverse).sum(1))
        step = inverse @ (design.T @ (games * (scores - expected) + leverage * (0.5 - expected)))
        strength += step / max(2, abs(step).max())  # A whole step overshoots after a clean sweep.
        if abs(step).max() < 1e-7:
            break
    return strength, expected, inverse


def _weighted_square(design: sparse.csr_matrix, weights: np.ndarray) -> sparse.csr_matrix:
    return design.T.multiply(weights) @ design


def gap_variance(covariance: np.ndarray, first: np.ndarray | int, second: np.ndarray | int) -> np.ndarray:
    """Of the difference between the ratings of these players."""
    return covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]


def groups(players: int, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """A number for each player, which is the same for those that these pairs connect."""
    ends = np.array(list(pairs), int).reshape(-1, 2).T
    met = sparse.coo_matrix((np.ones(ends.shape[1]), tuple(ends)), (players, players))
    return csgraph.connected_components(met, directed=False)[1]
