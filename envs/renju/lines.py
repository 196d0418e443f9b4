"""Fives, fours and threes along a line, for a whole board or one point.

A board is uint32[size], a word for each row, with column c at bit c + REACH. The spare bits are
never set, so what lies beyond an edge is neither a stone nor empty.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

REACH = 5
"""No rule looks further than this from a point."""

DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
OFFSETS = range(-REACH, REACH + 1)
Cells = dict[int, Any]
"""For each offset along a line, words in which every bit stands for a different line."""


def any_of(words: Iterable[Any]) -> Any:
    return functools.reduce(operator.or_, words)


def all_of(words: Iterable[Any]) -> Any:
    return functools.reduce(operator.and_, words)


class Line(NamedTuple):
    """What a new stone at offset 0 would make. With `exact`, a row of six or more is not a five."""

    own: Cells
    empty: Cells
    exact: Any = 0xFFFFFFFF

    def _stones(self, first: int, length: int, but: int = 0) -> Any:
        return all_of(self.own[k] for k in range(first, first + length) if k not in (0, but))

    def _alone(self, first: int, last: int) -> Any:
        return ~((self.own[first - 1] | self.own[last + 1]) & np.uint32(self.exact))

    def _straight(self, first: int, but: int = 0) -> Any:
        """Four in a row from `first`, with a point at each end that makes a five."""
        ends = self.empty[first - 1] & self.empty[first + 4] & self._alone(first - 1, first + 4)
        return self._stones(first, 4, but) & ends

    def five(self) -> Any:
        return any_of(self._stones(first, 5) & self._alone(first, first + 4) for first in range(-4, 1))

    def overline(self) -> Any:
        return any_of(self._stones(first, 6) for first in range(-5, 1))

    def _four(self, side: int) -> Any:
        """Whether one more stone, on this side of the new one, would make a five with it."""
        return any_of(
            self._stones(first, 5, gap) & self.empty[gap] & self._alone(first, first + 4)
            for first in range(-4, 1)
            for gap in range(first, first + 5)
            if gap * side > 0
        )

    def four(self) -> Any:
        return self._four(-1) | self._four(1)

    def straight_four(self) -> Any:
        return any_of(self._straight(first) for first in range(-3, 1))

    def two_fours(self) -> Any:
        """A straight four can be completed on both sides, and yet is one four."""
        return self._four(-1) & self._four(1) & ~self.straight_four()

    def three_by(self, gap: int) -> Any:
        """Whether one more stone, at this offset, would make a straight four with the new one."""
        firsts = (first for first in range(-3, 1) if first <= gap < first + 4)
        return self.empty[gap] & any_of(self._straight(first, gap) for first in firsts)

    def three(self) -> Any:
        return any_of(self.three_by(gap) for gap in (-3, -2, -1, 1, 2, 3))


def full(size: int) -> np.ndarray:
    return np.full(size, (2**size - 1) << REACH, np.uint32)


def stone(size: int, point: Array) -> Array:
    """The board that holds one point; empty if that is off the board."""
    bit = np.uint32(1) << (point % size + REACH).astype(jnp.uint32)
    return jnp.where(np.arange(size) == point // size, bit, 0)


def unpack(board: Array) -> Array:
    """bool[size, size]."""
    return (board[:, None] >> np.arange(REACH, REACH + len(board), dtype=np.uint32) & 1).astype(bool)


def pack(cells: Array) -> Array:
    return (cells.astype(jnp.uint32) << np.arange(REACH, REACH + len(cells), dtype=np.uint32)).sum(1)


def lines_through(own: Array, empty: Array, exact: bool = True) -> list[Line]:
    """The four lines through every point at once."""

    def cells(board: Array, rows: int, columns: int) -> Cells:
        padded = jnp.pad(board, REACH)
        moved = {k: padded[REACH + k * rows :][: len(board)] for k in OFFSETS}
        return {k: x >> k * columns if k * columns >= 0 else x << -k * columns for k, x in moved.items()}

    return [Line(cells(own, *step), cells(empty, *step), 0xFFFFFFFF * exact) for step in DIRECTIONS]


def on_any(lines: list[Line], pattern: Callable[[Line], Array]) -> Array:
    return any_of(map(pattern, lines))


def on_two(lines: list[Line], pattern: Callable[[Line], Array]) -> Array:
    a, b, c, d = map(pattern, lines)
    return (a | b) & (c | d) | a & b | c & d
