"""The simulation loop: descend, expand, back up, for a batch of games on one `mctx.Tree`.

B is the batch and A the actions. A node's value is for its own mover. An edge's discount is 1 if that player
moves again, -1 if the other does, and 0 if the game ends there, in which case its reward is the result.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array
from mctx import Tree

from agents.search import backups, paths
from agents.search.nodes import read, write
from agents.search.paths import Paths
from agents.search.walks import Edges, back_up_mean, descend
from envs import Env, State
from envs.platforms import by_platform

ILLEGAL = float(np.finfo(np.float32).min)
"""The logit of an illegal action. It is finite, so that a softmax never gives NaN."""

SCOPE = "simulations"
"""The name of the simulation loop in a compiled program or a profile."""

Evaluate = Callable[[Array, State], tuple[Array, Array]]
"""(keys [B], states [B]) to (logits [B, A], values [B] for the mover)."""


def mask(logits: Array, legal: Array) -> Array:
    return jnp.where(legal, logits, ILLEGAL)


def normalised(weights: Array, fallback: Array) -> Array:
    """Shares of the last axis, or the fallback where all weights are 0."""
    total = weights.sum(-1, keepdims=True)
    return jnp.where(total > 0, weights / jnp.where(total > 0, total, 1), fallback)


def fold_in(keys: Array, number: Array | int) -> Array:
    """A fresh key for each game."""
    return jax.vmap(jax.random.fold_in, (0, None))(keys, number)


def whole_budget(tree: Tree, simulation: Array) -> Array:
    """Every unfinished game takes every simulation."""
    return ~tree.root_invalid_actions.all(-1)


class Seams(NamedTuple):
    """The pieces that make the loop a particular search. All but one work on the whole batch.

    Attributes:
      evaluate: a new leaf's logits and value.
      select_root: tree to actions [B].
      select_inside: one game's node, as an unbatched tree in which it is node 0, to an action.
      target: the finished tree to its policy [B, A].
      back_up: (tree, leaves [B], active [B]) to the tree. A node's visits stay 1 more than its moves' total.
        An accelerator has to walk the tree, unless this is the default or an agents.search.backups.Local.
      budget: (tree, simulation) to bool[B], whether each game takes this simulation.
    """

    evaluate: Evaluate
    select_root: Callable[[Tree], Array]
    select_inside: Callable[[Tree], Array]
    target: Callable[[Tree], Array]
    back_up: Callable[[Tree, Array, Array], Tree] = back_up_mean
    budget: Callable[[Tree, Array], Array] = whole_budget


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
    local = backups.as_local(seams.back_up)
    if local and backups.disturbs(local, seams.select_inside, tree):
        local = None
    search = _Search(tree, paths.start(tree, max(min(simulations, env.max_steps), 1)) if local else None)
    simulate, period = functools.partial(_simulate, env, seams, local, keys), local.period if local else 0

    def run(first: Array | int, count: int, search: _Search) -> _Search:
        with jax.named_scope(SCOPE):
            return jax.lax.fori_loop(0, count, lambda n, search: simulate(first + n, search), search)

    if seams.budget is whole_budget and not period:
        return run(0, simulations, search).tree
    count = math.gcd(period or 1, simulations)

    def next_round(carry: tuple[Array, _Search]) -> tuple[Array, _Search]:
        """The host waits to hear of the budget once for `count` simulations."""
        done, search = carry
        tree, kept = simulate(done, search) if count == 1 else run(done, count, search)
        if kept and period:
            afresh = functools.partial(paths.follow_all, seams.select_inside, tree=tree)
            kept = by_platform(kept, cpu=lambda kept: kept, accelerator=afresh)
        return done + count, _Search(tree, kept)

    def going(carry: tuple[Array, _Search]) -> Array:
        return (carry[0] < simulations) & seams.budget(carry[1].tree, carry[0]).any()

    with jax.named_scope(SCOPE if count == 1 else "rounds"):
        return jax.lax.while_loop(going, next_round, (jnp.int32(0), search))[1].tree


class _Search(NamedTuple):
    tree: Tree
    paths: Paths | None  # A CPU never reads them, so XLA drops them there.


def _simulate(
    env: Env, seams: Seams, local: backups.Local | None, keys: Array, simulation: Array, search: _Search
) -> _Search:
    tree, kept = search
    active, first = seams.budget(tree, simulation), seams.select_root(tree)
    walk = functools.partial(descend, seams.select_inside, tree, first)
    edge = by_platform(cpu=walk, accelerator=lambda: paths.descend(kept, tree, first)) if kept else walk()
    tree, leaf, mover = _expand(env, seams.evaluate, keys, simulation, tree, edge, active)
    if not local or not kept:
        return _Search(seams.back_up(tree, leaf, active), None)

    def along() -> _Search:
        at_root = jax.vmap(env.current_player)(read(tree.embeddings, Tree.ROOT_INDEX))
        extended, path = paths.extend(kept, tree, simulation + 1, edge, mover != at_root, leaf, active)
        after = local.along(tree, path)
        return _Search(after, paths.follow(seams.select_inside, extended, after, path))

    return by_platform(cpu=lambda: _Search(local.walking(tree, leaf, active), kept), accelerator=along)


def _expand(
    env: Env, evaluate: Evaluate, keys: Array, simulation: Array, tree: Tree, edge: Edges, active: Array
) -> tuple[Tree, Array, Array]:
    """The tree with the node that each edge leads to; that node; and the player who moves into it."""
    parent, action = edge
    states, child = read(tree.embeddings, parent), read(tree.children_index, parent, action)
    states, child = jax.lax.optimization_barrier((states, child))
    mover = jax.vmap(env.current_player)(states)
    step, states = transition(env, evaluate, fold_in(keys, simulation), action, states)

    # Simulation i owns node i + 1. If it ends on a finished game that is already in the tree, it
    # backs that up again and leaves its own node unlinked, with no visits.
    new, node = active & (child == Tree.UNVISITED), simulation + 1
    leaf = jnp.where(new, node, child)
    edge = (jnp.where(new, parent, tree.num_simulations + 1), action)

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
        children_index=write(tree.children_index, node, *edge),
        children_rewards=write(tree.children_rewards, step.reward, *edge),
        children_discounts=write(tree.children_discounts, step.discount, *edge),
    )
    return tree, leaf, mover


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
