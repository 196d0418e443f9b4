"""An 8x8 bitboard as a pair of uint32 words, for one position or arrays of them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array


class Squares(NamedTuple):
    """A set of squares. Square p = row * 8 + column is bit p % 32 of `top` (rows 1 to 4) or `bottom`."""

    top: Array
    bottom: Array

    def __and__(self, other: "Squares") -> "Squares":
        return Squares(self.top & other.top, self.bottom & other.bottom)

    def __or__(self, other: "Squares") -> "Squares":
        return Squares(self.top | other.top, self.bottom | other.bottom)

    def __xor__(self, other: "Squares") -> "Squares":
        return Squares(self.top ^ other.top, self.bottom ^ other.bottom)

    def __invert__(self) -> "Squares":
        return Squares(~self.top, ~self.bottom)

    def shifted(self, by: int) -> "Squares":
        """Each square p becomes p + by. The caller masks what wraps round a side."""
        top, bottom = self
        if abs(by) <= 2:  # Along a row, only a square that wraps could change words.
            return Squares(top << by, bottom << by) if by > 0 else Squares(top >> -by, bottom >> -by)
        if by > 0:
            return Squares(top << by, bottom << by | top >> (32 - by))
        return Squares(top >> -by | bottom << (32 + by), bottom >> -by)

    def only_if(self, condition: Array) -> "Squares":
        return Squares(jnp.where(condition, self.top, 0), jnp.where(condition, self.bottom, 0))

    def any(self) -> Array:
        return (self.top | self.bottom) != 0

    def size(self) -> Array:
        return (jax.lax.population_count(self.top) + jax.lax.population_count(self.bottom)).astype(jnp.int32)


def constant(bits: int) -> Squares:
    return Squares._make(np.array([bits & 0xFFFFFFFF, bits >> 32], np.uint32))
