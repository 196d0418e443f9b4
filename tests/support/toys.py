"""Small games with known values, written as a user would write their own."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import envs
from agents import AlphaZero
from envs.base import choose
from envs.cards import Card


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


class Bluff(NamedTuple):
    stage: jax.Array
    first: jax.Array  # which of its two cards Black must play first; unknown until stage 1
    secret: jax.Array
    result: jax.Array


@dataclasses.dataclass(frozen=True)
class Forgetful(envs.Env):
    """A game whose last view does not show the path to it.

    0. Black takes 0.5 (action 0), or plays on (1).
    1. Black draws one of two cards and plays it. Only that action is legal.
    2. White sees it and lays one of two secrets. The one with the other number loses at once.
    3. Black plays its other card, so the table looks the same either way.
    4. Black names the secret, for 1 if right and -1 if wrong.

    Black knows which card came first, and so the secret: playing on is worth 1. Someone who forgot would
    guess, for 0.
    """

    num_actions = 2
    max_steps = 5
    perfect_information = False

    def init(self, key):
        return Bluff(jnp.int32(0), jax.random.randint(key, (), 0, 2), jnp.int32(0), jnp.float32(0))

    def step(self, state, action):
        stage = state.stage
        endings = [(stage == 0) & (action == 0), (stage == 2) & (action != state.first), stage == 4]
        result = jnp.select(endings, [0.5, 1.0, jnp.where(action == state.secret, 1.0, -1.0)], 0.0)
        secret = jnp.where(stage == 2, action, state.secret)
        return choose(
            stage == 5, state, Bluff(jnp.where(result != 0, 5, stage + 1), state.first, secret, result)
        )

    def observe(self, state):
        return jnp.stack([state.stage, state.first * ((state.stage > 0) & (state.stage < 4))])

    def determinize(self, state, key):
        return choose(state.stage == 0, self.init(key), state)

    def legal_action_mask(self, state):
        forced = jnp.select(
            [state.stage == 1, state.stage == 3], [state.first, 1 - state.first], jnp.arange(2)
        )
        return (forced == jnp.arange(2)) & (state.stage < 5)

    def current_player(self, state):
        return (state.stage == 2).astype(int)

    def is_terminal(self, state):
        return state.stage == 5

    def rewards(self, state):
        return state.result * jnp.array([1.0, -1.0])


class MoreCards(envs.Cards):
    """A user's table, with combinations that the usual one lacks."""

    table = (
        *envs.Cards.table[:3],
        Card("Wall", "minion", 0, copies=4, health=15, on_attack=("burn",), on_death=("heal",) * 3),
        Card("Feast", "spell", 1, copies=4, target="friend", attack=9, health=9, on_attack=("draw", "draw")),
        Card("Study", "spell", 0, copies=2, effects=("draw", "draw", "burn")),
        Card("Parry", "secret", 1, copies=3, trigger="attack", cancels=True, damage=1),
        Card("Spike", "secret", 1, copies=2, trigger="attack", damage=2, effects=("heal",)),
        Card("Echo", "secret", 1, copies=2, trigger="spell", damage=3),
    )


class Row(NamedTuple):
    left: jax.Array
    right: jax.Array
    lead: jax.Array  # Black's


@dataclasses.dataclass(frozen=True)
class Ends(envs.Env):
    """Each takes a number from either end of a row. The reward is the lead, as a share of the row's sum."""

    row = (3, 9, 1, 2, 7, 4, 8, 5, 11, 6, 2, 13)
    num_actions = 2
    max_steps = len(row)

    def init(self, key):
        return Row(jnp.int32(0), jnp.int32(len(self.row) - 1), jnp.int32(0))

    def step(self, state, action):
        taken = jnp.array(self.row)[jnp.where(action == 0, state.left, state.right)]
        lead = state.lead + taken * (1 - 2 * self.current_player(state))
        after = Row(state.left + (action == 0), state.right - (action != 0), lead)
        return choose(self.is_terminal(state), state, after)

    def observe(self, state):
        return jnp.array(state, float)

    def legal_action_mask(self, state):
        return jnp.full(2, ~self.is_terminal(state))

    def current_player(self, state):
        return (state.right - state.left + 1) % 2

    def is_terminal(self, state):
        return state.left > state.right

    def rewards(self, state):
        return self.is_terminal(state) * state.lead / sum(self.row) * jnp.array([1.0, -1.0])


class ScoredEnds(Ends):
    """The same, with the lead itself as its margin."""

    def score(self, state):
        return state.lead * jnp.array([1.0, -1.0])


@dataclasses.dataclass(frozen=True)
class Monologue(envs.Env):
    """Black moves once. White then says `length` binary digits, and loses. The state is (moves, digits).

    With a `fault` it breaks the contract. White `repeats` a position for ever, `counts` its moves for ever,
    or is `stuck` without a move.
    """

    length: int = 29
    fault: str = "none"
    num_actions = 2

    @property
    def max_steps(self):
        return self.length + 1

    def init(self, key):
        return jnp.zeros(2, jnp.int32)

    def step(self, state, action):
        moves = 1 if self.fault == "repeats" else state[0] + 1
        digits = 2 * state[1] + action if self.fault == "none" else 0
        return jnp.where(self.is_terminal(state), state, jnp.array([moves, digits], jnp.int32))

    def observe(self, state):
        return state.astype(float)

    def legal_action_mask(self, state):
        return jnp.full(2, state[0] == 0 if self.fault == "stuck" else ~self.is_terminal(state))

    def current_player(self, state):
        return jnp.minimum(state[0], 1)

    def is_terminal(self, state):
        return (state[0] >= self.max_steps) & (self.fault == "none")

    def rewards(self, state):
        return self.is_terminal(state) * jnp.array([1.0, -1.0])
