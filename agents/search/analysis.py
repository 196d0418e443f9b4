"""What a search found, in one form for every agent. B is the batch and A the actions."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from mctx import Tree


class Analysis(NamedTuple):
    """What lies behind a move. Values are in [-1, 1], for the player to move.

    Attributes:
      action: [B], the move.
      prior: [B, A], the policy before search, noise and temperatures.
      policy: [B, A], the policy after search, which is the training target.
      visits: [B, A].
      values: [B, A], each move's value; NaN where nothing is known.
      value: [B], the position's.
    """

    action: Array
    prior: Array
    policy: Array
    visits: Array
    values: Array
    value: Array


def analyse_tree(tree: Tree, action: Array, prior: Array, policy: Array) -> Analysis:
    """The position's value is the policy's mean over the moves; unvisited ones take the root's own."""
    visits, values = tree.children_visits[:, Tree.ROOT_INDEX], tree.summary().qvalues
    value = (policy * jnp.where(visits > 0, values, tree.raw_values[:, Tree.ROOT_INDEX, None])).sum(-1)
    return Analysis(action, prior, policy, visits, jnp.where(visits > 0, values, jnp.nan), value)
