"""Gumbel search (Danihelka et al., 2022): sequential halving at the root, and the improved policy inside."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from mctx import Tree

from agents.search.loop import Evaluate, Seams, first_best, read
from agents.settings.search import SearchSettings

_TINY = 1e-37


def root_noise(keys: Array, actions: int, temperature: Array) -> Array:
    noise = jax.vmap(lambda key: jax.random.gumbel(key, (actions,)))(keys)
    return temperature[:, None] * noise


def _improved(settings: SearchSettings, tree: Tree, node: Array | int) -> tuple[Array, Array]:
    """Each game's node's logits + sigma(q), and its visits, as [A, B]: sums over a leading axis are faster.

    sigma(q) = (c_visit + most visits) * c_scale * q. An unvisited move's q is
    (v + N * the prior's mean of the visited moves' q) / (1 + N).
    """
    reward, discount, below = read(
        (tree.children_rewards, tree.children_discounts, tree.children_values), node
    )
    logits, visits = read((tree.children_prior_logits, tree.children_visits), node)
    q, logits, visits = (reward + discount * below).T, logits.T, visits.T.astype(float)
    weights = jnp.where(visits > 0, jnp.maximum(jnp.exp(logits - logits.max(0)), _TINY), 0)
    visited_q, total = (weights * q).sum(0) / jnp.maximum(weights.sum(0), _TINY), visits.sum(0)
    q = jnp.where(visits > 0, q, (read(tree.raw_values, node) + total * visited_q) / (1 + total))
    if settings.rescale_values:
        q = (q - q.min(0)) / jnp.maximum(q.max(0) - q.min(0), 1e-8)
    return logits + (settings.visit_offset + visits.max(0)) * settings.value_scale * q, visits


def improved_logits(settings: SearchSettings, tree: Tree) -> Array:
    """[B, A]: the root's logits + sigma(q)."""
    return _improved(settings, tree, Tree.ROOT_INDEX)[0].T


def follow_policy(settings: SearchSettings, tree: Tree, node: Array) -> Array:
    """The move whose share of the visits lags furthest behind softmax(logits + sigma(q))."""
    logits, visits = _improved(settings, tree, node)
    return first_best(jax.nn.softmax(logits, axis=0) - visits / (1 + visits.sum(0)), 0)


def halving_schedule(moves: int, simulations: int) -> list[int]:
    """For each simulation, how many visits the move that takes it has had.

    Each phase shares an equal part of the budget among its moves, and then half of them go on.
    """
    if moves < 2:
        return list(range(simulations))
    phases, done = math.ceil(math.log2(moves)), 0
    schedule: list[int] = []
    while len(schedule) < simulations:
        rounds = max(1, simulations // (phases * moves))
        schedule += [done + number for number in range(rounds) for _ in range(moves)]
        done, moves = done + rounds, max(2, moves // 2)
    return schedule[:simulations]


def halve(settings: SearchSettings, tree: Tree) -> Array:
    """Of the root moves whose visits are due, the one with the highest noise + logit + sigma(q)."""
    most = min(settings.considered_moves, tree.num_actions)
    schedules = np.array([halving_schedule(moves, settings.simulations) for moves in range(most + 1)])
    legal, noise = ~tree.root_invalid_actions, tree.extra_data.root_gumbel
    due = jnp.asarray(schedules)[jnp.minimum(legal.sum(1), most), tree.node_visits[:, Tree.ROOT_INDEX] - 1]

    def best(logits: Array, visits: Array) -> Array:
        score = jnp.maximum(noise.T + logits, -1e9)  # Proofs may have masked a logit.
        return first_best(jnp.where(legal.T & (visits == due), score, -jnp.inf), 0)

    return jax.lax.cond(  # In the first round every candidate is unvisited, so all have the same q.
        due.any(),
        lambda: best(*_improved(settings, tree, Tree.ROOT_INDEX)),
        lambda: best(
            *(x.T for x in read((tree.children_prior_logits, tree.children_visits), Tree.ROOT_INDEX))
        ),
    )


def seams(settings: SearchSettings, evaluate: Evaluate) -> Seams:
    return Seams(
        evaluate,
        select_root=functools.partial(halve, settings),
        select_inside=functools.partial(follow_policy, settings),
        target=lambda tree: jax.nn.softmax(improved_logits(settings, tree)),
    )


def choose(settings: SearchSettings, tree: Tree) -> Array:
    """Of the moves that survived the halving, the one with the highest noise + logit + sigma(q)."""
    visits = tree.children_visits[:, Tree.ROOT_INDEX]
    score = tree.extra_data.root_gumbel + improved_logits(settings, tree)
    return jnp.argmax(jnp.where(visits == visits.max(-1, keepdims=True), score, -jnp.inf), -1)
