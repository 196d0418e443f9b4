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
    size, leftward, rightward = (
        shape[SIZE],
        (cells & shape[NOT_LEFT]) >> 1,
        (cells & shape[NOT_RIGHT]) << 1,
    )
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
def slot(own: int, other: int) -> int:
    return (own * 0x2545F4914F6CDD1D + other * 0x5851F42D4C957F2D) >> (64 - _TABLE_BITS) & (
        1 << _TABLE_BITS
    ) - 1
