"""Playing by the ratings."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from agents.agent import SearchingAgent, unsearched
from agents.learning.network import Params, call, shown
from agents.search import Analysis
from agents.search.loop import mask
from agents.settings import SettingError
from envs import BoardEnv, Env, State
from envs.base import Symmetry

_LARGEST_LOGIT = 1e4


class Ratings(NamedTuple):
    logits: Array  # [B, A]: the sigmoid is the mover's chance to win after each move
    moves_left: Array | None  # [B, A]: the log of the game's remaining length, that move included
    params: Params  # with the batch statistics updated, in training


def half_turn(env: Env) -> Symmetry | None:
    """The symmetry that turns the board by 180 degrees, if the game has it."""
    area = env.grid.area if isinstance(env, BoardEnv) else 0
    turns = (s for s in env.symmetries if area and np.array_equal(s.actions[:area], np.arange(area)[::-1]))
    return next(turns, None)


def rate(
    env: Env,
    network: nn.Module,
    params: Params,
    observations: Array,
    rotate: bool,
    training: bool = False,
    keys: Array | None = None,
) -> Ratings:
    """Applies a network through the game's canonical view, and with `rotate` to the turned board too."""
    count, turn = len(observations), half_turn(env) if rotate else None
    if turn:
        entries = turn.observation(np.arange(observations[0].size).reshape(observations.shape[1:]))
        observations = jnp.concatenate([observations, observations.reshape(count, -1)[:, entries]])
    views, indices = shown(env, network, observations)
    (logits, second), _, params = call(network, params, views, training, keys)
    with_length = getattr(getattr(network, "settings", None), "moves_left", False)
    if with_length and (second is None or second.shape != logits.shape):
        raise SettingError(
            "network.moves_left needs a network with that output, such as network.name ratings"
        )

    def by_action(output: Array) -> Array:
        output = output.astype(jnp.float32)
        output = output if indices is None else jnp.take_along_axis(output, indices, -1)
        return (output[:count] + output[count:, turn.actions]) / 2 if turn else output

    logits = by_action(logits)
    if env.has_swap:  # It hands the opponent this very position, so it is as good as the best stone is bad.
        empty = ~observations[:count, ..., :2].any(-1).reshape(count, -1)
        logits = logits.at[:, -1].set(-jnp.where(empty, logits[:, :-1], -_LARGEST_LOGIT).max(-1))
    return Ratings(logits, by_action(second) if with_length else None, params)


def best_move(ratings: Ratings, legal: Array, certainty: float) -> Array:
    """The best-rated move; or, if moves left are predicted, the quickest of those all but certain to win."""
    best = mask(ratings.logits, legal).argmax(-1)
    if ratings.moves_left is None:
        return best
    certain = legal & (jax.nn.sigmoid(ratings.logits) > certainty)
    return jnp.where(certain.any(-1), mask(-ratings.moves_left, certain).argmax(-1), best)


class RatingAgent(SearchingAgent, kw_only=True):
    """Its policy is the softmax of the logits. Given simulations, it searches with that prior."""

    rotate: bool = struct.field(pytree_node=False)
    certainty: float
    opens_evenly: bool = struct.field(pytree_node=False, default=False)

    def look(self, keys: Array, states: State) -> Analysis:
        observations, legal = jax.vmap(self.env.observe)(states), jax.vmap(self.env.legal_action_mask)(states)
        ratings = rate(self.env, self.network, self.params, observations, self.rotate)
        if self.opens_evenly and self.env.has_swap:  # The opponent takes the better side of a first stone.
            first = ~observations[..., :2].reshape(len(legal), -1).any(-1, keepdims=True)
            ratings = ratings._replace(logits=jnp.where(first, -abs(ratings.logits), ratings.logits))
        logits = mask(ratings.logits, legal)
        values = jnp.tanh(logits / 2)  # 2 sigmoid - 1
        action = best_move(ratings, legal, self.certainty)
        analysis = unsearched(action, jax.nn.softmax(logits), values.max(-1) * legal.any(-1))
        return analysis._replace(values=jnp.where(legal, values, jnp.nan))

    def evaluate(self, keys: Array, states: State) -> tuple[Array, Array]:
        found = self.look(keys, states)
        return jnp.log(jnp.maximum(found.prior, 1e-30)), found.value
