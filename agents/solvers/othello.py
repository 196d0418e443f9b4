"""Othello endgames by alpha-beta, with the moves that leave the fewest replies tried first."""

import numba
import numpy as np

from agents.solvers.base import Solver
from agents.solvers.bits import as_int, bit_count
from envs.othello.bits import MOST_MOVES
from envs.othello.rules import PASS, Othello, OthelloState

_INNER_COLUMNS = 0x7E7E7E7E7E7E7E7E
_STEPS = (1, -1, 7, -7, 8, -8, 9, -9)
_TABLE_BITS = 20
_FEW_EMPTIES = 5  # With this many or fewer, ordering moves and keeping results cost more than they save.
_QUICK_EMPTIES = 14
_CORNERS = -0x7EFFFFFFFFFFFF7F


class OthelloSolver(Solver):
    """Scores are final margins, with the empty squares going to the winner. Boards are int64."""

    default_node_limit = 200_000_000
    largest_size = 8

    def __init__(self, env: Othello, node_limit: int | None = None) -> None:
        super().__init__(env, node_limit)
        self._table = np.zeros((1 << _TABLE_BITS, 4), np.int64)  # own, other, lower and upper bounds
        self._scratch = np.zeros((env.max_steps + 2, MOST_MOVES, 3), np.int64)

    def is_quick(self, state: OthelloState) -> bool:
        return PASS - as_int(state.own | state.other).bit_count() <= _QUICK_EMPTIES

    def scores(self, state: OthelloState) -> dict[int, float]:
        if state.over:
            return {}
        own, other = (_signed(as_int(board)) for board in (state.own, state.other))
        scores = {}
        for action in [p for p in range(PASS) if as_int(state.legal) >> p & 1] or [PASS]:
            move = _signed(1 << action) if action < PASS else 0
            turned = _flips(own, other, move)
            after = (other ^ turned, own | turned | move)
            scores[action] = -float(_search(*after, -64, 64, 0, self._scratch, self._table, self._nodes_left))
            self._check_limit()
        return scores


def _signed(bits: int) -> int:
    return bits - (bits >> 63 << 64)


@numba.njit(inline="always")
def _shift(board: int, step: int) -> int:
    return board << step if step > 0 else board >> -step & (1 << 64 + step) - 1


@numba.njit(inline="always")
def _run(start: int, other: int, step: int) -> int:
    through = other if abs(step) == 8 else other & _INNER_COLUMNS
    run = through & _shift(start, step)
    for _ in range(5):
        run |= through & _shift(run, step)
    return run


@numba.njit
def _moves(own: int, other: int) -> int:
    ends = 0
    for step in _STEPS:
        ends |= _shift(_run(own, other, step), step)
    return ends & ~(own | other)


@numba.njit
def _flips(own: int, other: int, move: int) -> int:
    turned = 0
    for step in _STEPS:
        run = _run(move, other, step)
        turned |= run if _shift(run, step) & own else 0
    return turned


@numba.njit
def _search(
    own: int,
    other: int,
    alpha: int,
    beta: int,
    ply: int,
    scratch: np.ndarray,
    table: np.ndarray,
    nodes_left: np.ndarray,
) -> int:
    """The mover's margin if it is inside the window, and otherwise a bound on it."""
    nodes_left[0] -= 1
    if nodes_left[0] < 0:
        return 0
    legal, empties = _moves(own, other), bit_count(~(own | other))
    if not legal:
        if _moves(other, own):
            return -_search(other, own, -beta, -alpha, ply + 1, scratch, table, nodes_left)
        lead = 2 * bit_count(own) + empties - 64
        return lead + np.sign(lead) * empties

    deep, lower, upper = empties > _FEW_EMPTIES, -64, 64
    slot = (own * 0x2545F4914F6CDD1D + other * 0x5851F42D4C957F2D) >> 40 & (1 << _TABLE_BITS) - 1
    if deep and table[slot, 0] == own and table[slot, 1] == other:
        lower, upper = table[slot, 2], table[slot, 3]
        if lower >= beta or lower == upper:
            return lower
        if upper <= alpha:
            return upper

    count = 0
    while legal:  # An insertion sort of the positions that follow.
        move = legal & -legal
        legal, turned = legal ^ move, _flips(own, other, move)
        mover, waiter = other ^ turned, own | turned | move
        replies = _moves(mover, waiter) if deep else 0
        rank, place = bit_count(replies) + bit_count(replies & _CORNERS), count
        while place and scratch[ply, place - 1, 2] > rank:
            for column in range(3):
                scratch[ply, place, column] = scratch[ply, place - 1, column]
            place -= 1
        scratch[ply, place, 0], scratch[ply, place, 1], scratch[ply, place, 2] = mover, waiter, rank
        count += 1

    best = -65
    for n in range(count):
        mover, waiter, floor = scratch[ply, n, 0], scratch[ply, n, 1], max(alpha, best)
        # A later move is first asked only whether it is better, which is a cheaper question.
        score = -_search(
            mover, waiter, -floor - 1 if n else -beta, -floor, ply + 1, scratch, table, nodes_left
        )
        if n and floor < score < beta:
            score = -_search(mover, waiter, -beta, -floor, ply + 1, scratch, table, nodes_left)
        best = max(best, score)
        if best >= beta:
            break
    if deep and nodes_left[0] >= 0:
        table[slot, 0], table[slot, 1] = own, other
        table[slot, 2], table[slot, 3] = best if best > alpha else lower, best if best < beta else upper
    return best
