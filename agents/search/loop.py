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
from jax import Array
from mctx import Tree

from agents.search import backups, paths
from agents.search.nodes import read
from agents.search.paths import Paths
from agents.search.trees import ILLEGAL, overlaid, plant, with_node
from agents.search.walks import Edges, back_up_mean, descend
from envs import Env, State
from envs.compiler.platforms import by_platform

SCOPE = "simulations"
"""The name of the simulation loop in a compiled program or a profile."""

Evaluate = Callable[[Array, State], tuple[Array, Array]]
"""(keys [B], states [B]) to (logits [B, A], values [B] for the mover)."""


def mask(logits: Array, legal: Array) -> Array:
    """The logits [..., A], with ILLEGAL wherever `legal` [..., A] is false."""
    return jnp.where(legal, logits, ILLEGAL)


def normalised(weights: Array, fallback: Array) -> Array:
    """Shares of the last axis, or the fallback where all weights are 0."""
    total = weights.sum(-1, keepdims=True)
    return jnp.where(total > 0, weights / jnp.where(total > 0, total, 1), fallback)


def fold_in(keys: Array, number: Array | int) -> Array:
    """Keys [B] to fresh keys [B], which differ for each `number`."""
    return jax.vmap(jax.random.fold_in, (0, None))(keys, number)


@jax.custom_batching.custom_vmap
def greatest_of_members(number: Array) -> Array:
    """A scalar as it is, but under `vmap` the greatest of all, as one that the members share.

    A loop or a branch that it steers then stays one, where `vmap` would run all and choose afterwards.
    """
    return number


@greatest_of_members.def_vmap
def _greatest(size: int, batched: list[bool], numbers: Array) -> tuple[Array, bool]:
    return greatest_of_members(numbers.max(0)), False


def whole_budget(tree: Tree, simulation: Array) -> Array:
    """Every unfinished game takes every simulation."""
    return ~tree.root_invalid_actions.all(-1)


class Seams(NamedTuple):
    """The pieces that make the loop a particular search. Elsewhere they are called hooks.

    All but one work on the whole batch.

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
    env: Env,
    seams: Seams,
    keys: Array,
    root: mctx.RootFnOutput,
    simulations: int,
    extra_data: Any = None,
    kept: Tree | None = None,
) -> Tree:
    """The tree after `simulations`, or once no game has any budget left.

    Args:
      env: the game.
      seams: the hooks that make it a particular search.
      keys: [B].
      root: logits [B, A], with ILLEGAL for illegal actions; values [B]; and states [B] as the embedding.
      simulations: the most that a game takes.
      extra_data: rides in the tree. Its leaves start with B.
      kept: a tree to go on from. A game stops when its root has as many visits as that has room for nodes.
    """
    chex.assert_shape(root.prior_logits, (len(keys), env.num_actions))
    earlier = 0 if kept is None else kept.num_simulations
    tree = plant(root, earlier + simulations + 1, extra_data)
    tree = tree if kept is None else overlaid(tree, kept)
    local = backups.as_local(seams.back_up)
    if local and backups.disturbs(local, seams.select_inside, tree):
        local = None
    search = _Search(tree, _paths(env, seams, tree, earlier) if local else None)
    simulate = functools.partial(_simulate, env, seams, local, keys, earlier)
    period = local.period if local else 0

    def run(going: Array | bool, first: Array | int, count: int, search: _Search) -> _Search:
        with jax.named_scope(SCOPE):
            return jax.lax.fori_loop(0, count, lambda n, search: simulate(going, first + n, search), search)

    if seams.budget is whole_budget and not period:
        return run(True, 0, simulations, search).tree
    count = math.gcd(period or 1, simulations)

    def has_budget(tree: Tree, done: Array) -> Array:
        return (done < simulations) & seams.budget(tree, done).any()

    def next_round(carry: tuple[Array, Array, _Search]) -> tuple[Array, Array, _Search]:
        """The host waits to hear of the budget once for `count` simulations."""
        going, done, search = carry
        tree, stored = simulate(going, done, search) if count == 1 else run(going, done, count, search)
        if stored and period:
            afresh = functools.partial(paths.follow_all, seams.select_inside, tree=tree)
            stored = by_platform(stored, cpu=lambda stored: stored, accelerator=afresh)
        return going & has_budget(tree, done + count), done + count, _Search(tree, stored)

    # A member of a population that is done idles until all are. `vmap` itself would copy its tree and cache.
    start = has_budget(tree, jnp.int32(0)), jnp.int32(0), search
    with jax.named_scope(SCOPE if count == 1 else "rounds"):
        return jax.lax.while_loop(lambda carry: greatest_of_members(carry[0]), next_round, start)[2].tree


class _Search(NamedTuple):
    tree: Tree
    paths: Paths | None  # A CPU never reads them, so XLA drops them there.


def _paths(env: Env, seams: Seams, tree: Tree, earlier: int) -> Paths:
    none = paths.start(tree, max(min(earlier or tree.num_simulations, env.max_steps), 1))

    def traced() -> Paths:
        movers = jax.vmap(jax.vmap(env.current_player))(tree.embeddings)
        return paths.follow_all(seams.select_inside, paths.trace(none, tree, movers), tree)

    return by_platform(cpu=lambda: none, accelerator=traced) if earlier else none


def _simulate(
    env: Env,
    seams: Seams,
    local: backups.Local | None,
    keys: Array,
    earlier: int,
    going: Array | bool,
    simulation: Array,
    search: _Search,
) -> _Search:
    (tree, kept), node = search, earlier + simulation + 1
    active, first = going & seams.budget(tree, simulation), seams.select_root(tree)
    if earlier:
        active &= tree.node_visits[:, Tree.ROOT_INDEX] <= earlier
    walk = functools.partial(descend, seams.select_inside, tree, first)
    edge = by_platform(cpu=walk, accelerator=lambda: paths.descend(kept, tree, first)) if kept else walk()
    tree, leaf, mover = _expand(env, seams.evaluate, fold_in(keys, simulation), node, tree, edge, active)
    if not local or not kept:
        return _Search(seams.back_up(tree, leaf, active), None)

    def along() -> _Search:
        at_root = jax.vmap(env.current_player)(read(tree.embeddings, Tree.ROOT_INDEX))
        extended, path = paths.extend(kept, tree, node, edge, mover != at_root, leaf, active)
        after = local.along(tree, path)
        return _Search(after, paths.follow(seams.select_inside, extended, after, path))

    return by_platform(cpu=lambda: _Search(local.walking(tree, leaf, active), kept), accelerator=along)


def _expand(
    env: Env, evaluate: Evaluate, keys: Array, node: Array, tree: Tree, edge: Edges, active: Array
) -> tuple[Tree, Array, Array]:
    """The tree with the node that each edge leads to; that node; and the player who moves into it."""
    parent, action = edge
    states, child = read(tree.embeddings, parent), read(tree.children_index, parent, action)
    states, child = jax.lax.optimization_barrier((states, child))
    mover = jax.vmap(env.current_player)(states)
    step, states = transition(env, evaluate, keys, action, states)

    # Each simulation owns a node. If it ends on a finished game that is already in the tree, it
    # backs that up again and leaves its own node unlinked, with no visits.
    new = active & (child == Tree.UNVISITED)
    return with_node(tree, node, edge, step, states, new), jnp.where(new, node, child), mover
