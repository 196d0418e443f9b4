"""The usual recipe's self-play, as the peer of ours.

A pgx game, or ours where pgx has none, and stock mctx's Gumbel search with 32 simulations and its defaults.
The network is our own ResNet.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from jax.sharding import Mesh, PartitionSpec
from jax.typing import ArrayLike

from agents.agent import evaluator
from agents.learning.network import NetworkSettings, Params, ResNet
from agents.search.loop import ILLEGAL, mask, transition
from envs import Connect4, Env, Go, State
from envs.base import Symmetry, choose
from envs.pgx_games import Pgx


@dataclasses.dataclass(frozen=True)
class PgxGo(Pgx):
    """pgx's Go at any size."""

    game: str = "go_9x9"
    max_steps: int = 98
    size: int = 7
    komi: float = 9.5

    @property
    def rules(self) -> Any:
        return type(super().rules)(size=self.size, komi=self.komi)

    @property
    def symmetries(self) -> tuple[Symmetry, ...]:
        return Go(self.size, self.komi).symmetries


@dataclasses.dataclass(frozen=True)
class PgxConnect4(Pgx):
    """pgx's Connect Four, with its mirror image."""

    game: str = "connect_four"

    @property
    def symmetries(self) -> tuple[Symmetry, ...]:
        return Connect4().symmetries


@dataclasses.dataclass(frozen=True)
class Paired(Env):
    """One game in two implementations, each for the network that learnt from its planes. The first judges."""

    games: tuple[Env, Env]

    @property
    def num_actions(self) -> int:
        return self.games[0].num_actions

    @property
    def max_steps(self) -> int:
        return self.games[0].max_steps

    def init(self, key: Array) -> State:
        return tuple(game.init(key) for game in self.games)

    def step(self, state: State, action: ArrayLike) -> State:
        return tuple(game.step(own, action) for game, own in zip(self.games, state, strict=True))

    def observe(self, state: State) -> Array:
        return self.games[0].observe(state[0])

    def legal_action_mask(self, state: State) -> Array:
        return self.games[0].legal_action_mask(state[0])

    def current_player(self, state: State) -> Array:
        return self.games[0].current_player(state[0])

    def is_terminal(self, state: State) -> Array:
        return self.games[0].is_terminal(state[0])

    def rewards(self, state: State) -> Array:
        return self.games[0].rewards(state[0])


class Samples(NamedTuple):
    observation: Array
    policy: Array
    value: Array
    finished: Array  # whether the game ended in time to give a value


@dataclasses.dataclass(frozen=True)
class Baseline:
    """An iteration makes `moves` moves in each of `games` lanes.

    `search` is one of mctx's policies.
    """

    env: Env
    settings: NetworkSettings
    simulations: int = 32
    games: int = 64
    moves: int = 128
    devices: int | None = None
    search: Callable[..., mctx.PolicyOutput] = mctx.gumbel_muzero_policy

    @property
    def network(self) -> ResNet:
        return ResNet(self.env.num_actions, self.settings)

    @property
    def mesh(self) -> Mesh:
        return Mesh(jax.devices()[: self.devices], ("lanes",))

    def fresh_params(self, key: Array) -> Params:
        return self.network.init(key, jnp.zeros((1, *self.env.observation_shape)))

    @functools.partial(jax.jit, static_argnums=0)
    def self_play(self, params: Params, key: Array) -> Samples:
        """[games * moves, ...], with the lanes split over all devices."""
        lanes = PartitionSpec("lanes")
        play = jax.shard_map(
            self.play, mesh=self.mesh, in_specs=(PartitionSpec(), lanes), out_specs=lanes, check_vma=False
        )
        return play(params, jax.random.split(key, self.games))

    def play(self, params: Params, keys: Array) -> Samples:
        """One device's lanes."""
        env, evaluate = self.env, evaluator(self.env, self.network, params)
        starts = jax.vmap(env.init)(keys)

        def recurrent_fn(_: None, key: Array, actions: Array, states: State) -> tuple[Any, State]:
            return transition(env, evaluate, keys, actions, states)

        def move(states: State, key: Array) -> tuple[State, tuple[Array, ...]]:
            logits, values = evaluate(keys, states)
            logits = mask(logits, jax.vmap(env.legal_action_mask)(states))
            root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
            found = self.search(None, key, root, recurrent_fn, self.simulations, logits == ILLEGAL)
            after = jax.vmap(env.step)(states, found.action)
            over, mover = jax.vmap(env.is_terminal)(after), jax.vmap(env.current_player)(states)
            reward = jax.vmap(env.rewards)(after)[jnp.arange(len(keys)), mover]
            notes = jax.vmap(env.observe)(states), found.action_weights, reward, over
            return jax.vmap(choose)(over, starts, after), notes

        def back(later: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
            value = jnp.where(now[1], now[0], -later)
            return value, value

        observation, policy, reward, over = jax.lax.scan(move, starts, jax.random.split(keys[0], self.moves))[
            1
        ]
        value = jax.lax.scan(back, jnp.zeros(len(keys)), (reward, over), reverse=True)[1]
        samples = Samples(observation, policy, value, jnp.cumsum(over[::-1], 0)[::-1] > 0)
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), samples)
