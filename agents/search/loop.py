"""The simulation loop: descend, expand, back up, for a batch of games on one `mctx.Tree`.

Each phase steps the whole batch one level at a time and touches only the nodes on the path, so a
simulation's cost grows with its depth and not with the tree. B is the batch and A the actions.
A node's value is for its own mover. An edge's discount is 1 if that player moves again, -1 if the
other does, and 0 if the game ends there, in which case its reward is the result.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array
from mctx import Tree

from envs import Env, State

ILLEGAL = float(np.finfo(np.float32).min)
"""The logit of an illegal action. It is finite, so that a softmax never gives NaN."""

Evaluate = Callable[[Array, State], tuple[Array, Array]]
"""(keys [B], states [B]) to (logits [B, A], values [B] for the mover)."""


def mask(logits: Array, legal: Array) -> Array:
    return jnp.where(legal, logits, ILLEGAL)


def normalised(weights: Array, fallback: Array) -> Array:
    """Shares of the last axis, or the fallback where all weights are 0."""
    total = weights.sum(-1, keepdims=True)
    return jnp.where(total > 0, weights / jnp.where(total > 0, total, 1), fallback)


def first_best(scores: Array, axis: int = -1) -> Array:
    """`argmax`, in a form that vectorises."""
    last = scores.shape[axis] - 1
    places = jax.lax.broadcasted_iota(jnp.float32, scores.shape, axis % scores.ndim)
    return jnp.where(scores == scores.max(axis, keepdims=True), places, last).min(axis).astype(jnp.int32)


def fold_in(keys: Array, number: Array | int) -> Array:
    """A fresh key for each game."""
    return jax.vmap(jax.random.fold_in, (0, None))(keys, number)


def read(arrays: Any, node: Array | int, action: Array | None = None) -> Any:
    """`x[game, node]`, or `x[game, node, action]`, for each game and each array of a pytree.

    One flat index that is known to be in range makes a faster gather than two or three do.
    """

    def one(x: Array) -> Array:
        if isinstance(node, int) and action is None:
            return x[:, node]
        index = jnp.arange(len(x)) * x.shape[1] + node
        index, axes = (index, 2) if action is None else (index * x.shape[2] + action, 3)
        rows = x.reshape(-1, *x.shape[axes:])
        return rows.at[jax.lax.optimization_barrier(index)].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )

    return jax.tree.map(one, arrays)


class _Climb(NamedTuple):
    """What the backup is about to write at a node."""

    going: Array
    node: Array
    action: Array  # by which the simulation left it
    value: Array  # the leaf's, for the node's mover
    mean: Array
    below: Array  # the child's mean


def back_up_mean(tree: Tree, leaf: Array, active: Array) -> Tree:
    """Adds each active game's leaf value to the running mean of every node above it."""
    games = jnp.arange(len(leaf))

    def step_up(tree: Tree, node: Array, value: Array, mean: Array) -> _Climb:
        parent, action = read((tree.parents, tree.action_from_parent), node)
        parent, action = jnp.maximum(parent, 0), jnp.maximum(action, 0)
        reward, discount = read((tree.children_rewards, tree.children_discounts), parent, action)
        visits, old_mean = read((tree.node_visits, tree.node_values), parent)
        value = reward + discount * value
        return _Climb(
            node > Tree.ROOT_INDEX, parent, action, value, (old_mean * visits + value) / (visits + 1), mean
        )

    def climb(carry: tuple[Tree, _Climb]) -> tuple[Tree, _Climb]:
        """Writes first and reads afterwards, which lets XLA update the tree in place."""
        tree, (going, node, action, value, mean, below) = carry
        # A game that has reached its root points past the last node, where writes are dropped.
        at = (games, jnp.where(going, node, tree.num_simulations + 1))
        tree = tree.replace(
            node_values=tree.node_values.at[at].set(mean, mode="drop"),
            node_visits=tree.node_visits.at[at].add(1, mode="drop"),
            children_values=tree.children_values.at[*at, action].set(below, mode="drop"),
            children_visits=tree.children_visits.at[*at, action].add(1, mode="drop"),
        )
        return tree, step_up(tree, node, value, mean)

    leaf = jnp.where(active, leaf, Tree.ROOT_INDEX)
    start = step_up(tree, leaf, *read((tree.raw_values, tree.node_values), leaf))
    return jax.lax.while_loop(lambda carry: carry[1].going.any(), climb, (tree, start))[0]


def whole_budget(tree: Tree, simulation: Array) -> Array:
    """Every unfinished game takes every simulation."""
    return ~tree.root_invalid_actions.all(-1)


class Seams(NamedTuple):
    """The pieces that make the loop a particular search. Each works on the whole batch.

    Attributes:
      evaluate: a new leaf's logits and value.
      select_root: tree to actions [B].
      select_inside: (tree, nodes [B]) to actions [B].
      target: the finished tree to its policy [B, A].
      back_up: (tree, leaves [B], active [B]) to the tree.
      budget: (tree, simulation) to bool[B], whether each game takes this simulation.
    """

    evaluate: Evaluate
    select_root: Callable[[Tree], Array]
    select_inside: Callable[[Tree, Array], Array]
    target: Callable[[Tree], Array]
    back_up: Callable[[Tree, Array, Array], Tree] = back_up_mean
    budget: Callable[[Tree, Array], Array] = whole_budget


