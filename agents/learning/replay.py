"""The replay window: each lane's latest positions in the order of play, [lanes, length, ...].

A lane plays one game after another. Labels are worked out afresh from the whole window, so a game
that spans generations is labelled like any other once it ends.
"""

import math
from collections.abc import Collection
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.games import Game
from envs import Env

Window = TypeVar("Window")


class Position(NamedTuple):
    """A position of self-play and what its move led to. All zeros is an empty slot."""

    observation: Array  # see `store`
    legal: Array  # bool[A]
    policy: Array  # float16[A]
    value: Array  # the search's, for Black
    player: Array
    blunder: Array
    learnable: Array  # false if held out
    ended: Array  # the move ended the game
    result: Array  # Black's reward, if so
    ownership: Array | None = None  # after the move, for Black
    finals: dict[str, Array] | None = None  # after the move, what each head keeps of a game's last state
    game: Game | None = None  # before the move, if the learner keeps states
    action: Array | None = None  # the move, if the learner keeps actions


class Labels(NamedTuple):
    value: Array  # the target, for the mover
    usable: Array
    dropped: Array  # for a later blunder
    end: Array  # the slot of the game's last move; -1 while it goes on
    order: Array  # the lane's slots, usable ones first


class Examples(NamedTuple):
    """A batch B of positions to learn from, each under one of the game's symmetries. A counts the actions.

    Attributes:
      observation: [B, ...].
      legal: bool[B, A].
      policy: [B, A], the search's.
      value: [B], the target for the mover.
      policy_weight: [B], 0 for an example that is not to be learnt from.
      value_weight: [B], the same for whatever depends on how its game ended.
      ownership: [B, points], in a game of territory: 1 where the mover ended up with the point, or -1.
        If it was resigned, as the head `ownership` predicted.
      result: [B], the game's reward for the mover. If it was resigned, the value then: take its sign.
      player: int[B], the mover.
      finals: by head, what its `final` gave for the game's last state.
      keys: uint32[B, ...], for dropout.
      action: int[B], the move that was played, if the learner keeps actions.
    """

    observation: Array
    legal: Array
    policy: Array
    value: Array
    policy_weight: Array
    value_weight: Array
    ownership: Array | None
    result: Array | None = None
    player: Array | None = None
    finals: dict[str, Array] | None = None
    keys: Array | None = None
    action: Array | None = None


def example_keys(key: Array, size: int) -> Array:
    """Keys that have nothing to do with those by which the examples were drawn, as plain arrays."""
    return jax.random.key_data(jax.random.split(jax.random.fold_in(key, 2**31), size))


def store(observation: Array) -> Array:
    """One observation, flat, and eight to a byte if it is boolean."""
    return jnp.packbits(observation.ravel()) if observation.dtype == bool else observation.ravel()


def restore(env: Env, stored: Array) -> Array:
    """The inverse, for a batch, which stays flat."""
    seen = jax.eval_shape(lambda: env.observe(env.init(jax.random.key(0))))
    return jnp.unpackbits(stored, -1, seen.size).astype(bool) if seen.dtype == bool else stored


def weighted_mean(values: Array, weights: Array) -> Array:
    """The mean of values [B] by weights [B] of 0 or 1; 0 if all are 0.

    Both sums are floats, so that XLA can add them up over the devices in one all-reduce.
    """
    return (values * weights).sum() / jnp.maximum(weights.sum(dtype=jnp.float32), 1)


def append(window: Window, latest: Window) -> Window:
    return jax.tree.map(lambda old, new: jnp.concatenate([old[:, new.shape[1] :], new], 1), window, latest)


def label(lane: Position, td_lambda: float, discount: float = 1.0) -> Labels:
    """Labels one lane, from its newest position back.

    target(t) = discount * ((1 - lambda) * search value(t) + lambda * target(t + 1)), and after the last move
    the target is the result. Positions before a game's last blunder are dropped.
    """

    def back(later: tuple[Array, ...], now: tuple[Array, Position]) -> tuple[tuple[Array, ...], Labels]:
        (target, spoiled, end), (slot, position) = later, now
        following = jnp.where(position.ended, position.result, target)
        target = discount * ((1 - td_lambda) * position.value + td_lambda * following)
        spoiled, end = spoiled & ~position.ended, jnp.where(position.ended, slot, end)
        usable = position.learnable & (end >= 0) & ~spoiled
        labels = Labels(jnp.where(position.player == 0, target, -target), usable, spoiled, end, slot)
        return (target, spoiled | position.blunder, end), labels

    start: tuple[Array, ...] = (jnp.float32(0), jnp.bool(False), jnp.int32(-1))
    _, labels = jax.lax.scan(back, start, (jnp.arange(len(lane.ended)), lane), reverse=True)
    return labels._replace(order=jnp.argsort(~labels.usable))


def sample(
    env: Env,
    key: Array,
    window: Position,
    labels: Labels,
    size: int,
    augment: bool,
    by_point: Collection[str] = (),
) -> Examples:
    """Draws usable positions uniformly, each under a random symmetry. With none, all weights are 0.

    `by_point` names the `finals` that a symmetry rearranges.
    """
    slot_key, symmetry_key = jax.random.split(key)
    counts = labels.usable.sum(1)
    starts = jnp.cumsum(counts) - counts
    drawn = jax.random.randint(slot_key, (size,), 0, counts.sum())
    lanes = jnp.searchsorted(starts, drawn, side="right", method="compare_all") - 1
    at = lanes, labels.order[lanes, drawn - starts[lanes]]
    position, labels = jax.tree.map(lambda x: x[at], (window, labels))
    result, finals = jax.tree.map(lambda x: x[lanes, labels.end], (window.result, window.finals or {}))

    observation = restore(env, position.observation)
    legal, policy = position.legal, position.policy.astype(jnp.float32)
    ownership, action = None, position.action
    if window.ownership is not None:
        ownership = window.ownership[lanes, labels.end] * (1 - 2 * position.player[:, None])
    if augment and env.symmetries:
        which = jax.random.randint(symmetry_key, (size,), 0, len(env.symmetries))
        entries, actions = (jnp.asarray(table)[which] for table in symmetry_tables(env))
        observation = jnp.take_along_axis(observation, entries, -1)
        legal, policy = (jnp.take_along_axis(x, actions, -1) for x in (legal, policy))
        if ownership is not None:
            ownership = jnp.take_along_axis(ownership, actions[:, : ownership.shape[1]], -1)
        if action is not None:
            action = (actions == action[:, None]).argmax(-1)
        for name in finals.keys() & set(by_point):
            finals[name] = jnp.take_along_axis(finals[name], actions[:, : finals[name].shape[1]], -1)
    # The result of a game says little about the position in which its last blunder was chosen.
    weights = labels.usable, labels.usable & ~position.blunder
    observation = observation.reshape(size, *env.observation_shape)
    result, keys = result * (1 - 2 * position.player), example_keys(key, size)
    others = ownership, result, position.player, finals, keys, action
    return Examples(observation, legal, policy, labels.value, *weights, *others)


def symmetry_tables(env: Env) -> tuple[np.ndarray, np.ndarray]:
    """For each symmetry, where each entry of a flat observation, and each action, comes from."""
    entries = np.arange(math.prod(env.observation_shape)).reshape(env.observation_shape)
    return (
        np.stack([symmetry.observation(entries).ravel() for symmetry in env.symmetries]),
        np.stack([np.argsort(symmetry.actions) for symmetry in env.symmetries]),
    )
