"""mctx's two policies, with its arguments and results, on a loop that touches only a simulation's path.

They need none of our games: change `mctx.` to `agents.search.` in the call. B is the batch and A the actions.
"""

import functools
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from mctx import Tree

from agents.search import any_model, rows
from agents.search.gumbel import halving_schedule
from agents.search.nodes import at_node
from envs.hashing import scramble

QTransform = Callable[[Tree, Any], Array]
_LOCAL = (
    mctx.qtransform_by_min_max,
    mctx.qtransform_by_parent_and_siblings,
    mctx.qtransform_completed_by_mix_value,
)


def gumbel_muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | Array | None = None,
    loop_fn: Callable[..., Any] = jax.lax.fori_loop,
    *,
    qtransform: QTransform = mctx.qtransform_completed_by_mix_value,
    max_num_considered_actions: int = 16,
    gumbel_scale: ArrayLike = 1.0,
) -> mctx.PolicyOutput:
    """`mctx.gumbel_muzero_policy`: the same visits, targets and actions from the same key.

    Args:
      params: passed to `recurrent_fn`.
      rng_key: one key.
      root: prior logits [B, A], values [B] and embeddings [B, ...].
      recurrent_fn: (params, key, actions [B], embeddings) to (`mctx.RecurrentFnOutput`, embeddings).
      num_simulations: how many nodes are evaluated.
      invalid_actions: [B, A], 1 for the root's moves that may not be played.
      max_depth: the most edges in a path. It may be traced.
      loop_fn: runs the simulations, as `jax.lax.fori_loop` does.
      qtransform: (unbatched tree, node) to its action values [A]. mctx's own, and partials of them,
        are fastest, since they are known to read that node alone.
      max_num_considered_actions: root moves that enter the halving.
      gumbel_scale: of the noise; 0 plays to win.
    """
    logits = _masked(root.prior_logits, invalid_actions)
    rng_key, noise_key = jax.random.split(rng_key)
    noise = gumbel_scale * jax.random.gumbel(noise_key, logits.shape, logits.dtype)
    most = min(max_num_considered_actions, logits.shape[1])
    schedules = np.array([halving_schedule(moves, max(num_simulations, 1)) for moves in range(most + 1)])

    def best(tree: Tree, due: Array, values: Array) -> Array:
        """Of the root's moves with so many visits, the one with the highest noise + logit + value."""
        prior = tree.children_prior_logits[Tree.ROOT_INDEX]
        score = jnp.maximum(tree.extra_data.root_gumbel + (prior - rows.largest(prior)) + values, -1e9)
        waiting = (tree.children_visits[Tree.ROOT_INDEX] == due) & (tree.root_invalid_actions == 0)
        return rows.first_best(jnp.where(waiting, score, -jnp.inf))

    def halve(tree: Tree, node: Any) -> Array:
        moves = jnp.minimum((tree.root_invalid_actions == 0).sum(), most)
        return best(tree, jnp.asarray(schedules)[moves, tree.node_visits[node] - 1], qtransform(tree, node))

    def follow(tree: Tree, node: Any) -> Array:
        policy = rows.softmax(tree.children_prior_logits[node] + qtransform(tree, node))
        return rows.first_best(policy - tree.children_visits[node] / tree.node_visits[node])

    def finish(tree: Tree) -> tuple[Array, Array]:
        values = qtransform(tree, Tree.ROOT_INDEX)
        return best(tree, tree.children_visits[Tree.ROOT_INDEX].max(), values), values

    tree = any_model.search(
        functools.partial(recurrent_fn, params),
        rng_key,
        root.replace(prior_logits=logits),
        (halve, follow),
        local=_is_local(qtransform),
        simulations=num_simulations,
        max_depth=max_depth,
        invalid_actions=invalid_actions,
        extra_data=mctx.GumbelMuZeroExtraData(root_gumbel=noise),
        loop_fn=loop_fn,
    )
    action, values = at_node(finish, tree) if _is_local(qtransform) else jax.vmap(finish)(tree)
    weights = jax.nn.softmax(_masked(logits + values, invalid_actions))
    return mctx.PolicyOutput(action=action, action_weights=weights, search_tree=tree)


def muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | Array | None = None,
    loop_fn: Callable[..., Any] = jax.lax.fori_loop,
    *,
    qtransform: QTransform = mctx.qtransform_by_parent_and_siblings,
    dirichlet_fraction: ArrayLike = 0.25,
    dirichlet_alpha: ArrayLike = 0.3,
    pb_c_init: ArrayLike = 1.25,
    pb_c_base: ArrayLike = 19652,
    temperature: ArrayLike = 1.0,
) -> mctx.PolicyOutput:
    """`mctx.muzero_policy`: the same visits, targets and actions from the same key, except after a tie.

    Scores within 1e-7 of one another are still told apart at random, but not by mctx's random numbers, which
    would cost more than the rest of a descent. The first arguments are those of `gumbel_muzero_policy`.

    Args:
      dirichlet_fraction: the share of noise in the root's prior.
      dirichlet_alpha: that noise's concentration.
      pb_c_init: c1 in MuZero's PUCT.
      pb_c_base: c2.
      temperature: the action is drawn in proportion to visits^(1 / temperature).
    """
    rng_key, noise_key, search_key = jax.random.split(rng_key, 3)
    chex.assert_rank(root.prior_logits, 2)
    batch, actions = root.prior_logits.shape
    noise = jax.random.dirichlet(noise_key, jnp.full(actions, dirichlet_alpha), (batch,))
    prior = (1 - dirichlet_fraction) * jax.nn.softmax(root.prior_logits) + dirichlet_fraction * noise
    spacing = np.arange(1, actions + 1, dtype=np.uint32) * np.uint32(0x9E3779B9)

    def scores(tree: Tree, node: Any) -> Array:
        visits, prior = tree.node_visits[node], rows.softmax(tree.children_prior_logits[node])
        c = pb_c_init + jnp.log((visits + pb_c_base + 1.0) / pb_c_base)
        explore = jnp.sqrt(visits) * c * prior / (tree.children_visits[node] + 1)
        # The lot depends on nothing but the node, so that a stored choice stays true.
        place = tree.parents[node] * actions + tree.action_from_parent[node]
        lots = scramble(
            scramble(tree.extra_data + place.astype(jnp.uint32)) + visits.astype(jnp.uint32) + spacing
        )
        values = qtransform(tree.replace(extra_data=None), node)
        return values + explore + (lots >> 8).astype(jnp.int32) * np.float32(1e-7 / 2**24)

    def at_root(tree: Tree, node: Any) -> Array:
        return rows.first_best(jnp.where(tree.root_invalid_actions, -jnp.inf, scores(tree, node)))

    tree = any_model.search(
        functools.partial(recurrent_fn, params),
        search_key,
        root.replace(prior_logits=_masked(_logarithm(prior), invalid_actions)),
        (at_root, lambda tree, node: rows.first_best(scores(tree, node))),
        local=_is_local(qtransform),
        simulations=num_simulations,
        max_depth=max_depth,
        invalid_actions=invalid_actions,
        extra_data=jax.random.bits(jax.random.fold_in(noise_key, batch), (batch,), jnp.uint32),
        loop_fn=loop_fn,
    ).replace(extra_data=None)
    weights = tree.summary().visit_probs
    logits = _logarithm(weights)
    logits = (logits - logits.max(-1, keepdims=True)) / jnp.maximum(temperature, jnp.finfo(logits.dtype).tiny)
    action = jax.random.categorical(rng_key, logits)
    return mctx.PolicyOutput(action=action, action_weights=weights, search_tree=tree)


def _is_local(qtransform: Any) -> bool:
    return _is_local(qtransform.func) if isinstance(qtransform, functools.partial) else qtransform in _LOCAL


def _masked(logits: Array, invalid: Array | None) -> Array:
    if invalid is None:
        return logits
    chex.assert_equal_shape([logits, invalid])
    return jnp.where(invalid, jnp.finfo(logits.dtype).min, logits - logits.max(-1, keepdims=True))


def _logarithm(shares: Array) -> Array:
    return jnp.log(jnp.maximum(shares, jnp.finfo(shares.dtype).tiny))
