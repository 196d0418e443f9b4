"""Keeping the positions that grade a network out of its training.

Self-play does meet them, above all on a small board. They are known by a 32-bit hash of the view
that the network gets, so the same position with the colours exchanged is caught too.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import Env
from envs.hashing import scramble


@functools.partial(jax.jit, static_argnums=0)
def fingerprints(env: Env, observations: Array) -> Array:
    """uint32[B]."""
    return view_fingerprints(jax.vmap(env.canonical)(observations)[0])


def view_fingerprints(views: Array) -> Array:
    """The same, from the canonical views [B, ...]."""
    views = views.reshape(len(views), -1)
    stream = np.random.RandomState(0)  # NumPy has frozen this one.
    weights = stream.randint(0, 2**32, size=views.shape[1], dtype=np.uint32)
    if jnp.issubdtype(views.dtype, jnp.floating):  # A whole number counts as it would in an integer.
        bits = scramble(jax.lax.bitcast_convert_type(views.astype(jnp.float32), jnp.uint32))
        views = jnp.where(views % 1 == 0, views.astype(jnp.int32).astype(jnp.uint32), bits)
    return (views.astype(jnp.uint32) * weights).sum(-1, dtype=jnp.uint32)


def symmetric_fingerprints(env: Env, observations: np.ndarray) -> np.ndarray:
    """uint32[symmetries, B]: those of every image of each position."""
    entries = np.arange(observations[0].size).reshape(observations.shape[1:])
    orders = [symmetry.observation(entries) for symmetry in env.symmetries] or [entries]
    flat = observations.reshape(len(observations), -1)
    return np.stack([fingerprints(env, flat[:, order]) for order in orders])


def contains(env: Env, table: Array | None, observations: Array) -> Array:
    """bool[B]: whether each position is in a sorted table of fingerprints."""
    if table is None:
        return jnp.zeros(len(observations), bool)
    table, wanted = jnp.asarray(table), fingerprints(env, observations)
    return table[jnp.minimum(jnp.searchsorted(table, wanted), len(table) - 1)] == wanted
