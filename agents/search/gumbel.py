"""Gumbel search (Danihelka et al., 2022), with mctx's action selection and q-transform."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from mctx import Tree

from agents.search.loop import Evaluate, Seams, at_node
from agents.search.settings import SearchSettings


def sigma(settings: SearchSettings) -> Callable[[Tree, Array | int], Array]:
    """sigma(q) = (c_visit + most visits) * c_scale * q, with unvisited moves completed."""
    return functools.partial(
        mctx.qtransform_completed_by_mix_value,
        value_scale=settings.value_scale,
        maxvisit_init=settings.visit_offset,
        rescale_values=settings.rescale_values,
    )


def root_noise(keys: Array, actions: int, temperature: Array) -> mctx.GumbelMuZeroExtraData:
    noise = jax.vmap(lambda key: jax.random.gumbel(key, (actions,)))(keys)
    return mctx.GumbelMuZeroExtraData(root_gumbel=temperature[:, None] * noise)


def improved_logits(settings: SearchSettings, tree: Tree) -> Array:
    """[B, A]: the root's logits + sigma(q)."""
    return at_node(lambda root: root.children_prior_logits[0] + sigma(settings)(root, 0), tree)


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

    def follow_policy(node: Tree) -> Array:
        return mctx.gumbel_muzero_interior_action_selection(None, node, 0, 0, qtransform=sigma(settings))

    return Seams(
        evaluate,
        select_root=functools.partial(at_node, halve),
        select_inside=functools.partial(at_node, follow_policy),
        target=lambda tree: jax.nn.softmax(improved_logits(settings, tree)),
    )


def choose(settings: SearchSettings, tree: Tree) -> Array:
    """Of the moves that survived the halving, the one with the highest noise + logit + sigma(q)."""
    visits = tree.children_visits[:, Tree.ROOT_INDEX]
    score = tree.extra_data.root_gumbel + improved_logits(settings, tree)
    return jnp.argmax(jnp.where(visits == visits.max(-1, keepdims=True), score, -jnp.inf), -1)
