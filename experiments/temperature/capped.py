"""SAI's later cap on one move's visits."""

import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search import Extras, Puct, Root, mask


class CappedVisits(Puct):
    """While moves are sampled, a root move gets no more than the share `cap` of the simulations."""

    cap: float = 0.75

    def prepare(self, keys: Array, root: Root) -> tuple[Array, Extras]:
        logits, extras = super().prepare(keys, root)
        return logits, extras._replace(own=jnp.where(root.temperature > 0, self.cap, 1.0))

    def select_root(self, tree: Tree) -> Array:
        most = tree.extra_data.own[:, None] * self.settings.simulations
        is_open = ~tree.root_invalid_actions & (tree.children_visits[:, 0] < most)
        is_open |= ~is_open.any(-1, keepdims=True)
        logits = mask(tree.children_prior_logits[:, 0], is_open)
        return super().select_root(tree.replace(children_prior_logits=logits[:, None]))
