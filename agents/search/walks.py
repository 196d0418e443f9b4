"""A simulation's two walks: down to a leaf, and back up with its value.

They touch only the nodes on the path, so their cost grows with its depth and not with the tree. A CPU
walks one game after another, so that none waits for the deepest, wherever `by_game` can, and otherwise the
whole batch a level at a time. The same code serves both: see `game` in agents.search.nodes. An accelerator
walks only for a backup that agents.search.paths cannot serve.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search.nodes import at_node, read, write
from envs.compiler.kernels import by_game

Edges = tuple[Array, Array]
"""Nodes, and an action from each."""


Onward = Callable[[Tree, Callable[[Array], Array]], Array]
"""Whether a descent goes on below some edges, given the function that picks them from an array of edges."""


def by_discount(tree: Tree, pick: Callable[[Array], Array]) -> Array:
    """Not below the end of a game, nor a new edge, whose discount is still 0."""
    return pick(tree.children_discounts) != 0


def by_child(tree: Tree, pick: Callable[[Array], Array]) -> Array:
    return pick(tree.children_index) > Tree.ROOT_INDEX


def descend(
    select: Callable[..., Array], tree: Tree, first: Array, onward: Onward = by_discount, whole: bool = False
) -> Edges:
    """After its `first` move, each game's first edge that does not lead `onward`.

    `select` gets a node that is cut out of its tree, or else a game's `whole` tree and the node's index.
    """

    def walk(game: Array | None, edges: Edges) -> Edges:
        def leads_on(node: Array, action: Array) -> Array:
            return onward(tree, lambda edges: read(edges, node, action, game=game))

        def deeper(carry: tuple[Array, ...]) -> tuple[Array, ...]:
            node, action, going = carry
            node = jnp.where(going, read(tree.children_index, node, action, game=game), node)
            choice = jax.vmap(select)(tree, node) if whole else at_node(select, tree, node, game)
            action = jnp.where(going, choice, action)
            return node, action, leads_on(node, action)

        start = read(edges, game=game)
        node, action, _ = jax.lax.while_loop(lambda carry: carry[2].any(), deeper, (*start, leads_on(*start)))
        return write(edges[0], node, game=game), write(edges[1], action, game=game)

    edges = jnp.full_like(first, Tree.ROOT_INDEX), first
    return walk(None, edges) if whole else by_game(walk, len(first), edges)


class _Means(NamedTuple):
    """What a backup changes: a tree's arrays, or their entries for a node and the edge that left it."""

    node_values: Array
    node_visits: Array
    children_values: Array
    children_visits: Array


class _Climb(NamedTuple):
    """What the backup is about to write."""

    going: Array
    node: Array
    action: Array
    value: Array  # the leaf's, for the node's mover
    new: _Means


def back_up_mean(tree: Tree, leaf: Array, active: Array) -> Tree:
    """Adds the value of each game's `leaf` [B] to the running means above it, if it is `active` [B]."""
    leaves = jnp.where(active, leaf, Tree.ROOT_INDEX)

    def walk(game: Array | None, means: _Means) -> _Means:
        def step_up(means: _Means, node: Array, value: Array, mean: Array) -> _Climb:
            parent, action = read((tree.parents, tree.action_from_parent), node, game=game)
            parent, action = jnp.maximum(parent, 0), jnp.maximum(action, 0)
            reward, discount, tries = read(
                (tree.children_rewards, tree.children_discounts, means.children_visits),
                parent,
                action,
                game=game,
            )
            visits, old_mean = read((means.node_visits, means.node_values), parent, game=game)
            value = reward + discount * value
            new = _Means((old_mean * visits + value) / (visits + 1), visits + 1, mean, tries + 1)
            return _Climb(node > Tree.ROOT_INDEX, parent, action, value, new)

        def climb(carry: tuple[_Means, _Climb]) -> tuple[_Means, _Climb]:
            """Writes first and reads afterwards, which lets XLA update the tree in place."""
            means, (going, node, action, value, new) = carry
            at = jnp.where(going, node, tree.num_simulations + 1)
            means = _Means(
                write(means.node_values, new.node_values, at, game=game),
                write(means.node_visits, new.node_visits, at, game=game),
                write(means.children_values, new.children_values, at, action, game=game),
                write(means.children_visits, new.children_visits, at, action, game=game),
            )
            return means, step_up(means, node, value, new.node_values)

        leaf = read(leaves, game=game)
        start = step_up(means, leaf, *read((tree.raw_values, means.node_values), leaf, game=game))
        return jax.lax.while_loop(lambda carry: carry[1].going.any(), climb, (means, start))[0]

    means = _Means(*(getattr(tree, name) for name in _Means._fields))
    return tree.replace(**by_game(walk, len(leaf), means)._asdict())
