"""The one interface of every exact solver."""

import contextlib
import functools
import threading
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

from agents.errors import Unsolved
from agents.solvers.positions import Positions
from envs import Env, State, spec_of, tools_of
from envs.specs import import_class
from envs.typed_keys import untyped

_ANSWERS_KEPT = 100_000
_GENERAL = "agents.solvers.general:GeneralSolver"


class Solution(NamedTuple):
    """Each move's worth to the mover under perfect play, float[num_actions], with NaN for illegal moves.

    Attributes:
      values: the reward, which is 1, 0 or -1 in our games.
      scores: the final margin in a game that has one, Pons's score in Connect Four, or else the reward.
    """

    values: np.ndarray
    scores: np.ndarray


def has_margins(env: Env) -> bool:
    """Whether the game's score is anything but its reward."""
    return type(env).score is not Env.score


def best_moves(solution: Solution) -> np.ndarray:
    """bool[..., num_actions]: those with the best value, and among them the best score."""
    best = ~np.isnan(solution.values)
    for worth in solution:
        best &= worth == np.where(best, worth, -np.inf).max(-1, keepdims=True)
    return best


class Solver:
    """Solves positions of one game, spending at most `node_limit` nodes on each.

    A subclass gives `scores`, and a game names it in its `envs.Tools`.

    Attributes:
      largest_size: of the boards that it takes; None for a game without such a limit.
      exploit_budget: the positions that a best response spends on each start, unless told otherwise.
    """

    default_node_limit: ClassVar[int] = 10**9
    largest_size: ClassVar[int | None] = None
    exploit_budget: ClassVar[int] = 20_000

    def __init__(self, env: Any, node_limit: int | None = None) -> None:
        if self.largest_size is not None and env.size > self.largest_size:
            raise Unsolved(f"{env} is beyond the solver, which stops at size {self.largest_size}")
        self.env = env
        self.node_limit = self.default_node_limit if node_limit is None else node_limit
        self._nodes_left = np.zeros(1, np.int64)
        self._answers: dict[bytes, dict[int, float]] = {}
        self._lock = threading.Lock()  # JAX runs callbacks on threads of its own.

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.env!r}, node_limit={self.node_limit})"

    @property
    def knows_rewards(self) -> bool:
        """Whether its values are the game's rewards. From margins alone it can tell only who wins."""
        return type(self).solve is not Solver.solve or not has_margins(self.env)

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
        is_reward = (not has_margins(self.env)) & (abs(scores) <= 1)
        return Solution(np.where(is_reward, scores, np.sign(scores)), scores)

    def solve_batch(self, states: State) -> Solution:
        """The same for states [B], as [B, num_actions]."""
        leaves, structure = jax.tree.flatten(jax.device_get(states))
        solutions = [self.solve(jax.tree.unflatten(structure, one)) for one in zip(*leaves, strict=True)]
        return Solution(*map(np.stack, zip(*solutions, strict=True)))

    def longest_defences(self, state: State) -> list[int] | None:
        """The moves that hold out longest in a lost position, if the solver can tell."""
        return None

    def is_quick(self, state: State) -> bool:
        """Whether what follows from this position can be solved by the thousand."""
        return True

    def costly(self, positions: Positions) -> np.ndarray:
        """bool[N]: those whose outcome takes far longer than a network's evaluation."""
        return np.zeros(positions.size, bool)

    def outcomes(self, positions: Positions) -> np.ndarray:
        """float[N]: Black's reward under perfect play, with NaN for a position beyond the solver."""
        found = np.where(positions.over, positions.reward, np.nan)
        for row in np.flatnonzero(~positions.over):
            with contextlib.suppress(Unsolved):
                best = np.nanmax(self.solve(positions.state(row)).values)
                found[row] = -best if positions.player[row] else best
        return found

    def scores(self, state: State) -> dict[int, float]:
        """The mover's final score after each legal action, from one state of NumPy arrays."""
        raise Unsolved(f"the solver {type(self).__name__} lacks scores")

    def _check_limit(self) -> None:
        """A search counts `_nodes_left` down, and its answer means nothing once that is negative."""
        if self._nodes_left[0] < 0:
            raise Unsolved(
                f"this position of {self.env} is beyond the solver's limit of {self.node_limit:,} nodes"
            )


def _as_bytes(leaf: Any) -> bytes:
    return np.asarray(untyped(leaf)).tobytes()


def solver_for(env: Env, node_limit: int | None = None) -> Solver:
    """The game's own exact solver if it has one for this size, and otherwise the general one.

    That takes any position from which at most ten million can follow. Raises Unsolved for a game with
    chance or hidden information.
    """
    return _solver_for(env, node_limit)


@functools.lru_cache(maxsize=4)
def _solver_for(env: Env, node_limit: int | None) -> Solver:
    named = tools_of(env).solver or _GENERAL
    try:
        solver: Any = import_class(named) if isinstance(named, str) else named
    except ImportError as error:
        raise Unsolved(f"cannot load the solver of {spec_of(env)}: {error}") from None
    if (largest := getattr(solver, "largest_size", None)) is not None and getattr(env, "size", 0) > largest:
        solver = import_class(_GENERAL)
    return solver(env, node_limit)
