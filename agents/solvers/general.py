"""A solver for any game without chance: it lists every position that can follow, and works backwards.

Positions are the same if their whole states are, so a game that keeps its history in its state has no
transpositions. The best move has the best reward, and among those the best score.
"""

import jax
import numba
import numpy as np

from agents.errors import Unsolved
from agents.solvers.base import Solution, Solver
from agents.solvers.index import Index
from agents.solvers.positions import (
    Positions,
    after,
    describe,
    join,
    position_bytes,
    require_determined,
    require_ending,
    successors,
)
from envs import Env, State, spec_of

_SURVEY_GAMES = 2**14
_SURVEY_AT, _SURVEY_BYTES = 50_000, 2**26  # A smaller task is quicker done than surveyed.
_MOST_BYTES = 2**31  # Of the states of one ply.


class GeneralSolver(Solver):
    """Its node limit counts the distinct positions that one call has to list. It remembers them all."""

    default_node_limit = 10_000_000
    exploit_budget = 5_000_000

    def __init__(self, env: Env, node_limit: int | None = None) -> None:
        require_determined(env)
        super().__init__(env, node_limit)
        self._index, self._results = Index(), np.zeros((0, 2), np.float32)

    @property
    def table(self) -> tuple[np.ndarray, np.ndarray]:
        """All that it has solved: the positions' keys, and Black's reward and score in each."""
        return self._index.keys, self._results

    def recall(self, keys: np.ndarray, results: np.ndarray) -> None:
        """Takes up the `table` of another solver of the same rules."""
        with self._lock:
            self._results = np.concatenate([self._results, results[self._index.add(keys)[1]]])

    def solve(self, state: State) -> Solution:
        values, scores = self.solve_batch(jax.tree.map(lambda x: x[None], jax.device_get(state)))
        return Solution(values[0], scores[0])

    def solve_batch(self, states: State) -> Solution:
        positions = describe(self.env, states)
        rows, actions = np.nonzero(positions.legal)
        found = np.full((2, *positions.legal.shape), np.nan, np.float32)
        results = self._settle(after(self.env, positions, rows, actions))
        found[:, rows, actions] = results.T * (1 - 2 * positions.player[rows]) + 0.0
        return Solution(*found)

    def scores(self, state: State) -> dict[int, float]:
        return {action: float(x) for action, x in enumerate(self.solve(state).scores) if not np.isnan(x)}

    def is_quick(self, state: State) -> bool:
        try:
            self.solve(state)
        except Unsolved:
            return False
        return True

    def outcomes(self, positions: Positions) -> np.ndarray:
        return self._settle(positions)[:, 0]

    def _settle(self, positions: Positions) -> np.ndarray:
        """float[N, 2]: Black's reward and score under perfect play. A refusal leaves the table as it was."""
        with self._lock:
            if len(self._index) > 2 * max(self.node_limit, self.default_node_limit):
                self._index, self._results = Index(), self._results[:0]
            known = len(self._index)
            numbers, fresh = self._index.add(positions.keys)
            try:
                if len(fresh):
                    self._results = self._work_back(positions.take(fresh), known)
            except BaseException:
                self._index.truncate(known)
                raise
            return self._results[numbers]

    def _work_back(self, roots: Positions, known: int) -> np.ndarray:
        """The table's results, with those of the new positions, which are numbered breadth first."""
        size, frontier, surveyed = position_bytes(self.env), roots, False
        results, players, counts, edges = [self._results], list[np.ndarray](), [], []
        while frontier.size:
            require_ending(self.env, frontier, len(players))
            results.append(np.where(frontier.over, [frontier.reward, frontier.score], np.nan).T)
            players.append(frontier.player)
            counts.append(frontier.legal.sum(1, dtype=np.int32))
            parts, held = [], 0
            for part in successors(self.env, frontier, *np.nonzero(frontier.legal)):
                numbers, fresh = self._index.add(part.keys)
                edges.append(numbers)
                parts.append(part.take(fresh))
                listed, held = len(self._index) - known, held + size * len(fresh)
                if listed > self.node_limit or held > _MOST_BYTES:
                    raise self._too_large()
                if not surveyed and (listed > _SURVEY_AT or held > _SURVEY_BYTES):
                    surveyed = True
                    if _looks_larger(self.env, roots, self.node_limit):
                        raise self._too_large()
            frontier = join(parts)
        table = np.ascontiguousarray(np.concatenate(results), np.float32)
        if _back_up(table, join(players), join(counts), join(edges)):
            raise Unsolved(f"{spec_of(self.env)} breaks the contract: a position can recur")
        return table

    def _too_large(self) -> Unsolved:
        limit = f"{self.node_limit:,} positions, of which one ply's must fit {_MOST_BYTES >> 30} GB"
        return Unsolved(f"this position of {spec_of(self.env)} is beyond the solver's limit of {limit}")


def _looks_larger(env: Env, roots: Positions, limit: int) -> bool:
    """Whether some one ply after these positions holds more than `limit`, going by random games.

    If f1 positions are met once and f2 twice, at least about f1^2 / 2 f2 were not met: Chao's estimator.
    """
    random = np.random.default_rng(0)
    games = roots.take(random.integers(roots.size, size=_SURVEY_GAMES))
    for _ in range(env.max_steps):
        if len(rows := np.flatnonzero(games.legal.any(1))) ** 2 <= 2 * limit:
            break
        choices = games.legal[rows] * (1 + random.random((len(rows), env.num_actions), np.float32))
        games = after(env, games, rows, choices.argmax(1))
        once, twice = np.bincount(np.bincount(Index().add(games.keys)[0]), minlength=3)[1:3]
        if once * (once - 1) / (2 * twice + 2) > limit:
            return True
    return False


@numba.njit
def _back_up(table: np.ndarray, players: np.ndarray, counts: np.ndarray, edges: np.ndarray) -> int:
    """Fills the NaN of the table's last rows by minimax, and returns how many could not be filled.

    One sweep from the end does it, unless a position can be reached in different numbers of moves.
    """
    first, left, before = len(table) - len(players), -1, 0
    while left and left != before:
        left, before, end = 0, left, len(edges)
        for node in range(len(players) - 1, -1, -1):
            start = end - counts[node]
            if np.isnan(table[first + node, 0]):
                side, reward, score, ready = 1 - 2 * players[node], -np.inf, -np.inf, start < end
                for edge in range(start, end):
                    gain, margin = side * table[edges[edge], 0], side * table[edges[edge], 1]
                    ready &= not np.isnan(gain)
                    if gain > reward or (gain == reward and margin > score):
                        reward, score = gain, margin
                if ready:
                    table[first + node, 0], table[first + node, 1] = side * reward, side * score
                left += not ready
            end = start
    return left
