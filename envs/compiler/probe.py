"""A script that tries each trick of `kernels`. It exits with status 0 only if all give the right result."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.compiler.kernels import WIDE_VECTORS, by_game, in_turn_on_cpu, stored


def _halvings(number: Array) -> Array:
    return jax.lax.while_loop(lambda c: c[0] > 1, lambda c: (c[0] // 2, c[1] + 1), (number, 0 * number))[1]


def _tricks(table: Array) -> tuple[Array, Array]:
    def best(game: Array | None, found: Array) -> Array:
        if game is None:
            return table.argmax(1)
        row = jax.lax.dynamic_index_in_dim(table, game)
        return jax.lax.dynamic_update_slice(found, row.argmax(1), (game,))

    places = by_game(best, len(table), jnp.zeros(len(table), int))
    return stored(places + 1), jax.vmap(in_turn_on_cpu(_halvings))(table[:, 0])


if __name__ == "__main__":
    numbers = np.random.default_rng(0).integers(1, 1000, (8, 50))
    expected = numbers.argmax(1) + 1, np.log2(numbers[:, 0]).astype(int)
    sys.exit(not np.array_equal(jax.jit(_tricks, compiler_options=WIDE_VECTORS)(numbers), expected))
