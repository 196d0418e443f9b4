"""The target and the move that follow from a root's visits, as in AlphaZero. B is the batch."""

import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search import temperatures
from agents.search.loop import mask
from agents.settings.search import SearchSettings


def visit_shares(tree: Tree) -> Array:
    """[B, A]: each root move's share of the visits."""
    return tree.summary().visit_probs


def most_visited(tree: Tree) -> Array:
    """int[B]: the root's most visited move; of several, the one with the best value."""
    root = tree.summary()
    most = root.visit_counts == root.visit_counts.max(-1, keepdims=True)
    return jnp.argmax(mask(root.qvalues, most), -1)


def choose(settings: SearchSettings, visits: Array, top: Array, keys: Array, temperature: Array) -> Array:
    """Samples by visits^(1/T) among the moves with more than `random_visits` visits, or else gives `top`."""
    return temperatures.sample(keys, jnp.where(visits > settings.random_visits, visits, 0), temperature, top)
