"""Making an `mctx.Tree`, and adding a node to it. B is the batch."""

from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array
from mctx import Tree

from agents.search.nodes import write

ILLEGAL = float(np.finfo(np.float32).min)
"""The logit of an illegal action. It is finite, so that a softmax never gives NaN."""


def plant(root: mctx.RootFnOutput, size: int, extra_data: Any = None) -> Tree:
    """A tree with room for `size` nodes, of which only the root is there."""
    batch, actions = root.prior_logits.shape
    nodes, edges = (batch, size), (batch, size, actions)

    def spread(x: Array) -> Array:
        return jnp.broadcast_to(x[:, None], nodes + x.shape[1:])

    return Tree(
        node_visits=jnp.zeros(nodes, jnp.int32).at[:, Tree.ROOT_INDEX].set(1),
        raw_values=spread(root.value),
        node_values=spread(root.value),
        parents=jnp.full(nodes, Tree.NO_PARENT, jnp.int32),
        action_from_parent=jnp.full(nodes, Tree.NO_PARENT, jnp.int32),
        children_index=jnp.full(edges, Tree.UNVISITED, jnp.int32),
        children_prior_logits=jnp.zeros(edges, root.prior_logits.dtype)
        .at[:, Tree.ROOT_INDEX]
        .set(root.prior_logits),
        children_visits=jnp.zeros(edges, jnp.int32),
        children_rewards=jnp.zeros(edges, jnp.float32),
        children_discounts=jnp.zeros(edges, jnp.float32),
        children_values=jnp.zeros(edges, jnp.float32),
        embeddings=jax.tree.map(spread, root.embedding),
        root_invalid_actions=root.prior_logits == ILLEGAL,
        extra_data=extra_data,
    )


def overlaid(tree: Tree, first: Tree) -> Tree:
    """The tree with its first nodes taken from a smaller one."""
    per_game = {"root_invalid_actions": tree.root_invalid_actions, "extra_data": tree.extra_data}
    whole, part = (one.replace(**dict.fromkeys(per_game)) for one in (tree, first))
    return jax.tree.map(lambda x, y: x.at[:, : y.shape[1]].set(y), whole, part).replace(**per_game)


def with_node(
    tree: Tree, node: Array, edge: tuple[Array, Array], step: mctx.RecurrentFnOutput, states: Any, new: Array
) -> Tree:
    """Fills the same unused `node` in every game, and hangs it from its `edge` [B] where it is `new` [B]."""
    parent, action = edge
    edge = (jnp.where(new, parent, tree.num_simulations + 1), action)

    def put(nodes: Array, values: Array) -> Array:
        return jax.lax.dynamic_update_index_in_dim(nodes, values.astype(nodes.dtype), node, axis=1)

    return tree.replace(
        node_visits=put(tree.node_visits, new),
        raw_values=put(tree.raw_values, step.value),
        node_values=put(tree.node_values, step.value),
        parents=put(tree.parents, jnp.where(new, parent, Tree.NO_PARENT)),
        action_from_parent=put(tree.action_from_parent, jnp.where(new, action, Tree.NO_PARENT)),
        children_prior_logits=put(tree.children_prior_logits, step.prior_logits),
        embeddings=jax.tree.map(put, tree.embeddings, states),
        children_index=write(tree.children_index, node, *edge),
        children_rewards=write(tree.children_rewards, step.reward, *edge),
        children_discounts=write(tree.children_discounts, step.discount, *edge),
    )
