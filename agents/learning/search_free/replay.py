"""The search-free replay window: each lane's latest moves in the order of play, [lanes, length, ...]."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from agents.learning.replay import example_keys, restore, symmetry_tables
from envs import Env

_DRAWS_PER_EXAMPLE = 4


class Move(NamedTuple):
    """A move of self-play. `value` and `moves_left` are the network's view of the position before it."""

    observation: Array  # see agents.learning.replay.store
    action: Array
    player: Array
    value: Array  # of the best move, for Black
    moves_left: Array
    learnable: Array  # false if held out
    ended: Array  # the move ended the game
    result: Array  # Black's reward, if so


class Labels(NamedTuple):
    chance: Array  # of the mover winning after the move; a draw is a half
    moves_left: Array  # that move included
    usable: Array


class Examples(NamedTuple):
    observation: Array
    action: Array
    labels: Labels
    keys: Array | None = None  # for dropout


def label(lane: Move, length_penalty: float, td_lambda: Array | float) -> Labels:
    """Labels one lane, from its newest move back.

    At lambda 1, the winner's move k plies before the last gets 1/2 + 1/2 (1 - gamma)^(2 floor(k / 2)), and
    k + 1 moves left. Below 1, each ply back mixes in 1 - lambda of the network's view of the next position.
    """

    def back(later: tuple[Array, ...], move: Move) -> tuple[tuple[Array, ...], Labels]:
        value, left, plies, finished = later
        plies, finished = jnp.where(move.ended, 0, plies + 1), finished | move.ended
        kept = jnp.where(plies % 2, 1, (1 - length_penalty) ** 2)
        value, left = jnp.where(move.ended, move.result, kept * value), jnp.where(move.ended, 1, left + 1)
        labels = Labels((1 + jnp.where(move.player == 0, value, -value)) / 2, left, finished & move.learnable)
        mixed = (
            td_lambda * x + (1 - td_lambda) * y for x, y in ((value, move.value), (left, move.moves_left))
        )
        return (*mixed, plies, finished), labels

    start: tuple[Array, ...] = (jnp.float32(0), jnp.float32(0), jnp.int32(0), jnp.bool(False))
    return jax.lax.scan(back, start, lane, reverse=True)[1]


def by_reply(lane: Move, labels: Labels, chosen: Array) -> Labels:
    """The `chosen` moves, bool[length], get the network's view of the position that they lead to."""
    following = jnp.roll(lane.value, -1) * (1 - 2 * lane.player)
    return labels._replace(chance=jnp.where(chosen & ~lane.ended, (1 + following) / 2, labels.chance))


def sample(env: Env, key: Array, window: Move, labels: Labels, size: int, augment: bool) -> Examples:
    """Draws usable moves uniformly, each under a random symmetry.

    Most slots are usable, so it draws more than it needs and keeps those that are. `usable` marks any that
    it could not replace.
    """
    lane_key, slot_key, symmetry_key = jax.random.split(key, 3)
    lanes, slots = (
        jax.random.randint(key, (_DRAWS_PER_EXAMPLE * size,), 0, count)
        for key, count in zip((lane_key, slot_key), labels.usable.shape, strict=True)
    )
    kept = jnp.argsort(~labels.usable[lanes, slots])[:size]
    stored, action, labels = jax.tree.map(
        lambda x: x[lanes[kept], slots[kept]], (window.observation, window.action, labels)
    )
    observation = restore(env, stored)
    if augment and env.symmetries:
        which = jax.random.randint(symmetry_key, (size,), 0, len(env.symmetries))
        observation = jnp.take_along_axis(observation, jnp.asarray(symmetry_tables(env)[0])[which], -1)
        action = jnp.stack([symmetry.actions for symmetry in env.symmetries])[which, action]
    return Examples(
        observation.reshape(size, *env.observation_shape), action, labels, example_keys(key, size)
    )
