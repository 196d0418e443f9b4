"""Sets of points on a square board, packed into uint32 words.

Point p = row * size + column is bit p % 32 of word p // 32. The word axis comes first, so that a
stack of boards is uint32[words, n] and the long axis is the one that vectorises.
"""

import dataclasses
import functools
import operator

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

_BITS = np.arange(32, dtype=np.uint32)


@dataclasses.dataclass(frozen=True)
class Grid:
    """A board's size, and the (row, column) steps that lead to a point's neighbours."""

    size: int
    directions: tuple[tuple[int, int], ...]

    @property
    def area(self) -> int:
        return self.size * self.size

    @property
    def words(self) -> int:
        return -(-self.area // 32)

    def constant(self, points: np.ndarray) -> np.ndarray:
        """The board that holds these points, on the host."""
        bits = np.zeros(self.words * 32, bool)
        bits[points] = True
        return np.packbits(bits, bitorder="little").view("<u4")

    def points(self) -> np.ndarray:
        """int[size, size]: the number of each point, to slice for `constant`."""
        return np.arange(self.area).reshape(self.size, self.size)

    def bit(self, point: Array) -> Array:
        """The board that holds one point; empty if that is off the board."""
        here = (point // 32 == np.arange(self.words)) & (point < self.area)
        return here.astype(jnp.uint32) << (point % 32).astype(jnp.uint32)

    def pack(self, cells: Array) -> Array:
        """bool[area] to uint32[words]."""
        padded = jnp.pad(cells, (0, self.words * 32 - self.area)).reshape(self.words, 32)
        return union(padded.astype(jnp.uint32) << _BITS, axis=1)

    def unpack(self, board: Array) -> Array:
        """uint32[words] to bool[area]."""
        return ((board[:, None] >> _BITS) & 1).astype(bool).reshape(-1)[: self.area]

    def planes(self, *boards: Array) -> Array:
        """bool[size, size, len(boards)]."""
        # The barriers keep XLA from fusing the three steps into one loop that it cannot vectorise.
        words = jax.lax.optimization_barrier(jnp.stack(boards, -1))
        bits = jax.lax.optimization_barrier(((words[:, None] >> _BITS[:, None]) & 1).astype(bool))
        return bits.reshape(-1, len(boards))[: self.area].reshape(self.size, self.size, -1)

    def everywhere(self, condition: ArrayLike = True) -> Array:
        """The full board if the condition holds, else the empty one."""
        return jnp.where(condition, self.constant(self.points()), np.uint32(0))

    def neighbours(self, board: Array) -> Array:
        """The points next to any of the given ones, for one board or a stack."""
        zero = jnp.zeros_like(board[:1])
        below, above = jnp.concatenate([zero, board[:-1]]), jnp.concatenate([board[1:], zero])
        shifted = []
        for rows, columns in self.directions:
            by = rows * self.size + columns
            moved = board << by | below >> (32 - by) if by > 0 else board >> -by | above << (32 + by)
            # A bit that left by one side came in by the other: keep only the columns that a step can reach.
            reachable = self.constant(self.points()[:, max(columns, 0) : self.size + min(columns, 0)])
            shifted.append(moved & reachable.reshape((-1,) + (1,) * (board.ndim - 1)))
        return functools.reduce(operator.or_, shifted)

    def flood(self, seed: Array, within: Array) -> Array:
        """The points of `within` that are joined to `seed` through it."""

        def grow(pair: tuple[Array, Array]) -> tuple[Array, Array]:
            return (pair[0] | self.neighbours(pair[0])) & within, pair[0]

        start = (seed & within, jnp.zeros_like(seed))
        return jax.lax.while_loop(lambda pair: (pair[0] != pair[1]).any(), grow, start)[0]


def count(board: Array) -> Array:
    """The number of points, for one board or each of a stack."""
    return functools.reduce(operator.add, jax.lax.population_count(board)).astype(jnp.int32)


def only_point(board: Array) -> Array:
    """The number of the point, on a board that holds just one."""
    # Subtracting 1 from a lone bit sets exactly the bits below it.
    places = (jnp.where(word, 32 * n + jax.lax.population_count(word - 1), 0) for n, word in enumerate(board))
    return functools.reduce(operator.add, places).astype(jnp.int32)


def is_empty(board: Array) -> Array:
    """Whether there is no point, for one board or each of a stack."""
    return functools.reduce(operator.or_, board) == 0


def union(boards: Array, axis: int = 1) -> Array:
    """The points that any board of a stack holds."""
    return jax.lax.reduce(boards, np.uint32(0), jax.lax.bitwise_or, (axis,))
