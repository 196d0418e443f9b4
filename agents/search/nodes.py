"""Reading and writing a batched tree's nodes and edges.

With `game=None` an index is [B] and each game has its own. With a game's number it is a scalar, and so
slices take the place of gathers and scatters, as a CPU kernel needs.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from mctx import Tree

from envs.compiler.platforms import by_platform

_IN_RANGE: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


def read(arrays: Any, *index: Array | int, game: Array | None = None) -> Any:
    """`x[game]`, `x[game, node]` or `x[game, node, action]`, for each array of a pytree."""

    def of_one(x: Array) -> Array:
        rest = x.shape[1 + len(index) :]
        corner, sizes = _corner(game, *index, *[0] * len(rest)), (1,) * (1 + len(index)) + rest
        return jax.lax.dynamic_slice(x, corner, sizes, allow_negative_indices=False).reshape(rest)

    def by_flat_index(x: Array) -> Array:
        """Faster on a CPU than two or three indices are. A TPU would have to copy the array to flatten it."""
        flat = jnp.arange(len(x))
        for place, size in zip(index, x.shape[1:], strict=False):
            flat = flat * size + place
        rows = x.reshape(math.prod(x.shape[: 1 + len(index)]), *x.shape[1 + len(index) :])
        return rows.at[jax.lax.optimization_barrier(flat)].get(**_IN_RANGE)

    if game is not None:
        return jax.tree.map(of_one, arrays)
    if all(isinstance(place, int) for place in index):
        return jax.tree.map(lambda x: x[:, *index], arrays)
    return by_platform(
        cpu=lambda: jax.tree.map(by_flat_index, arrays), accelerator=lambda: gather(arrays, *index)
    )


def gather(arrays: Any, *index: Array | int) -> Any:
    """Each game's `x[game, *index]`, for each array of a pytree. An index is [B] or [B, n], and in range."""
    return jax.tree.map(lambda x: x.at[_games(x, index), *index].get(**_IN_RANGE), arrays)


def _games(x: Array, index: tuple[Array | int, ...]) -> Array:
    return jnp.arange(len(x)).reshape(-1, *[1] * (max(map(jnp.ndim, index)) - 1))


def write(x: Array, value: Array, *index: Array, game: Array | None = None) -> Array:
    """`x` with `x[game, *index]` set. Of a whole batch, a node that is past the last is left out.

    Indices of [B, n] set n entries in each game, which must all differ.
    """
    value = jnp.asarray(value, x.dtype)
    if game is None:
        return x.at[_games(x, index), *index].set(value, mode="drop", unique_indices=True) if index else value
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
    """Applies `function` to each game's `node` [B], cut out as an unbatched tree in which it is node 0."""
    nodes, per_game = _parts(tree)
    apply = functools.partial(_apply, function)
    return (jax.vmap(apply) if game is None else apply)(
        read(nodes, node, game=game), read(per_game, game=game)
    )


def at_nodes(function: Callable[[Tree], Any], tree: Tree, several: Array) -> Any:
    """The same for several nodes [B, n] of each game."""
    nodes, per_game = _parts(tree)
    apply = jax.vmap(functools.partial(_apply, function), (0, None))
    return jax.vmap(apply)(gather(nodes, several), per_game)


def _parts(tree: Tree) -> tuple[Tree, dict[str, Any]]:
    per_game = {"root_invalid_actions": tree.root_invalid_actions, "extra_data": tree.extra_data}
    return tree.replace(embeddings=None, root_invalid_actions=None, extra_data=None), per_game


def _apply(function: Callable[[Tree], Any], node: Tree, per_game: dict[str, Any]) -> Any:
    return function(jax.tree.map(lambda x: x[None], node).replace(**per_game))
