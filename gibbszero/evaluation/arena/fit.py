"""One scale for many players, from the matches between them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special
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
      advantage: NaN if no result says how Black did.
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
        # Only clean sweeps lie between one class of players and another.
        self._classes = csgraph.connected_components(self._scored, connection="strong")[1]

        # A match is two rows, for its first player's two seats. The last column is the advantage.
        seats = np.concatenate([np.isfinite(black), -1.0 * np.isfinite(black)])
        columns = np.column_stack([np.tile(first, 2), np.tile(second, 2), np.full(len(seats), players)])
        ones = np.ones(len(seats))
        design = _Design(columns, np.column_stack([ones, -ones, seats]), players + 1)
        fixed = np.unique(groups(players, zip(first, second, strict=True)), return_index=True)[1]
        free = np.delete(np.arange(players + seats.any()), fixed)
        seat_games = np.tile(games / 2, 2)
        seat_scores = np.tile(scores, 2) + seats * np.tile(np.nan_to_num(black - 0.5), 2)
        strength, inverse = _firth(design, seat_games, seat_scores, free)

        # The sandwich's filling is the variance that each match showed, as a multiple of the model's.
        # A clean sweep shows none, so its games count as independent, and a near one's nearly.
        wins, losses = (special.expit(sign * design.times(strength)).reshape(2, -1) for sign in (1, -1))
        seen = games * scores * (1 - scores)
        shown = wins.mean(0) * losses.mean(0) * games / worth * (seen + 0.5) / (seen + 1)
        scale = np.tile(np.sqrt(shown / (wins * losses).mean(0)), 2)
        scaled = design._replace(values=np.column_stack([scale, -scale, seats]))
        covariance = inverse @ (scaled.square(seat_games * (wins * losses).ravel()) @ inverse)

        self.elos = strength[:-1] * ELO_PER_LOGIT
        self.advantage = float(strength[-1] * ELO_PER_LOGIT) if seats.any() else np.nan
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

    def has_upper_end(self, weights: np.ndarray) -> bool:
        """Whether the games limit a sum of the players' Elo, with weights that add up to 0.

        They do not if it grows when some players rise together, against whom no other has scored.
        """
        by_class = np.bincount(self._classes, weights)
        if np.allclose(by_class, 0):
            return True
        each = np.eye(len(by_class))
        scorer, opponent = np.unique(self._classes[np.array(self._scored.nonzero())], axis=1)
        best_rise = optimize.linprog(
            -by_class, each[opponent] - each[scorer], np.zeros(len(scorer)), bounds=(0, 1)
        )
        return bool(-best_rise.fun < 1e-9)

    def errors(self) -> np.ndarray:
        """Half the 95% interval of each player's Elo above the mean of the pool's core.

        The core is the largest class of players that clean sweeps do not divide. Any other player has only
        a bound, and so an infinite error. A player counts towards the mean by how well it is known.
        """
        errors = np.full(len(self.elos), np.inf)
        core = np.flatnonzero(self._classes == np.bincount(self._classes).argmax())
        if len(core) == 1:
            return errors if len(errors) > 1 else np.zeros(1)
        covariance = self.covariance[np.ix_(core, core)]

        def variances(weights: np.ndarray) -> np.ndarray:
            with_mean = covariance @ weights / weights.sum()
            return covariance.diagonal() - 2 * with_mean + with_mean @ weights / weights.sum()

        errors[core] = Z95 * np.sqrt(variances(1 / variances(np.ones(len(core)))))
        return errors


class _Design(NamedTuple):
    """A matrix of `width` columns, whose every row is 0 but for three `values` in three `columns`."""

    columns: np.ndarray
    values: np.ndarray
    width: int

    def times(self, vector: np.ndarray) -> np.ndarray:
        return (self.values * vector[self.columns]).sum(1)

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        """Of the rows."""
        return np.bincount(self.columns.ravel(), (weights[:, None] * self.values).ravel(), self.width)

    def square(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of each row's outer product with itself."""
        total = np.zeros((self.width, self.width))
        np.add.at(total, self._blocks, np.einsum("r,ri,rj->rij", weights, self.values, self.values))
        return total

    def variances(self, covariance: np.ndarray) -> np.ndarray:
        """Of `times`, for a vector with this covariance."""
        return np.einsum("ri,rij,rj->r", self.values, covariance[self._blocks], self.values)

    @property
    def _blocks(self) -> tuple[np.ndarray, np.ndarray]:
        return self.columns[:, :, None], self.columns[:, None, :]


def _firth(
    design: _Design, games: np.ndarray, scores: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression on the free columns: the coefficients, and the inverse of their information."""
    strength, inverse, block = np.zeros(design.width), np.zeros((design.width,) * 2), np.ix_(free, free)
    for _ in range(500):
        logits = design.times(strength)
        expected = special.expit(logits)
        weights = games * expected * special.expit(-logits)
        inverse[block] = np.linalg.inv(design.square(weights)[block])
        leverage = weights * design.variances(inverse)
        step = inverse @ design.weighted_sum(games * (scores - expected) + leverage * (0.5 - expected))
        largest = abs(design.times(step)).max(initial=0)
        strength += step / max(2, largest)  # A whole step overshoots after a clean sweep.
        if largest < 1e-7:
            break
    return strength, inverse


def gap_variance(covariance: np.ndarray, first: np.ndarray | int, second: np.ndarray | int) -> np.ndarray:
    """Of the difference between the ratings of these players."""
    return covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]


def groups(players: int, pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """A number for each player, which is the same for those that these pairs connect."""
    ends = np.array(list(pairs), int).reshape(-1, 2).T
    met = sparse.coo_matrix((np.ones(ends.shape[1]), tuple(ends)), (players, players))
    return csgraph.connected_components(met, directed=False)[1]
