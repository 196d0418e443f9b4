"""The hand-made evaluation that minimax and the hybrid search share."""

import jax.numpy as jnp
from jax import Array

from envs.boards.squares import Squares, constant

_CORNERS = constant(0x8100000000000081)
_X_SQUARES = constant(0x0042000000004200)
_C_SQUARES = constant(0x4281000000008142)
_NOT_LEFT, _NOT_RIGHT = constant(0xFEFEFEFEFEFEFEFE), constant(0x7F7F7F7F7F7F7F7F)


def _around(squares: Squares) -> Squares:
    """The squares themselves, and their eight neighbours."""
    row = squares | squares.shifted(1) & _NOT_LEFT | squares.shifted(-1) & _NOT_RIGHT
    return row | row.shifted(8) | row.shifted(-8)


def _lead(first: Squares, second: Squares) -> Array:
    return (first.size() - second.size()) / jnp.maximum(first.size() + second.size(), 1)


def heuristic(own: Squares, other: Squares, legal: Squares, replies: Squares, player: Array) -> Array:
    """A position's worth to the mover, in [-1, 1]. `replies` are the moves that the opponent would have."""
    empty = ~(own | other)
    risky, frontier = _around(empty & _CORNERS), _around(empty)

    def fewer_on(squares: Squares) -> Array:
        return _lead(other & squares, own & squares)

    # 0 until a pass changes who is due to move last; then 1 for that player, and -1 for the other.
    parity = empty.size() % 2 - player
    return (
        0.54 * ((own & _CORNERS).size() - (other & _CORNERS).size()) / 4
        + 0.15 * fewer_on(risky & _X_SQUARES)
        + 0.10 * fewer_on(risky & _C_SQUARES)
        + 0.10 * parity
        + 0.05 * _lead(legal, replies)
        + 0.05 * fewer_on(frontier)
        + 0.01 * fewer_on(~empty)
    )
