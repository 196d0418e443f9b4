"""The one interface of every exact solver."""

import functools
import threading
from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from agents.errors import Unsolved
from envs import Env, State, spec_of, tools_of
from envs.specs import import_class

_ANSWERS_KEPT = 100_000


class Solution(NamedTuple):
    """Each move's worth to the mover under perfect play, float[num_actions], with NaN for illegal moves.

    Attributes:
      values: the reward: 1, 0 or -1.
      scores: the final margin, in a game that has one; otherwise the reward again.
    """

    values: np.ndarray
    scores: np.ndarray


class Solver:
    """Solves positions of one game, spending at most `node_limit` nodes on each.

    A subclass gives `scores`, and a game names it in its `envs.Tools`.

    Attributes:
      largest_size: of the boards that it takes; None for a game without such a limit.
    """

    default_node_limit: ClassVar[int] = 10**9
    largest_size: ClassVar[int | None] = None

    def __init__(self, env: Any, node_limit: int | None = None) -> None:
        if self.largest_size is not None and env.size > self.largest_size:
            raise Unsolved(f"{env} is beyond the solver, which stops at size {self.largest_size}")
        self.env = env
        self.node_limit = self.default_node_limit if node_limit is None else node_limit
        self._nodes_left = np.zeros(1, np.int64)
        self._answers: dict[bytes, dict[int, float]] = {}
        self._lock = threading.Lock()  # JAX runs callbacks on threads of its own.

    def solve(self, state: State) -> Solution:
        """Raises Unsolved at the node limit. A finished game has no moves, so it gives only NaN."""
        state = jax.device_get(state)
        name = b"".join(map(_as_bytes, jax.tree.leaves(state)))
        with self._lock:
            if name not in self._answers:
                self._nodes_left[0] = self.node_limit
                if len(self._answers) >= _ANSWERS_KEPT:
                    self._answers.clear()
                self._answers[name] = self.scores(state)
            answer = self._answers[name]
        scores = np.array(
            [answer.get(action, np.nan) + 0.0 for action in range(self.env.num_actions)], np.float32
        )
        return Solution(np.sign(scores), scores)

    def solve_batch(self, states: State) -> Solution:
        """The same for states [B], as [B, num_actions]."""
        leaves, structure = jax.tree.flatten(jax.device_get(states))
        solutions = [self.solve(jax.tree.unflatten(structure, one)) for one in zip(*leaves, strict=True)]
        return Solution(*map(np.stack, zip(*solutions, strict=True)))

    def scores(self, state: State) -> dict[int, float]:
        """The mover's final score after each legal action, from one state of NumPy arrays."""
        return self._scores(state)

    def _scores(self, state: State) -> dict[int, float]:
        raise Unsolved(f"the solver {type(self).__name__} lacks scores")

    def _check_limit(self) -> None:
        """A search counts `_nodes_left` down, and its answer means nothing once that is negative."""
        if self._nodes_left[0] < 0:
            raise Unsolved(
                f"this position of {self.env} is beyond the solver's limit of {self.node_limit:,} nodes"
            )


def _as_bytes(leaf: Any) -> bytes:
    is_key = jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)
    return np.asarray(jax.random.key_data(leaf) if is_key else leaf).tobytes()


@functools.lru_cache(maxsize=4)
def solver_for(env: Env, node_limit: int | None = None) -> Solver:
    """The game's exact solver. Raises Unsolved if it has none."""
    if not (solver := tools_of(env).solver):
        raise Unsolved(f"there is no solver for {spec_of(env)}")
    try:
        return (import_class(solver) if isinstance(solver, str) else solver)(env, node_limit)
    except ImportError as error:
        raise Unsolved(f"cannot load the solver of {spec_of(env)}: {error}") from None


def as_int(board: Iterable[Any]) -> int:
    """A bitboard's words as one number."""
    return sum(int(word) << 32 * index for index, word in enumerate(board))
