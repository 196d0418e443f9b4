"""Sets of points on a square board, packed into uint32 words.

Point p = row * size + column is bit p % 32 of word p // 32. The word axis comes first, so that a
stack of boards is uint32[words, n] and the long axis is the one that vectorises.
"""

import dataclasses
import functools
import math
import operator
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.compiler.kernels import in_turn_on_cpu, stored
from envs.compiler.platforms import by_platform

_BITS = np.arange(32, dtype=np.uint32)
_UNROLLED_WORDS = 128  # Bounds the code of a flood. Two of 192 in one kernel stall CUDA's assembler.
_compiled = functools.partial(jax.jit, static_argnums=0)  # So that each is traced once.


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

    @_compiled
    def pack(self, cells: Array) -> Array:
        """bool[area] to uint32[words]."""
        padded = jnp.pad(stored(cells), (0, self.words * 32 - self.area)).reshape(self.words, 32)
        return stored(union(padded.astype(jnp.uint32) << _BITS, axis=1))

    def unpack(self, board: Array, off_board: Array | None = None) -> Array:
        """uint32[words] to bool[area], with one more entry for `off_board` if that is given."""
        return self.spread(board, off_board).astype(bool)

    @_compiled
    def spread(self, board: Array, off_board: Array | None = None) -> Array:
        """The same as 0 or 1 in uint32."""
        points = jax.lax.iota(jnp.uint32, self.area + (off_board is not None))
        word = functools.reduce(
            operator.or_, (word & ones(points // 32 == n) for n, word in enumerate(board))
        )
        bits = word >> (points & 31) & 1
        return bits if off_board is None else bits | (points == self.area) * off_board.astype(jnp.uint32)

    @_compiled
    def planes(self, *boards: Array) -> Array:
        """bool[size, size, len(boards)]."""
        words = stored(jnp.stack(boards, -1))
        bits = stored(((words[:, None] >> _BITS[:, None]) & 1).astype(bool))
        return stored(bits.reshape(-1)[: self.area * len(boards)]).reshape(self.size, self.size, -1)

    def everywhere(self, condition: ArrayLike = True) -> Array:
        """The full board if the condition holds, else the empty one."""
        return jnp.where(condition, self.constant(self.points()), np.uint32(0))

    @_compiled
    def neighbours(self, board: Array) -> Array:
        """The points next to any of the given ones, for one board or a stack."""
        return jnp.stack(self.neighbour_words(list(board)))

    def neighbour_words(self, words: Sequence[Array]) -> list[Array]:
        """The same for separate words, which XLA keeps in registers where it would store a stack."""
        near = []
        for n, word in enumerate(words):
            shifted = []
            for rows, columns in self.directions:
                by = rows * self.size + columns
                moved = word << by if by > 0 else word >> -by
                if 0 <= (source := n - 1 if by > 0 else n + 1) < self.words:
                    moved |= words[source] >> (32 - by) if by > 0 else words[source] << (32 + by)
                # A bit that left by one side came in by the other: keep the columns that a step can reach.
                reachable = self.constant(self.points()[:, max(columns, 0) : self.size + min(columns, 0)])
                shifted.append(moved & reachable[n])
            near.append(functools.reduce(operator.or_, shifted))
        return near

    @_compiled
    def flood(self, seed: Array, within: Array) -> Array:
        """The points of `within` that are joined to `seed` through it."""
        return by_platform(seed, within, cpu=in_turn_on_cpu(self._flood), accelerator=self._fixed_flood)

    def _fixed_flood(self, seed: Array, within: Array) -> Array:
        """Takes as many steps as any board can need, so that the host need not ask whether it is done."""

        def grow(_: Array, words: list[Array]) -> list[Array]:
            near = self.neighbour_words(words)
            return [(word | more) & room for word, more, room in zip(words, near, rooms, strict=True)]

        # A shortest path leaves out a point of every 2x2 block, or else it could cut a corner.
        steps, rooms = self.area - (self.size // 2) ** 2 - 1, list(within)
        turns = max(math.ceil(steps * self.words / _UNROLLED_WORDS), 1)
        unroll = max(math.ceil(steps / turns), 1)
        loop = functools.partial(jax.lax.fori_loop, 0, steps + -steps % unroll, grow, list(seed & within))
        # Unrolled, a GPU needs few launches. XLA would take minutes to compile that for a CPU.
        return jnp.stack(jax.lax.platform_dependent(cuda=lambda: loop(unroll=unroll), default=loop))

    def _flood(self, seed: Array, within: Array) -> Array:
        def grow(pair: tuple[Array, Array]) -> tuple[Array, Array]:
            return (pair[0] | self.neighbours(pair[0])) & within, pair[0]

        start = (seed & within, jnp.zeros_like(seed))
        return jax.lax.while_loop(lambda pair: (pair[0] != pair[1]).any(), grow, start)[0]


def ones(condition: ArrayLike) -> Array:
    """Words of ones where the condition holds, else of zeros. Such a mask vectorises better than `where`."""
    return -jnp.asarray(condition, jnp.uint32)


def count(board: Array | Sequence[Array]) -> Array:
    """The number of points, for one board or each of a stack."""
    return functools.reduce(operator.add, map(jax.lax.population_count, board)).astype(jnp.int32)


def only_point(board: Array) -> Array:
    """The number of the point, on a board that holds just one."""
    # Subtracting 1 from a lone bit sets exactly the bits below it.
    places = (jnp.where(word, 32 * n + jax.lax.population_count(word - 1), 0) for n, word in enumerate(board))
    return functools.reduce(operator.add, places).astype(jnp.int32)


def is_empty(board: Array | Sequence[Array]) -> Array:
    """Whether there is no point, for one board or each of a stack."""
    return functools.reduce(operator.or_, board) == 0


def union(boards: Array, axis: int = 1) -> Array:
    """The points that any board of a stack holds."""
    return jax.lax.reduce(boards, np.uint32(0), jax.lax.bitwise_or, (axis,))
