"""Whole batches of uniformly random games, in one loop over bitboards."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.boards.squares import Squares
from envs.compiler.platforms import by_platform
from envs.hashing import scramble
from envs.othello import bits

_GOLDEN = np.uint32(0x9E3779B9)
_MOST_TURNS = 62
"""Both sides' turns together fill a square or end the game, and a move needs two discs on the board."""


def draw(seed: Array, number: Array) -> Array:
    """The `number`-th uint32 of a seed's stream. JAX's own generator would cost more than a move."""
    return scramble(seed + number.astype(jnp.uint32) * _GOLDEN)


def final_margins(
    own: Squares, other: Squares, seeds: Array, wanted: ArrayLike = True, *, fixed: bool = False
) -> Array:
    """int[B]: the mover's margin at the end of one random game from each position.

    `seeds` is uint32[B]. Unless `wanted`, nothing is played and the result means nothing.
    A `fixed` loop runs for as long as any game can last, so that the host need not ask whether it is done.
    """

    def ply(own: Squares, other: Squares, number: Array) -> tuple[Squares, Squares, Array]:
        legal = jax.lax.optimization_barrier(bits.legal_moves(own, other))
        choice = (draw(seeds, number) >> 8) * legal.size().astype(jnp.uint32) >> 24
        return *jax.lax.optimization_barrier(bits.play(own, other, bits.nth(legal, choice))), legal.any()

    def both_move(carry: tuple[Squares, Squares, Array, Array]) -> tuple[Squares, Squares, Array, Array]:
        """A finished game only passes, so it needs no mask."""
        own, other, number, _ = carry
        own, other, moved = ply(own, other, number)
        own, other, replied = ply(own, other, number + 1)
        return own, other, number + 2, ((moved | replied) & (~(own | other)).any()).any()

    start = (own, other, jnp.uint32(1), jnp.asarray(wanted))
    if fixed:
        return bits.margin(*jax.lax.fori_loop(0, _MOST_TURNS, lambda _, carry: both_move(carry), start)[:2])
    return bits.margin(*jax.lax.while_loop(lambda carry: carry[3], both_move, start)[:2])


@functools.partial(jax.jit, static_argnames="games")
def playouts(own: Squares, other: Squares, seed: Array, games: int) -> Array:
    """int[N, games]: the mover's margins in `games` random games from each of N positions."""
    own, other = jax.tree.map(lambda word: jnp.repeat(word, games), (own, other))
    seeds = draw(scramble(jnp.uint32(seed)), jnp.arange(len(own.top)))
    fixed = functools.partial(final_margins, fixed=True)
    return by_platform(own, other, seeds, cpu=final_margins, accelerator=fixed).reshape(-1, games)
