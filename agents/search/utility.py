"""What a finished game is worth to a search, and to the value that is learnt from it."""

import math

import jax.numpy as jnp
from jax import Array

from envs import Env, State


def has_margin(env: Env) -> bool:
    return type(env).score is not Env.score


def utility(env: Env, state: State, score_weight: float) -> Array:
    """float[2] by player: reward * (1 - w + w * tanh(|margin| / the board's side)), for w = `score_weight`.

    With w = 0 all losses are alike, so the side that is behind plays anything. The board's side is taken
    as the root of the number of actions.
    """
    rewards = env.rewards(state)
    if not score_weight or not has_margin(env):
        return rewards
    size = jnp.tanh(jnp.abs(env.score(state)) / math.sqrt(env.num_actions))
    return rewards * (1 - score_weight + score_weight * size)
