"""Subtree reuse, as in SAI: the next search starts from the tree below the move that was played.

A kept tree has a node for each visit that a root may have, and one more, so nothing is ever cut off.
Its nodes come first, each after its parent.
"""

import functools
import operator

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from mctx import Tree

from agents.search.nodes import gather
from agents.search.trees import plant
from envs import Env, State
from envs.base import choose


def nothing(env: Env, states: State, most_visits: int) -> Tree:
    """What games that have just begun have kept: a root without a visit."""
    logits = jnp.zeros((len(jax.tree.leaves(states)[0]), env.num_actions))
    tree = plant(
        mctx.RootFnOutput(prior_logits=logits, value=logits[:, 0], embedding=states), most_visits + 1
    )
    return tree.replace(node_visits=jnp.zeros_like(tree.node_visits))


def subtree(tree: Tree, action: Array, most_visits: int) -> Tree:
    """The tree below each game's move [B]. If that move was never tried, its root has no visit."""
    child = gather(tree.children_index, jnp.zeros_like(action), action)[:, None]
    nodes = jnp.arange(tree.num_simulations + 1)
    top = jnp.where(nodes == child, child, tree.parents.clip(0))
    for _ in range(len(nodes).bit_length()):  # Each jump goes twice as far up, and stops at the child.
        top = gather(top, top)
    below = top == child
    order = jnp.argsort(~below, stable=True)[:, : most_visits + 1]
    places, live = jnp.cumsum(below, 1, jnp.int32) - 1, gather(below, order)
    moved = gather(tree.replace(root_invalid_actions=None, extra_data=None), order)
    linked = live & (order != child)

    def renumbered(links: Array, wanted: Array) -> Array:
        return jnp.where(wanted & (links >= 0), gather(places, links.clip(0)), Tree.UNVISITED)

    return moved.replace(
        node_visits=moved.node_visits * live,
        parents=renumbered(moved.parents, linked),
        action_from_parent=jnp.where(linked, moved.action_from_parent, Tree.NO_PARENT),
        children_index=renumbered(moved.children_index, live[..., None]),
        children_visits=moved.children_visits * live[..., None],
        children_discounts=moved.children_discounts * live[..., None],
        root_invalid_actions=tree.root_invalid_actions,
    )


def rerooted(kept: Tree, root: mctx.RootFnOutput) -> Tree:
    """The kept tree with this root's logits. A game whose tree is of another position starts afresh."""
    fresh = plant(root, kept.num_simulations + 1)
    alike = jax.tree.map(
        lambda old, new: (old[:, Tree.ROOT_INDEX] == new).reshape(len(new), -1).all(1),
        kept.embeddings,
        root.embedding,
    )
    usable = functools.reduce(operator.and_, jax.tree.leaves(alike), kept.node_visits[:, Tree.ROOT_INDEX] > 0)
    kept = kept.replace(
        children_prior_logits=kept.children_prior_logits.at[:, Tree.ROOT_INDEX].set(root.prior_logits),
        root_invalid_actions=fresh.root_invalid_actions,
    )
    return jax.vmap(choose)(usable, kept, fresh)
