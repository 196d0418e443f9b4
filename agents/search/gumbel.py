"""Gumbel search: sequential halving at the root, and the improved policy inside.

Danihelka et al., 2022: https://openreview.net/forum?id=bERaNdoegnO
"""

import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array
from mctx import Tree

from agents.search.extras import Extras
from agents.search.nodes import at_node
from agents.search.policy import Root, SearchPolicy
from agents.search.rows import first_best, largest, smallest, softmax
from agents.settings.search import SearchSettings, check_gumbel
from envs.compiler.platforms import branch

_TINY = 1e-37


def root_noise(keys: Array, actions: int, temperature: Array) -> Array:
    noise = jax.vmap(lambda key: jax.random.gumbel(key, (actions,)))(keys)
    return temperature[:, None] * noise


def _improved(settings: SearchSettings, node: Tree) -> Array:
    """One node's logits + sigma(q).

    sigma(q) = (c_visit + most visits) * c_scale * q. An unvisited move's q is
    (v + N * the prior's mean of the visited moves' q) / (1 + N).
    """
    q, logits, visits = node.qvalues(0), node.children_prior_logits[0], node.children_visits[0].astype(float)
    weights = jnp.where(visits > 0, jnp.maximum(jnp.exp(logits - largest(logits)), _TINY), 0)
    visited_q, total = (weights * q).sum() / jnp.maximum(weights.sum(), _TINY), node.node_visits[0] - 1
    q = jnp.where(visits > 0, q, (node.raw_values[0] + total * visited_q) / (1 + total))
    if settings.rescale_values:
        low = smallest(q)
        q = (q - low) / jnp.maximum(largest(q) - low, 1e-8)
    return logits + (settings.visit_offset + largest(visits)) * settings.value_scale * q


def improved_logits(settings: SearchSettings, tree: Tree) -> Array:
    """[B, A]: the root's logits + sigma(q)."""
    return at_node(functools.partial(_improved, settings), tree)


def follow_policy(settings: SearchSettings, node: Tree) -> Array:
    """The move whose share of the visits lags furthest behind softmax(logits + sigma(q))."""
    return first_best(softmax(_improved(settings, node)) - node.children_visits[0] / node.node_visits[0])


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

    def best(logits: Array) -> Array:
        score = jnp.maximum(noise + logits, -1e9)  # Proofs may have masked a logit.
        waiting = legal & (tree.children_visits[:, Tree.ROOT_INDEX] == due[:, None])
        return jax.vmap(first_best)(jnp.where(waiting, score, -jnp.inf))

    return branch(  # In the first round every candidate is unvisited, so all have the same q.
        due.any(),
        lambda: best(improved_logits(settings, tree)),
        lambda: best(tree.children_prior_logits[:, Tree.ROOT_INDEX]),
    )


class Gumbel(SearchPolicy):
    """Sequential halving among moves drawn by Gumbel noise, with softmax(logits + sigma(q)) as the target."""

    check: ClassVar[Any] = staticmethod(check_gumbel)
    ignores: ClassVar[tuple[str, ...]] = ("c_puct", "first_play", "noise_", "random_visits")

    def prepare(self, keys: Array, root: Root) -> tuple[Array, Extras]:
        return root.logits, Extras(root_gumbel=root_noise(keys, self.env.num_actions, root.temperature))

    def select_root(self, tree: Tree) -> Array:
        return halve(self.settings, tree)

    def select_inside(self, node: Tree) -> Array:
        return follow_policy(self.settings, node)

    def target(self, tree: Tree) -> Array:
        return jax.nn.softmax(improved_logits(self.settings, tree))

    def choose(self, keys: Array, tree: Tree, temperature: Array) -> Array:
        """Of the moves that survived the halving, the one with the highest noise + logit + sigma(q).

        The temperature has already scaled the noise.
        """
        visits = tree.children_visits[:, Tree.ROOT_INDEX]
        score = tree.extra_data.root_gumbel + improved_logits(self.settings, tree)
        return jnp.argmax(jnp.where(visits == visits.max(-1, keepdims=True), score, -jnp.inf), -1)

    def _by_mctx(self, noise: Array, **arguments: Any) -> mctx.PolicyOutput:
        settings = self.settings
        return mctx.gumbel_muzero_policy(
            **arguments,
            qtransform=functools.partial(
                mctx.qtransform_completed_by_mix_value,
                value_scale=settings.value_scale,
                maxvisit_init=settings.visit_offset,
                rescale_values=settings.rescale_values,
            ),
            max_num_considered_actions=settings.considered_moves,
            gumbel_scale=noise[:, None],
        )
