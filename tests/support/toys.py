"""Small games with known values, written as a user would write their own."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import envs
from agents.alphazero import AlphaZero
from envs.base import choose


class Walk(NamedTuple):
    node: jax.Array
    offender: jax.Array


@dataclasses.dataclass(frozen=True)
class RandomTree(envs.Env):
    """Three moves of three choices. Who moves, and each leaf's reward, are random tables."""

    seed: int = 0
    num_actions = 3
    max_steps = 3

    @property
    def movers(self):
        return np.append(0, np.random.default_rng(self.seed).integers(0, 2, 39))

    @property
    def payoffs(self):
        return np.random.default_rng(self.seed).permutation(np.linspace(-1, 1, 40, dtype=np.float32))

    def minimax(self, node):
        """For player 0."""
        if node >= 13:
            return self.payoffs[node]
        return (min if self.movers[node] else max)(self.minimax(3 * node + 1 + a) for a in range(3))

    def init(self, key):
        return Walk(jnp.int32(0), jnp.int32(-1))

    def step(self, state, action):
        legal = (action >= 0) & (action < 3)
        after = choose(legal, state._replace(node=3 * state.node + 1 + action), self._forfeit(state))
        return choose(self.is_terminal(state), state, after)

    def _forfeit(self, state):
        return state._replace(offender=self.current_player(state))

    def observe(self, state):
        return jax.nn.one_hot(state.node, 40)

    def legal_action_mask(self, state):
        return jnp.full(3, ~self.is_terminal(state))

    def current_player(self, state):
        return jnp.asarray(self.movers)[state.node]

    def is_terminal(self, state):
        return (state.node >= 13) | (state.offender >= 0)

    def rewards(self, state):
        black = jnp.where(state.node >= 13, jnp.asarray(self.payoffs)[state.node], 0)
        return jnp.where(state.offender >= 0, 2 * state.offender - 1, black) * jnp.array([1.0, -1.0])


@dataclasses.dataclass(frozen=True)
class Bandit(envs.Env):
    """One move, which pays a fixed reward."""

    payoffs: tuple = (0.2, 0.1, 0.0, -0.6)
    max_steps = 1

    @property
    def num_actions(self):
        return len(self.payoffs)

    def init(self, key):
        return jnp.int32(-1)

    def step(self, state, action):
        return jnp.where(state < 0, action, state)

    def observe(self, state):
        return jnp.ones(1)

    def legal_action_mask(self, state):
        return jnp.full(self.num_actions, state < 0)

    def current_player(self, state):
        return jnp.int32(0)

    def is_terminal(self, state):
        return state >= 0

    def rewards(self, state):
        return jnp.where(state < 0, 0, jnp.array(self.payoffs)[state]) * jnp.array([1.0, -1.0])


class Pile(NamedTuple):
    stones: jax.Array
    player: jax.Array
    key: jax.Array


@dataclasses.dataclass(frozen=True)
class Nim(envs.Env):
    """Take one or two stones from a random pile; whoever takes the last wins. Its state holds a typed key."""

    most: int = 8
    num_actions = 2

    @property
    def max_steps(self):
        return self.most

    def init(self, key):
        return Pile(jax.random.randint(key, (), 1, self.most + 1), jnp.int32(0), key)

    def step(self, state, action):
        after = Pile(jnp.maximum(state.stones - 1 - action, 0), 1 - state.player, state.key)
        return choose(self.is_terminal(state), state, after)

    def observe(self, state):
        return jax.nn.one_hot(state.stones, self.most + 1)

    def legal_action_mask(self, state):
        return jnp.arange(2) < state.stones

    def current_player(self, state):
        return state.player

    def is_terminal(self, state):
        return state.stones == 0

    def rewards(self, state):
        return self.is_terminal(state) * jnp.where(jnp.arange(2) == state.player, -1.0, 1.0)


class Normalised(nn.Module):
    """A user's network, with batch statistics."""

    num_actions: int
    settings: object

    @nn.compact
    def __call__(self, observations, training):
        x = nn.Dense(self.settings.channels)(observations.reshape(len(observations), -1).astype(float))
        x = nn.relu(nn.BatchNorm(use_running_average=not training, momentum=0.9)(x))
        return nn.Dense(self.num_actions)(x), jnp.tanh(nn.Dense(1)(x)[:, 0])


class Counting(AlphaZero):
    """A user's learner, which logs one more figure."""

    def loss(self, params, batch):
        loss, (params, losses) = super().loss(params, batch)
        return loss, (params, losses | {"usable_share": batch.policy_weight.mean()})
