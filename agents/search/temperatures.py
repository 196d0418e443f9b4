"""The temperatures of self-play, each for a batch of games. `moves` [B] counts the moves made so far."""

import jax
import jax.numpy as jnp
from jax import Array

from agents.search.loop import mask
from agents.settings.search import SearchSettings


def softmax_temperature(settings: SearchSettings, moves: Array) -> Array:
    """[B, 1]: T = final + (softmax_temp - final) / 2^(moves / half_life), or softmax_temp throughout."""
    left = 0.5 ** (moves / jnp.maximum(settings.softmax_half_life, 1e-9))
    decayed = settings.softmax_temp_final + (settings.softmax_temp - settings.softmax_temp_final) * left
    return jnp.where(settings.softmax_half_life > 0, decayed, settings.softmax_temp)[:, None]


def move_temperature(settings: SearchSettings, moves: Array) -> Array:
    """[B]: `random_temp` for the first `random_moves` moves, then 0."""
    return jnp.where(moves < settings.random_moves, settings.random_temp, 0.0)


def sample(keys: Array, weights: Array, temperature: Array, best: Array) -> Array:
    """Draws in proportion to weights^(1/T). Gives `best` where T is 0 or no weight is positive."""
    noise = jax.vmap(lambda key: jax.random.gumbel(key, weights.shape[1:]))(keys)
    drawn = jnp.argmax(mask(jnp.log(weights) + temperature[:, None] * noise, weights > 0), -1)
    return jnp.where((temperature > 0) & (weights > 0).any(-1), drawn, best)


def is_blunder(settings: SearchSettings, moves: Array, policy: Array, action: Array) -> Array:
    """Whether a sampled move's weight is below `blunder_threshold` times the best move's."""
    weight = jnp.take_along_axis(policy, action[:, None], -1)[:, 0]
    return (move_temperature(settings, moves) > 0) & (weight < settings.blunder_threshold * policy.max(-1))


def policy_target(settings: SearchSettings, policy: Array) -> Array:
    """policy^(1/`target_temp`), normalised."""
    return jax.nn.softmax(mask(jnp.log(policy) / settings.target_temp, policy > 0))
