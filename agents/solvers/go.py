"""Go on 2x2 and 3x3, under exactly the game's rules.

The search carries every earlier board and the moves left before `max_steps`, and reuses no value from
another path, so superko is exact. What makes that feasible is its order of moves, which comes from
solving the same game without superko. That order affects the time and never the answer.

A board is a number in base 3, with a digit a point: 1 for the mover's stone and 2 for the opponent's.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numba
import numpy as np

from agents.solvers.base import Solver
from envs import Go
from envs.go.rules import GoState

_HORIZON = 24  # Moves ahead that the ordering looks.
_DEEPEST = 400  # The search recurses once a move.


class _Tables(NamedTuple):
    after: np.ndarray  # [board, action]: the board for the next mover, or -1; the last action passes
    margin: np.ndarray  # [board]: the mover's, as it stands
    estimate: np.ndarray  # [moves left, pass pending, board]: the mover's final margin without superko
    haste: (
        np.ndarray
    )  # [goal + area, pass pending, board]: moves it takes to end the game with the mover below the goal


class GoSolver(Solver):
    default_node_limit = 500_000_000
    largest_size = 3

    def scores(self, state: GoState) -> dict[int, float]:
        env, tables = self.env, _tables(self.env.size)
        if state.passes >= 2 or state.steps >= env.max_steps or state.offender >= 0:
            return {}
        own, other = (
            np.append(past[0, : state.steps], now)
            for past, now in ((state.past_own, state.own), (state.past_other, state.other))
        )
        # seen[0] has the earlier boards as the mover sees them, and seen[1] as the opponent does.
        seen = np.zeros((2, len(tables.margin)), bool)
        seen[0, _number(own, other)] = seen[1, _number(other, own)] = True
        board, komi = _number(own, other)[-1], env.komi if state.player else -env.komi
        area, left, scores = env.grid.area, int(env.max_steps - state.steps), {}
        for action, after in enumerate(tables.after[board]):
            if action == area or (after >= 0 and not seen[1, after]):
                path = seen.copy()
                path[1, after] = path[0, tables.after[after, area]] = True
                passes = int(state.passes) + 1 if action == area else 0
                scores[action] = komi - self._margin(after, passes, left - 1, path)
        return scores

    def _margin(self, board: int, passes: int, left: int, seen: np.ndarray) -> int:
        """The opponent's best margin, by bisection from the estimate."""
        tables, area = _tables(self.env.size), self.env.grid.area
        low, high = -area, area
        goal = int(tables.estimate[min(left, _HORIZON), min(passes, 1), board])
        killers = np.full(tables.haste[:2].shape, -1, np.int8)
        while low < high:
            goal = min(max(goal, low + 1), high)
            reached = _reaches(goal, int(board), passes, left, 1, 0, seen, tables, killers, self._nodes_left)
            self._check_limit()
            low, high = (goal, high) if reached else (low, goal - 1)
        return low


def _number(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    points = np.arange(9)
    return ((own[:, None] >> points & 1) + 2 * (other[:, None] >> points & 1)) @ 3**points


@functools.cache
def _tables(size: int) -> _Tables:
    env, area = Go(size, komi=0), size * size
    digits = np.arange(3**area)[:, None] // 3 ** np.arange(area) % 3

    def moves(own: jax.Array, other: jax.Array) -> tuple[jax.Array, ...]:
        state = env.arrange(own, other, 0)
        after = jax.vmap(env.step, (None, 0))(state, jnp.arange(area + 1))
        return after.own, after.other, env.legal_action_mask(state), env.score(state)[0]

    boards = (((digits == side) @ 2 ** np.arange(area)).astype(np.uint32)[:, None] for side in (1, 2))
    own, other, legal, margin = jax.device_get(jax.jit(jax.vmap(moves))(*boards))
    after = np.where(legal, _number(own.ravel(), other.ravel()).reshape(legal.shape), -1)
    margin = margin.astype(np.int8)

    def step_back(values: np.ndarray) -> np.ndarray:
        stone = np.where(legal, -values[0, after], -area)[:, :area].max(1)
        return np.maximum(stone, np.stack([-values[1, after[:, area]], margin]))

    # `ceiling` is the most that the mover can get if the opponent has to end the game by passes in time.
    estimates = [np.stack([margin, margin])]
    floor = np.full((2, len(margin)), -area)
    ceiling = np.full((2, len(margin)), area)
    haste = np.zeros((2 * area + 2, 2, len(margin)), np.int8)
    for _ in range(_HORIZON):
        estimates.append(step_back(estimates[-1]))
        floor, ceiling = step_back(ceiling), step_back(floor)
        haste += ceiling >= np.arange(-area, area + 2)[:, None, None]
    return _Tables(after, margin, np.stack(estimates).astype(np.int8), haste)


@numba.njit
def _reaches(
    goal: int,
    board: int,
    passes: int,
    left: int,
    side: int,
    depth: int,
    seen: np.ndarray,
    tables: _Tables,
    killers: np.ndarray,
    nodes_left: np.ndarray,
) -> bool:
    """Whether the mover can end with a margin of `goal` or more. `killers` recalls the move that last did."""
    if passes == 2 or left == 0:
        return tables.margin[board] >= goal
    if passes == 1 and tables.margin[board] >= goal:
        return True
    nodes_left[0] = -1 if depth > _DEEPEST else nodes_left[0] - 1
    area, tried = tables.after.shape[1] - 1, 0
    while nodes_left[0] >= 0:
        best, best_rank = -1, 0
        for action in range(area + 1):
            after, passing = tables.after[board, action], int(action == area)
            if tried >> action & 1 or after < 0 or (seen[1 - side, after] and not passing):
                continue
            hoped = -tables.estimate[min(left - 1, _HORIZON), passing, after]
            rank = 4096 * (action == killers[side, passes, board]) + 2048 * (hoped >= goal)
            rank += hoped - 32 * tables.haste[1 - goal + area, passing, after]
            if best < 0 or rank > best_rank:
                best, best_rank = action, rank
        if best < 0:
            break
        tried |= 1 << best
        after, placed = tables.after[board, best], best < area
        seen[1 - side, after] = seen[side, tables.after[after, area]] = True
        refuted = _reaches(
            1 - goal,
            after,
            0 if placed else passes + 1,
            left - 1,
            1 - side,
            depth + 1,
            seen,
            tables,
            killers,
            nodes_left,
        )
        seen[1 - side, after] = seen[side, tables.after[after, area]] = not placed
        if not refuted:
            killers[side, passes, board] = best
            return True
    return False
