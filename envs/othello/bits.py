"""Othello's rules on pairs of uint32 words. Every function takes one position or arrays of them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.boards.squares import Squares, constant

MOST_MOVES = 34
"""No position has more legal moves (Takizawa, 2023). The tree search and minimax rely on it."""

DIRECTIONS = (1, -1, 7, -7, 8, -8, 9, -9)

_INNER_COLUMNS = constant(0x7E7E7E7E7E7E7E7E)


def square(action: Array) -> Squares:
    """The set that holds one square; empty for the pass, or any other number."""
    bit = np.uint32(1) << (action & 31).astype(jnp.uint32)
    return Squares(jnp.where(action >> 5 == 0, bit, 0), jnp.where(action >> 5 == 1, bit, 0))


def action_of(move: Squares) -> Array:
    """The inverse: 64, the pass, for the empty set."""
    # Subtracting 1 from a lone bit sets exactly the bits below it, and from 0 sets all 32.
    return Squares(move.top - 1, jnp.where(move.top == 0, move.bottom - 1, 0)).size()


def nth(squares: Squares, n: Array) -> Squares:
    """The set's n-th square, counting from 0; empty if it has too few."""
    n, above = n.astype(jnp.uint32), jax.lax.population_count(squares.top)
    lower = n >= above
    word, n = jnp.where(lower, squares.bottom, squares.top), jnp.where(lower, n - above, n)
    place = jnp.zeros_like(n)
    for width in (16, 8, 4, 2, 1):  # Invariant: the square is the n-th of those from `place` on.
        passed = jax.lax.population_count(word >> place & np.uint32(2**width - 1))
        place, n = jnp.where(n >= passed, place + width, place), jnp.where(n >= passed, n - passed, n)
    bit = jnp.where(n == 0, word & np.uint32(1) << place, 0)
    return Squares(jnp.where(lower, 0, bit), jnp.where(lower, bit, 0))


def _run(start: Squares, other: Squares, step: int) -> Squares:
    """The unbroken lines of up to six of `other` that lead away from `start`."""
    # A disc on a side column can be turned only along that column, so leaving it out stops all wrapping.
    through = other if abs(step) == 8 else other & _INNER_COLUMNS
    run = through & start.shifted(step)
    run |= through & run.shifted(step)
    pairs = through & through.shifted(step)
    run |= pairs & run.shifted(2 * step)
    return run | pairs & run.shifted(2 * step)


def legal_moves(own: Squares, other: Squares) -> Squares:
    ends = constant(0)
    for step in DIRECTIONS:
        ends |= _run(own, other, step).shifted(step)
    return ends & ~(own | other)


def flips(own: Squares, other: Squares, move: Squares) -> Squares:
    turned = constant(0)
    for step in DIRECTIONS:
        run = _run(move, other, step)
        turned |= run.only_if((run.shifted(step) & own).any())
    return turned


def play(own: Squares, other: Squares, move: Squares) -> tuple[Squares, Squares]:
    """The next mover's discs and their opponent's. The empty move is a pass."""
    # Without the barriers XLA computes the move and its flips again for each word that uses them.
    move = jax.lax.optimization_barrier(move)
    turned = jax.lax.optimization_barrier(flips(own, other, move))
    return other ^ turned, own | turned | move


def margin(own: Squares, other: Squares) -> Array:
    """The lead in discs of a finished game, with its empty squares going to the winner."""
    lead = own.size() - other.size()
    return lead + jnp.sign(lead) * (~(own | other)).size()
