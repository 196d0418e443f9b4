"""`mctx.search` on our loop's parts, for any model: with rewards, discounts and a greatest depth.

Our own loop knows that a game's rewards come at its end, and grows nothing below that. Here a descent stops
only at a new edge or at `max_depth`, where the node is evaluated again. While the search runs, an edge to
such a node holds -2 - its index, so that one read tells whether a descent goes on.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import chex
import jax
import jax.numpy as jnp
import mctx
from jax import Array
from mctx import Tree

from agents.search import paths, walks
from agents.search.loop import SCOPE
from agents.search.nodes import at_node, read, write
from agents.search.paths import Paths
from agents.search.trees import plant, with_node
from agents.search.walks import Edges
from envs.compiler.platforms import by_platform

Select = Callable[[Tree, Array | int], Array]
"""An unbatched tree and one of its nodes, to an action."""

_LONGEST_PATH = 128
"""Beyond this, choosing again at every level that a path could have is as much work as a tree's copy."""


class _Search(NamedTuple):
    key: Array
    tree: Tree
    depths: Array  # int32[B, N]
    paths: Paths | None


def search(
    recurrent_fn: Callable[[Array, Array, Any], tuple[mctx.RecurrentFnOutput, Any]],
    key: Array,
    root: mctx.RootFnOutput,
    selections: tuple[Select, Select],
    *,
    local: bool,
    simulations: int,
    max_depth: int | Array | None,
    invalid_actions: Array | None,
    extra_data: Any,
    loop_fn: Callable[..., Any],
) -> Tree:
    """The tree of `mctx.search`, whose keys `recurrent_fn(key, actions, embeddings)` gets too.

    `selections` are the root's and every other node's. If they are `local`, they read no node but the one
    that they are given, and so get it cut out of the tree.
    """
    is_known = max_depth is not None and not isinstance(max_depth, jax.core.Tracer)
    deepest = max(min(int(cast(int, max_depth)), simulations) if is_known else simulations, 1)
    limit = None if is_known and deepest >= simulations else max_depth  # No descent could reach it twice.

    def as_mctxs(tree: Tree) -> Tree:
        return tree if limit is None else tree.replace(children_index=_decoded(tree.children_index))

    select_root, select_inside = selections
    tree = _planted(root, simulations, invalid_actions, extra_data)

    def inside(tree: Tree, node: Array | int = Tree.ROOT_INDEX) -> Array:
        return select_inside(tree if local else as_mctxs(tree), node)

    def simulate(number: Array, search: _Search) -> _Search:
        key, tree, depths, kept = search
        key, _, model_key = jax.random.split(key, 3)
        if local:
            first = at_node(lambda node: select_root(node, Tree.ROOT_INDEX), tree)
        else:
            first = jax.vmap(select_root, (0, None))(as_mctxs(tree), Tree.ROOT_INDEX)
        walk = functools.partial(walks.descend, inside, tree, first, walks.by_child, whole=not local)
        edge = _descend(walk, kept, tree, first)
        model, node = functools.partial(recurrent_fn, model_key), jnp.asarray(number + 1, jnp.int32)
        tree, depths, leaf = _expand(model, tree, depths, node, edge, limit)
        everywhere = jnp.ones_like(leaf, bool)

        def walking() -> tuple[Tree, Paths | None]:
            return walks.back_up_mean(tree, leaf, everywhere), kept

        def along() -> tuple[Tree, Paths | None]:
            assert kept
            extended, path = paths.extend(kept, tree, node, edge, ~everywhere, leaf, everywhere)
            after = paths.back_up_returns(tree, path)
            return after, paths.follow(inside, extended, after, path, walks.by_child)

        tree, kept = by_platform(cpu=walking, accelerator=along) if kept else walking()
        return _Search(key, tree, depths, kept)

    kept = paths.start(tree, deepest) if local and deepest <= _LONGEST_PATH else None
    with jax.named_scope(SCOPE):
        tree = loop_fn(0, simulations, simulate, _Search(key, tree, jnp.zeros_like(tree.parents), kept)).tree
    return as_mctxs(tree)


def _descend(walk: Callable[[], Edges], kept: Paths | None, tree: Tree, first: Array) -> Edges:
    if kept is None:
        return walk()
    return by_platform(cpu=walk, accelerator=lambda: paths.descend(kept, tree, first, walks.by_child))


def _planted(root: mctx.RootFnOutput, simulations: int, invalid_actions: Array | None, extra: Any) -> Tree:
    chex.assert_rank(root.prior_logits, 2)
    chex.assert_shape(root.value, root.prior_logits.shape[:1])
    tree = plant(root.replace(value=root.value.astype(jnp.float32)), simulations + 1, extra)
    none = jnp.zeros_like(root.prior_logits)

    def root_alone(nodes: Array) -> Array:
        """A `qtransform` may read the unused nodes, which hold zeros in mctx."""
        return jnp.zeros_like(nodes).at[:, Tree.ROOT_INDEX].set(nodes[:, Tree.ROOT_INDEX])

    return tree.replace(
        raw_values=root_alone(tree.raw_values),
        node_values=root_alone(tree.node_values),
        embeddings=jax.tree.map(root_alone, tree.embeddings),
        root_invalid_actions=none if invalid_actions is None else invalid_actions,
    )


def _decoded(children: Array) -> Array:
    return jnp.maximum(children, -2 - children)


def _expand(
    model: Callable[[Array, Any], tuple[mctx.RecurrentFnOutput, Any]],
    tree: Tree,
    depths: Array,
    node: Array,
    edge: Edges,
    max_depth: int | Array | None,
) -> tuple[Tree, Array, Array]:
    """The tree with the node that each edge leads to, the nodes' depths, and that node."""
    parent, action = edge
    before, child = jax.lax.optimization_barrier(
        (read(tree.embeddings, parent), read(tree.children_index, *edge))
    )
    step, embedding = model(action, before)
    chex.assert_shape(step.prior_logits, (len(action), tree.num_actions))
    chex.assert_shape([step.reward, step.discount, step.value], action.shape)
    if max_depth is None:
        return with_node(tree, node, edge, step, embedding, parent >= 0), depths, jnp.full_like(parent, node)

    leaf = jnp.where(child == Tree.UNVISITED, node, _decoded(child))
    depth = read(depths, parent) + 1
    tree = tree.replace(
        node_visits=write(tree.node_visits, read(tree.node_visits, leaf) + 1, leaf),
        raw_values=write(tree.raw_values, step.value, leaf),
        node_values=write(tree.node_values, step.value, leaf),
        parents=write(tree.parents, parent, leaf),
        action_from_parent=write(tree.action_from_parent, action, leaf),
        children_prior_logits=write(tree.children_prior_logits, step.prior_logits, leaf),
        embeddings=jax.tree.map(lambda x, value: write(x, value, leaf), tree.embeddings, embedding),
        children_index=write(tree.children_index, jnp.where(depth < max_depth, leaf, -2 - leaf), *edge),
        children_rewards=write(tree.children_rewards, step.reward, *edge),
        children_discounts=write(tree.children_discounts, step.discount, *edge),
    )
    return tree, write(depths, depth, leaf), leaf
