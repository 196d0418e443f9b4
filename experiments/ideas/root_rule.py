"""A root selection rule: KataGo's forced playouts."""

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search import Puct


class ForcedPlayouts(Puct):
    """A root move that has been tried gets at least sqrt(k * prior * all visits) visits."""

    k: float = 2.0

    def select_root(self, tree: Tree) -> Array:
        visits, prior = tree.children_visits[:, 0], jax.nn.softmax(tree.children_prior_logits[:, 0])
        owed = (visits > 0) & (visits < jnp.sqrt(self.k * prior * visits.sum(1, keepdims=True)))
        return jnp.where(owed.any(1), owed.argmax(1), super().select_root(tree))
