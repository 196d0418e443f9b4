"""PUCT as SAI has it: Q + c P sqrt(N) / (1 + n), with Q in [0, 1]."""

import functools

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from mctx import Tree

from agents.search import temperatures
from agents.search.loop import ILLEGAL, Evaluate, Seams, mask
from agents.search.nodes import at_node
from agents.search.rows import first_best, softmax
from agents.settings.search import SearchSettings

unit_values = functools.partial(mctx.qtransform_by_min_max, min_value=-1.0, max_value=1.0)
"""Q in [0, 1], and 0 for an unvisited move."""


def add_noise(settings: SearchSettings, keys: Array, logits: Array, area: int) -> Array:
    """Mixes Dirichlet noise over the legal moves into the root's prior."""
    legal = logits > ILLEGAL
    alpha = jnp.where(settings.noise_alpha > 0, settings.noise_alpha, 0.03 * 361 / area)
    # Gammas of a small alpha underflow, so they are drawn and normalised as logarithms.
    log_gammas = jax.vmap(lambda key: jax.random.loggamma(key, alpha, logits.shape[1:]))(keys)
    noise = jax.nn.softmax(mask(jnp.maximum(log_gammas, -1e30), legal))
    prior = (1 - settings.noise_weight) * jax.nn.softmax(logits) + settings.noise_weight * noise
    return mask(jnp.log(jnp.maximum(prior, jnp.finfo(prior.dtype).tiny)), legal)


def best(
    settings: SearchSettings,
    c: Array | float,
    reduction: Array | float,
    logits: Array,
    visits: Array,
    q: Array,
    mean: Array,
    node_visits: Array,
) -> Array:
    """An unvisited move is worth the parent's mean value - reduction * sqrt(prior already visited).

    mctx's own selection draws random numbers at every level to break ties; this takes the first.
    """
    prior = softmax(logits)
    if settings.first_play == "parent":
        visited = jnp.where(visits > 0, prior, 0).sum()
        q = jnp.where(visits > 0, q, mean - reduction * jnp.sqrt(visited))
    return first_best(mask(q + c * jnp.sqrt(node_visits) * prior / (1 + visits), logits > ILLEGAL))


def select(settings: SearchSettings, reduction: Array | float, node: Tree) -> Array:
    c = settings.c_puct * node.extra_data.exploration if settings.extensions else settings.c_puct
    edges = node.children_prior_logits[0], node.children_visits[0], unit_values(node, 0)
    return best(settings, c, reduction, *edges, (node.node_values[0] + 1) / 2, node.node_visits[0])


def visit_shares(tree: Tree) -> Array:
    return tree.summary().visit_probs


def seams(settings: SearchSettings, evaluate: Evaluate) -> Seams:
    at_root = jnp.where(settings.noise_weight > 0, 0.0, settings.first_play_reduction)
    return Seams(
        evaluate,
        select_root=functools.partial(at_node, functools.partial(select, settings, at_root)),
        select_inside=functools.partial(select, settings, settings.first_play_reduction),
        target=visit_shares,
    )


def most_visited(tree: Tree) -> Array:
    """The root's most visited move; of several, the one with the best value."""
    root = tree.summary()
    most = root.visit_counts == root.visit_counts.max(-1, keepdims=True)
    return jnp.argmax(mask(root.qvalues, most), -1)


def choose(settings: SearchSettings, visits: Array, top: Array, keys: Array, temperature: Array) -> Array:
    """Samples by visits^(1/T) among the moves with more than `random_visits` visits, or else gives `top`."""
    return temperatures.sample(keys, jnp.where(visits > settings.random_visits, visits, 0), temperature, top)
