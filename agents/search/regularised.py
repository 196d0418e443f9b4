"""The regularised policy: the exact optimum that PUCT's visits only approach.

policy = lambda * prior / (alpha - Q), with Q in [0, 1] and the alpha at which it sums to 1.
Grill et al., 2020: https://arxiv.org/abs/2007.12509. Lambda is as in Jones's boardlaw.
"""

import functools
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search import temperatures
from agents.search.extras import Extras
from agents.search.loop import ILLEGAL, mask
from agents.search.nodes import at_node
from agents.search.policy import Root, SearchPolicy
from agents.search.puct import add_noise, unit_values
from agents.search.rows import first_best, largest, softmax
from agents.settings.search import SearchSettings, check_regularised

_NEWTON_STEPS, _TINY = 7, 1e-12


def optimum(pull: Array, q: Array) -> Array:
    """[A]: pull / (alpha - q). Newton's method on the reciprocal of its sum rises to alpha from below."""
    shortfall = largest(jnp.where(pull > 0, q, 0)) - q
    shortfall = jnp.where(pull > 0, shortfall, 1)
    gap = largest(pull - shortfall)  # alpha - the best q
    for _ in range(_NEWTON_STEPS):
        inverse = 1 / (gap + shortfall)
        total, slope = (pull * inverse).sum(), (pull * inverse**2).sum()
        gap += total * (total - 1) / slope
    policy = pull / (gap + shortfall)
    return policy / policy.sum()


def node_policy(settings: SearchSettings, node: Tree) -> Array:
    """lambda = c * N / (N + A), for A actions. An unvisited move adds 1 to N, and its Q is 0."""
    logits, visits = node.children_prior_logits[0], node.children_visits[0]
    count = jnp.maximum(visits, 1).sum()
    pull = settings.c_puct * count / (count + len(logits)) * softmax(logits)
    return optimum(jnp.where(logits > ILLEGAL, jnp.maximum(pull, _TINY), 0), unit_values(node, 0))


class Regularised(SearchPolicy):
    """Dirichlet noise at the root, and the regularised policy for the search, the target and the move."""

    check: ClassVar[Any] = staticmethod(check_regularised)
    ignores: ClassVar[tuple[str, ...]] = (
        *("considered_moves", "value_scale", "visit_offset", "rescale_values"),
        *("first_play", "random_visits"),
    )

    def prepare(self, keys: Array, root: Root) -> tuple[Array, Extras]:
        return add_noise(self.settings, keys, root.logits, self.env), Extras()

    def select_inside(self, node: Tree) -> Array:
        """The move whose share of the visits lags furthest behind the policy."""
        lag = node_policy(self.settings, node) - node.children_visits[0] / node.node_visits[0]
        return first_best(mask(lag, node.children_prior_logits[0] > ILLEGAL))

    def target(self, tree: Tree) -> Array:
        return at_node(functools.partial(node_policy, self.settings), tree)

    def choose(self, keys: Array, tree: Tree, temperature: Array) -> Array:
        policy = self.target(tree)
        return temperatures.sample(keys, policy, temperature, policy.argmax(-1))
