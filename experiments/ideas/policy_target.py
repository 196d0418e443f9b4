"""A policy target: the visits, tilted towards the better action values."""

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search import Puct, mask


class Tilted(Puct):
    """The target is in proportion to visits * exp(tilt * action value)."""

    tilt: float = 2.0

    def target(self, tree: Tree) -> Array:
        root = tree.summary()
        logits = jnp.log(root.visit_counts) + self.tilt * root.qvalues
        return jax.nn.softmax(mask(logits, root.visit_counts > 0))
