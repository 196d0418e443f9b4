"""Hex boards for the solvers: int64, with cell row * size + column at that bit."""

import numba
import numpy as np

from envs import Hex

_TABLE_BITS = 22
SIZE, ALL, NOT_LEFT, NOT_RIGHT, EDGES = range(5)  # The entries of `shape`.


def shape_of(env: Hex) -> tuple[int, ...]:
    cells = 1 << env.grid.points().astype(np.int64)
    parts = (cells, cells[:, 1:], cells[:, :-1], cells[0], cells[-1], cells[:, 0], cells[:, -1])
    return (env.size, *(int(part.sum()) for part in parts))


def new_table() -> np.ndarray:
    """Rows of two words that name a position, and its answer."""
    return np.zeros((1 << _TABLE_BITS, 3), np.int64)


@numba.njit
def neighbours(cells: int, shape: tuple[int, ...]) -> int:
    size = shape[SIZE]
    leftward = (cells & shape[NOT_LEFT]) >> 1
    rightward = (cells & shape[NOT_RIGHT]) << 1
    return (leftward | rightward | (cells | leftward) << size | (cells | rightward) >> size) & shape[ALL]


@numba.njit
def flood(seed: int, stones: int, shape: tuple[int, ...]) -> int:
    reach, before = seed & stones, 0
    while reach != before:
        reach, before = (reach | neighbours(reach, shape)) & stones, reach
    return reach


@numba.njit
def winning_cells(stones: int, empty: int, player: int, shape: tuple[int, ...]) -> int:
    """The empty cells on which one more stone joins the player's edges; -1 if they are joined already."""
    first, last = shape[EDGES + 2 * player], shape[EDGES + 2 * player + 1]
    from_first = flood(first, stones, shape)
    if from_first & last:
        return -1
    return (
        empty
        & (first | neighbours(from_first, shape))
        & (last | neighbours(flood(last, stones, shape), shape))
    )


@numba.njit
def bridged(stones: int, empty: int, player: int, shape: tuple[int, ...]) -> int:
    """Empty cells through which the player joins its edges even if the other moves first; -1 if none is seen.

    They come in disjoint pairs, either of which links one more group, or at last the far edge, to the near.
    """
    first, last = shape[EDGES + 2 * player], shape[EDGES + 2 * player + 1]
    joined, used, before = flood(first, stones, shape), 0, -1
    while joined != before:
        before, border = joined, (first | neighbours(joined, shape)) & empty & ~used
        if joined & last:
            return used
        pair = _two_of(border & last)
        if pair:
            return used | pair
        near = neighbours(border, shape) & stones & ~joined
        while near and joined == before:
            group = flood(near & -near, stones, shape)
            near, pair = near & ~group, _two_of(border & neighbours(group, shape))
            if pair:
                joined, used = joined | group, used | pair
    return -1


@numba.njit
def _two_of(cells: int) -> int:
    """The two lowest, or 0 if there are fewer."""
    rest = cells & cells - 1
    return cells & -cells | rest & -rest if rest else 0


@numba.njit
def slot(own: int, other: int) -> int:
    return (own * 0x2545F4914F6CDD1D + other * 0x5851F42D4C957F2D) >> (64 - _TABLE_BITS) & (
        1 << _TABLE_BITS
    ) - 1