def at_node(function: Callable[[Tree], Array], tree: Tree, node: Array | int = Tree.ROOT_INDEX) -> Array:
    """Applies `function` to each game's node, cut out as an unbatched tree in which it is node 0."""
    per_game = {"root_invalid_actions": tree.root_invalid_actions, "extra_data": tree.extra_data}
    nodes = tree.replace(embeddings=None, root_invalid_actions=None, extra_data=None)
    return jax.vmap(function)(jax.tree.map(lambda x: x[:, None], read(nodes, node)).replace(**per_game))


def transition(
    env: Env, evaluate: Evaluate, keys: Array, actions: Array, states: State
) -> tuple[mctx.RecurrentFnOutput, State]:
    """Plays and evaluates one move in each game. This is mctx's `recurrent_fn`."""
    mover = jax.vmap(env.current_player)(states)
    states = jax.vmap(env.step)(states, actions)
    over, rewards = jax.vmap(env.is_terminal)(states), jax.vmap(env.rewards)(states)
    logits, values = evaluate(keys, states)
    output = mctx.RecurrentFnOutput(
        reward=jnp.where(mover == 0, rewards[:, 0], rewards[:, 1]).astype(jnp.float32),
        discount=jnp.where(over, 0.0, jnp.where(jax.vmap(env.current_player)(states) == mover, 1.0, -1.0)),
        prior_logits=mask(logits, jax.vmap(env.legal_action_mask)(states)),
        value=jnp.where(over, 0.0, values),
    )
    return output, states


def grow(
    env: Env, seams: Seams, keys: Array, root: mctx.RootFnOutput, simulations: int, extra_data: Any = None
) -> Tree:
    """The tree after `simulations`, or once no game has any budget left.

    The root's illegal actions must have the logit ILLEGAL.
    """
    chex.assert_shape(root.prior_logits, (len(keys), env.num_actions))
    tree = _plant(root, simulations + 1, extra_data)
    simulate = functools.partial(_simulate, env, seams, keys)
    if seams.budget is whole_budget:
        return jax.lax.fori_loop(0, simulations, simulate, tree)
    return jax.lax.while_loop(
        lambda carry: (carry[0] < simulations) & seams.budget(carry[1], carry[0]).any(),
        lambda carry: (carry[0] + 1, simulate(*carry)),
        (jnp.int32(0), tree),
    )[1]


def _simulate(env: Env, seams: Seams, keys: Array, simulation: Array, tree: Tree) -> Tree:
    games = jnp.arange(len(keys))
    active = seams.budget(tree, simulation)
    parent, action = _descend(seams, tree)
    states, child = read(tree.embeddings, parent), read(tree.children_index, parent, action)
    states, child = jax.lax.optimization_barrier((states, child))
    step, states = transition(env, seams.evaluate, fold_in(keys, simulation), action, states)

    # Simulation i owns node i + 1. If it ends on a finished game that is already in the tree, it
    # backs that up again and leaves its own node unlinked, with no visits.
    new, node = active & (child == Tree.UNVISITED), simulation + 1
    leaf = jnp.where(new, node, child)
    edge = (games, jnp.where(new, parent, tree.num_simulations + 1), action)

    def put(nodes: Array, values: Array) -> Array:
        return jax.lax.dynamic_update_index_in_dim(nodes, values.astype(nodes.dtype), node, axis=1)

    tree = tree.replace(
        node_visits=put(tree.node_visits, new),
        raw_values=put(tree.raw_values, step.value),
        node_values=put(tree.node_values, step.value),
        parents=put(tree.parents, jnp.where(new, parent, Tree.NO_PARENT)),
        action_from_parent=put(tree.action_from_parent, jnp.where(new, action, Tree.NO_PARENT)),
        children_prior_logits=put(tree.children_prior_logits, step.prior_logits),
        embeddings=jax.tree.map(put, tree.embeddings, states),
        children_index=tree.children_index.at[edge].set(node, mode="drop"),
        children_rewards=tree.children_rewards.at[edge].set(step.reward, mode="drop"),
        children_discounts=tree.children_discounts.at[edge].set(step.discount, mode="drop"),
    )
    return seams.back_up(tree, leaf, active)


def _descend(seams: Seams, tree: Tree) -> tuple[Array, Array]:
    """Each game's first edge, as (node, action), that is new or ends the game."""

    def leads_on(node: Array, action: Array) -> Array:
        return read(tree.children_discounts, node, action) != 0  # A new edge's discount is still 0.

    def deeper(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        node, action, going = carry
        node = jnp.where(going, read(tree.children_index, node, action), node)
        action = jnp.where(going, seams.select_inside(tree, node), action)
        return node, action, leads_on(node, action)

    action = seams.select_root(tree)
    node = jnp.full_like(action, Tree.ROOT_INDEX)
    return jax.lax.while_loop(lambda carry: carry[2].any(), deeper, (node, action, leads_on(node, action)))[
        :2
    ]


def _plant(root: mctx.RootFnOutput, size: int, extra_data: Any) -> Tree:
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
        children_prior_logits=spread(root.prior_logits),
        children_visits=jnp.zeros(edges, jnp.int32),
        children_rewards=jnp.zeros(edges, jnp.float32),
        children_discounts=jnp.zeros(edges, jnp.float32),
        children_values=jnp.zeros(edges, jnp.float32),
        embeddings=jax.tree.map(spread, root.embedding),
        root_invalid_actions=root.prior_logits == ILLEGAL,
        extra_data=extra_data,
    )
