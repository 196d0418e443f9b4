"""Gumbel search (Danihelka et al., 2022), with mctx's halving and q-transform at the root."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from mctx import Tree

from agents.search.loop import Evaluate, Seams, at_node, read
from agents.settings.search import SearchSettings

_TINY = 1e-37


def sigma(settings: SearchSettings) -> Callable[[Tree, Array | int], Array]:
    """sigma(q) = (c_visit + most visits) * c_scale * q, with unvisited moves completed."""
    return functools.partial(
        mctx.qtransform_completed_by_mix_value,
        value_scale=settings.value_scale,
        maxvisit_init=settings.visit_offset,
        rescale_values=settings.rescale_values,
    )


def root_noise(keys: Array, actions: int, temperature: Array) -> Array:
    noise = jax.vmap(lambda key: jax.random.gumbel(key, (actions,)))(keys)
    return temperature[:, None] * noise


def improved_logits(settings: SearchSettings, tree: Tree) -> Array:
    """[B, A]: the root's logits + sigma(q)."""
    return at_node(lambda root: root.children_prior_logits[0] + sigma(settings)(root, 0), tree)


def follow_policy(settings: SearchSettings, tree: Tree, node: Array) -> Array:
    """The move whose share of the visits lags furthest behind softmax(logits + sigma(q)).

    An unvisited move's q is (v + N * the prior's mean of the visited moves' q) / (1 + N). This is
    mctx's interior selection on arrays of [A, B]: it runs at every level, and sums over a leading axis
    are faster.
    """
    reward, discount, below = read(
        (tree.children_rewards, tree.children_discounts, tree.children_values), node
    )
    logits, visits = read((tree.children_prior_logits, tree.children_visits), node)
    q, logits, visits = jax.lax.optimization_barrier(
        ((reward + discount * below).T, logits.T, visits.T.astype(float))
    )
    weights = jnp.where(visits > 0, jnp.maximum(jnp.exp(logits - logits.max(0)), _TINY), 0)
    visited_q, total = (weights * q).sum(0) / jnp.maximum(weights.sum(0), _TINY), visits.sum(0)
    q = jnp.where(visits > 0, q, (read(tree.raw_values, node) + total * visited_q) / (1 + total))
    if settings.rescale_values:
        q = (q - q.min(0)) / jnp.maximum(q.max(0) - q.min(0), 1e-8)
    logits += (settings.visit_offset + visits.max(0)) * settings.value_scale * q
    lag = jax.lax.optimization_barrier(jax.nn.softmax(logits, axis=0) - visits / (1 + total))
    # The first of the largest. `argmax` gives the same, but does not vectorise.
    return jnp.where(lag == lag.max(0), jnp.arange(len(lag))[:, None], len(lag) - 1).min(0)


def seams(settings: SearchSettings, evaluate: Evaluate) -> Seams:
    def halve(root: Tree) -> Array:
        return mctx.gumbel_muzero_root_action_selection(
            None,
            root,
            0,
            num_simulations=settings.simulations,
            max_num_considered_actions=min(settings.considered_moves, root.num_actions),
            qtransform=sigma(settings),
        )

    return Seams(
        evaluate,
        select_root=functools.partial(at_node, halve),
        select_inside=functools.partial(follow_policy, settings),
        target=lambda tree: jax.nn.softmax(improved_logits(settings, tree)),
    )


def choose(settings: SearchSettings, tree: Tree) -> Array:
    """Of the moves that survived the halving, the one with the highest noise + logit + sigma(q)."""
    visits = tree.children_visits[:, Tree.ROOT_INDEX]
    score = tree.extra_data.root_gumbel + improved_logits(settings, tree)
    return jnp.argmax(jnp.where(visits == visits.max(-1, keepdims=True), score, -jnp.inf), -1)
