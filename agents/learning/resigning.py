"""Resigning in self-play, so that the search is spent on games that are still open."""

import jax
import jax.numpy as jnp
from jax import Array

from agents.learning.replay import Position


def plays_out(lanes: Array, share: float) -> Array:
    """Whether each of these lanes, by its number over all devices, is of the share that never resigns.

    They are evenly spaced from lane 0, so that every device has its part of them.
    """
    return jnp.ceil((lanes + 1) * share) > jnp.ceil(lanes * share)


def resigned(position: Position, worst: Array, owners: Array | None, keys: Array) -> Position:
    """Ends each game whose mover's search value is below `worst`, with that value as its result.

    Args:
      position: [lanes].
      worst: [lanes].
      owners: [lanes, points], the network's logits of the mover ending up with each point. The owners of a
        resigned game are drawn from them, since its board does not show them yet.
      keys: [lanes].
    """
    side = 1 - 2 * position.player
    resigns = _gives_up(position, worst)
    ownership = position.ownership
    if ownership is not None and owners is not None:
        drawn = jnp.where(jax.vmap(jax.random.bernoulli)(keys, jax.nn.sigmoid(owners)), 1, -1) * side[:, None]
        ownership = jnp.where(resigns[:, None], drawn.astype(ownership.dtype), ownership)
    return position._replace(
        ended=position.ended | resigns,
        result=jnp.where(resigns, position.value, position.result),
        blunder=position.blunder & ~resigns,  # The move has no part in that result.
        ownership=ownership,
    )


def would_resign(lane: Position, ends: Array, worst: Array | float) -> tuple[Array, Array]:
    """Of one lane's played-out games, how many a side would have resigned, and how many of those wrongly.

    Args:
      lane: [slots], of replay.
      ends: [slots], the slot at which each position's game ended, or -1 if that game is not to count.
    """
    given_up = jnp.where(_gives_up(lane, worst), ends, -1)
    is_first = jnp.diff(jax.lax.cummax(given_up), prepend=-1) > 0  # A later game has a later end.
    has_lost = lane.result[ends] * (1 - 2 * lane.player) < 0
    return is_first.sum(), (is_first & ~has_lost).sum()


def _gives_up(position: Position, worst: Array | float) -> Array:
    return (position.value * (1 - 2 * position.player) < worst) & ~position.ended
