"""Reading and writing a batched tree's nodes and edges.

With `game=None` an index is [B] and each game has its own. With a game's number it is a scalar, and so
slices take the place of gathers and scatters, as a CPU kernel needs.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from mctx import Tree


def read(arrays: Any, *index: Array | int, game: Array | None = None) -> Any:
    """`x[game]`, `x[game, node]` or `x[game, node, action]`, for each array of a pytree."""

    def of_one(x: Array) -> Array:
        rest = x.shape[1 + len(index) :]
        corner, sizes = _corner(game, *index, *[0] * len(rest)), (1,) * (1 + len(index)) + rest
        return jax.lax.dynamic_slice(x, corner, sizes, allow_negative_indices=False).reshape(rest)

    def of_all(x: Array) -> Array:
        """One flat index that is known to be in range makes a faster gather than two or three do."""
        if all(isinstance(place, int) for place in index):
            return x[:, *index]
        flat = jnp.arange(len(x))
        for place, size in zip(index, x.shape[1:], strict=False):
            flat = flat * size + place
        rows = x.reshape(-1, *x.shape[1 + len(index) :])
        return rows.at[jax.lax.optimization_barrier(flat)].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )

    return jax.tree.map(of_all if game is None else of_one, arrays)


def write(x: Array, value: Array, *index: Array, game: Array | None = None) -> Array:
    """`x` with `x[game, *index]` set. Of a whole batch, a game whose node is past the last is left alone."""
    value = jnp.asarray(value, x.dtype)
    if game is None:
        return x.at[jnp.arange(len(x)), *index].set(value, mode="drop") if index else value
    return jax.lax.dynamic_update_slice(
        x, value.reshape((1,) * x.ndim), _corner(game, *index), allow_negative_indices=False
    )


def _corner(*places: Any) -> list[Any]:
    """A slice's indices must have one type, in 64-bit mode too."""
    return [np.int32(place) if isinstance(place, int) else place.astype(jnp.int32) for place in places]


def at_node(
    function: Callable[[Tree], Any],
    tree: Tree,
    node: Array | int = Tree.ROOT_INDEX,
    game: Array | None = None,
) -> Any:
    """Applies `function` to each game's node, cut out as an unbatched tree in which it is node 0."""
    per_game = {"root_invalid_actions": tree.root_invalid_actions, "extra_data": tree.extra_data}
    nodes = tree.replace(embeddings=None, root_invalid_actions=None, extra_data=None)

    def apply(nodes: Tree, per_game: dict[str, Any]) -> Any:
        return function(jax.tree.map(lambda x: x[None], nodes).replace(**per_game))

    return (jax.vmap(apply) if game is None else apply)(
        read(nodes, node, game=game), read(per_game, game=game)
    )
