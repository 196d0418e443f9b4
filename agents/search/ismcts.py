"""Information-set search: each iteration redraws what is hidden, and walks both players' trees through it.

A move is always chosen among those that are legal in the iteration's own state. So a view that is taken
for another, or that finds no room in the tables, can cost strength but never gives an illegal move.
"""

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from agents.search import information_sets as sets
from agents.search import puct, uct
from agents.search.analysis import Analysis
from agents.search.information_sets import NO_NODE, Forest
from agents.search.loop import SCOPE, Evaluate, fold_in, mask, normalised
from agents.search.policy import Root
from agents.search.visits import choose
from agents.settings.search import SearchSettings, check_ismcts
from envs import Env, State

DEEPEST = 64
"""An iteration that has followed this many edges is scored where it stands."""


class Node(NamedTuple):
    """What a selection sees. Values are in [0, 1], for the node's player."""

    logits: Array  # ILLEGAL for the moves that are
    visits: Array
    values: Array  # 0 for an unvisited move
    mean: Array  # of its own first value, and all that came through it
    is_root: Array


Select = Callable[[Node], Array]


def by_uct(exploration: float, node: Node) -> Array:
    return uct.best(exploration, node.logits, node.visits, node.values, node.visits.sum() + 1)


def by_puct(settings: SearchSettings, node: Node) -> Array:
    reduction = jnp.where(node.is_root & (settings.noise_weight > 0), 0.0, settings.first_play_reduction)
    return puct.best(
        settings,
        settings.c_puct,
        reduction,
        node.logits,
        node.visits,
        node.values,
        node.mean,
        node.visits.sum() + 1,
    )


class _Walk(NamedTuple):
    state: State
    cursor: sets.Cursor
    node: Array
    view: Array
    address: Array
    place: Array
    edges: Array  # int32[most depth]
    signs: Array  # for each of them, 1 if Black took it, -1 if White did, and 0 past the end
    depth: Array


def grow(
    env: Env,
    evaluate: Evaluate,
    select: Select,
    keys: Array,
    states: State,
    root: tuple[Array, Array],
    iterations: int,
    transpositions: str,
    nodes: int | None = None,
) -> Forest:
    """Each game's forest after these iterations, from the root's (logits, values).

    An iteration adds at most one node, so by default there is room for all.
    """
    capacity = min(nodes or iterations + 1, iterations + 1)
    forests = jax.vmap(functools.partial(_plant, env, transpositions, capacity))(states, *root)
    descend = functools.partial(
        _descend, env, transpositions, select, min(DEEPEST, env.max_steps, iterations)
    )

    def iterate(number: Array, forests: Forest) -> Forest:
        drawn = jax.vmap(env.determinize)(states, fold_in(keys, 2 * number))
        walks = jax.vmap(descend)(forests, drawn)
        logits, values = evaluate(fold_in(keys, 2 * number + 1), walks.state)
        return jax.vmap(functools.partial(_back_up, env))(forests, walks, logits, values)

    with jax.named_scope(SCOPE):
        return jax.lax.fori_loop(0, iterations, iterate, forests)


def root_moves(forests: Forest) -> tuple[Array, Array, Array]:
    """Visits [B, A], values [B, A] (NaN where unvisited), and the most visited move; of several, the best."""
    visits = forests.visits[:, 0]
    values = forests.totals[:, 0] / jnp.maximum(visits, 1)
    best = jnp.argmax(mask(values, visits == visits.max(-1, keepdims=True)), -1)
    return visits, jnp.where(visits > 0, values, jnp.nan), best


def analyse_forests(forests: Forest, prior: Array) -> Analysis:
    """The move is the most visited, and the position's value the mean over the iterations."""
    visits, values, action = root_moves(forests)
    policy = normalised(visits, prior)
    return Analysis(action, prior, policy, visits, values, (policy * jnp.nan_to_num(values)).sum(-1))


