"""The one interface of every exact solver."""

import abc
import threading
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from agents.errors import Unsolved
from envs import State

_ANSWERS_KEPT = 100_000


class Solution(NamedTuple):
    """Each move's worth to the mover under perfect play, float[num_actions], with NaN for illegal moves.

    Attributes:
      values: the reward: 1, 0 or -1.
      scores: the final margin, in a game that has one; otherwise the reward again.
    """

    values: np.ndarray
    scores: np.ndarray


class Solver(abc.ABC):
    """Solves positions of one game, spending at most `node_limit` nodes on each."""

    default_node_limit: ClassVar[int]
    largest_size: ClassVar[int]

    def __init__(self, env: Any, node_limit: int | None = None) -> None:
        if env.size > self.largest_size:
            raise Unsolved(f"{env} is beyond the solver, which stops at size {self.largest_size}")
        self.env = env
        self.node_limit = self.default_node_limit if node_limit is None else node_limit
        self._nodes_left = np.zeros(1, np.int64)
        self._answers: dict[bytes, dict[int, float]] = {}
        self._lock = threading.Lock()  # JAX runs callbacks on threads of its own.

    def solve(self, state: State) -> Solution:
        """Raises Unsolved at the node limit. A finished game has no moves, so it gives only NaN."""
        state = jax.device_get(state)
        name = b"".join(leaf.tobytes() for leaf in jax.tree.leaves(state))
        with self._lock:
            if name not in self._answers:
                self._nodes_left[0] = self.node_limit
                if len(self._answers) >= _ANSWERS_KEPT:
                    self._answers.clear()
                self._answers[name] = self._scores(state)
            answer = self._answers[name]
        scores = np.array(
            [answer.get(action, np.nan) + 0.0 for action in range(self.env.num_actions)], np.float32
        )
        return Solution(np.sign(scores), scores)

    def solve_batch(self, states: State) -> Solution:
        leaves, structure = jax.tree.flatten(jax.device_get(states))
        solutions = [self.solve(jax.tree.unflatten(structure, one)) for one in zip(*leaves, strict=True)]
        return Solution(*map(np.stack, zip(*solutions, strict=True)))

    @abc.abstractmethod
    def _scores(self, state: State) -> dict[int, float]:
        """The score of each legal action, from a state of NumPy arrays."""

    def _check_limit(self) -> None:
        """A search counts `_nodes_left` down, and its answer means nothing once that is negative."""
        if self._nodes_left[0] < 0:
            raise Unsolved(
                f"this position of {self.env} is beyond the solver's limit of {self.node_limit:,} nodes"
            )


def as_int(board: Iterable[Any]) -> int:
    """A bitboard's words as one number."""
    return sum(int(word) << 32 * index for index, word in enumerate(board))
