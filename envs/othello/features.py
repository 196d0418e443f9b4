"""What a small convolutional network cannot see for itself: long lines, and counts over the board."""

import jax
import jax.numpy as jnp
from jax import Array

from envs.boards.squares import Squares, constant
from envs.othello import bits

_ALL = constant(2**64 - 1)
_COLUMNS = {1: 0xFEFEFEFEFEFEFEFE, 0: 2**64 - 1, 7: 0x7F7F7F7F7F7F7F7F}
"""Where a step can end, by the columns that it moves, modulo 8."""
_LINES = (1, 7, 8, 9)


def _next_to(squares: Squares, step: int) -> Squares:
    return squares.shifted(step) & constant(_COLUMNS[step % 8])


def _on_full_line(empty: Squares, step: int) -> Squares:
    for _ in range(7):
        empty |= _next_to(empty, step) | _next_to(empty, -step)
    return ~empty


def stable(discs: Squares, empty: Squares, rounds: int = 7) -> Squares:
    """Discs that can never turn: each line through one is full, or has the rim or such a disc next to it.

    A round finds those one step further from a corner or a full line.
    """
    anchored = [
        _on_full_line(empty, step) | ~(_next_to(_ALL, step) & _next_to(_ALL, -step)) for step in _LINES
    ]

    def grow(_: Array, found: Squares) -> Squares:
        held = discs
        for step, anchor in zip(_LINES, anchored, strict=True):
            held &= anchor | _next_to(found, step) | _next_to(found, -step)
        return held

    return jax.lax.fori_loop(0, rounds, grow, discs ^ discs)


def planes(views: Array) -> Array:
    """float[B, 8, 8, 6] for observations.

    The opponent's legal moves; each side's stable discs; each side's count of moves; and whether the empty
    squares of the quadrant are odd in number.
    """
    places = jnp.arange(32, dtype=jnp.uint32)

    def packed(plane: int) -> Squares:
        return Squares(*(views[..., plane].reshape(-1, 2, 32).astype(jnp.uint32) << places).sum(-1).T)

    def spread(squares: Squares) -> Array:
        return (jnp.stack(squares, 1)[..., None] >> places & 1).reshape(-1, 8, 8)

    own, other, legal, empty = map(packed, range(4))
    replies = jax.lax.optimization_barrier(bits.legal_moves(other, own))
    boards = map(spread, (replies, stable(own, empty), stable(other, empty)))
    counts = (moves.size()[:, None, None] / 10 for moves in (legal, replies))
    odd = (views[..., 3].reshape(-1, 2, 4, 2, 4).sum((2, 4)) % 2).repeat(4, 1).repeat(4, 2)
    return jnp.stack(jnp.broadcast_arrays(*boards, *counts, odd), -1, dtype=jnp.float32)