class Ismcts(puct.Puct):
    """PUCT over information sets, for games that hide something. It has trees of its own, so of a policy's
    methods it uses only `prepare`, and in place of the selections `select`."""

    check: ClassVar[Any] = staticmethod(check_ismcts)

    def select(self, node: Node) -> Array:
        """The move to try at one node of one game."""
        return by_puct(self.settings, node)

    def decide(self, evaluate: Evaluate, keys: Array, root: Root) -> tuple[Analysis, Forest]:
        settings, first = self.settings, (self.prepare(fold_in(keys, 1), root)[0], root.values)
        forests = grow(
            self.env,
            evaluate,
            self.select,
            fold_in(keys, 2),
            root.states,
            first,
            settings.simulations,
            settings.transpositions,
        )
        found = analyse_forests(forests, root.prior)
        action = choose(settings, found.visits, found.action, fold_in(keys, 3), root.temperature)
        return found._replace(action=action), forests


def _plant(env: Env, mode: str, capacity: int, state: State, logits: Array, value: Array) -> Forest:
    forest, view = sets.empty(capacity, env.num_actions), sets.hash_view(env.observe(state))
    address = sets.address(mode, sets.start(), env.current_player(state), view)
    return sets.add(forest, address, sets.find(forest, address)[1], view, logits, value)


def _descend(env: Env, mode: str, select: Select, most_depth: int, forest: Forest, state: State) -> _Walk:
    """Down to the end of the game, or to the first view that has no node."""

    def going(walk: _Walk) -> Array:
        return (walk.node != NO_NODE) & ~env.is_terminal(walk.state) & (walk.depth < most_depth)

    def deeper(walk: _Walk) -> _Walk:
        node, player, legal = walk.node, env.current_player(walk.state), env.legal_action_mask(walk.state)
        visits, totals = forest.visits[node] * legal, forest.totals[node] * legal
        values = (totals + visits) / (2 * jnp.maximum(visits, 1))
        mean = ((forest.raw_values[node] + totals.sum()) / (visits.sum() + 1) + 1) / 2
        logits = mask(jnp.maximum(forest.logits[node], -1e30), legal)
        action = select(Node(logits, visits, values, mean, walk.depth == 0))

        edge, state = node * env.num_actions + action, env.step(walk.state, action)
        cursor, view = sets.follow(walk.cursor, player, node, edge), sets.hash_view(env.observe(state))
        address = sets.address(mode, cursor, env.current_player(state), view)
        node, place = sets.find(forest, address)
        here = jnp.arange(most_depth) == walk.depth
        edges, signs = jnp.where(here, edge, walk.edges), jnp.where(here, 1 - 2 * player, walk.signs)
        return _Walk(state, cursor, node, view, address, place, edges, signs, walk.depth + 1)

    zero, words, path = jnp.int32(0), jnp.zeros(2, jnp.uint32), jnp.zeros(most_depth, jnp.int32)
    return jax.lax.while_loop(
        going, deeper, _Walk(state, sets.start(), zero, words, words, zero, path, path, zero)
    )


def _back_up(env: Env, forest: Forest, walk: _Walk, logits: Array, value: Array) -> Forest:
    """Adds the leaf's node, and credits the path that was taken: no other route to a node on it."""
    over, sign = env.is_terminal(walk.state), 1 - 2 * env.current_player(walk.state)
    for_black = jnp.where(over, env.rewards(walk.state)[0], sign * value)
    place = jnp.where((walk.node == NO_NODE) & ~over, walk.place, len(forest.entries))
    forest = sets.add(forest, walk.address, place, walk.view, logits, value)
    at = jnp.divmod(walk.edges, env.num_actions)
    return forest._replace(
        visits=forest.visits.at[at].add(abs(walk.signs)),
        totals=forest.totals.at[at].add(walk.signs * for_black),
        steps=forest.steps + walk.depth,
        deepest=jnp.maximum(forest.deepest, walk.depth),
    )
