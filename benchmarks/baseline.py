"""The usual recipe, as the peer of whole training runs.

A pgx game, or ours where pgx has none; stock mctx's Gumbel search with 32 simulations and its defaults;
Adam on each position once, with no replay and no symmetries. The network is our own ResNet.
"""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import optax
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from agents.agent import evaluator
from agents.learning.network import NetworkSettings, Params, ResNet, predict
from agents.search.loop import ILLEGAL, mask, transition
from envs import Env, Go, State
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


class Samples(NamedTuple):
    observation: Array
    policy: Array
    value: Array
    finished: Array  # whether the game ended in time to give a value


@dataclasses.dataclass(frozen=True)
class Baseline:
    """An iteration makes `moves` moves in each of `games` lanes, and then trains on them.

    `search` is one of mctx's policies.
    """

    env: Env
    settings: NetworkSettings
    simulations: int = 32
    games: int = 64
    moves: int = 128
    batch_size: int = 128
    learning_rate: float = 1e-3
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

    @functools.partial(jax.jit, static_argnums=0)
    def update(
        self, params: Params, moments: Any, samples: Samples, chosen: Array
    ) -> tuple[Params, Any, Array]:
        batch = jax.tree.map(lambda x: x[chosen], samples)
        batch = jax.lax.with_sharding_constraint(batch, NamedSharding(self.mesh, PartitionSpec("lanes")))

        def loss(params: Params) -> Array:
            logits, values = predict(self.env, self.network, params, batch.observation)[:2]
            value_loss = optax.l2_loss(values, batch.value) * batch.finished
            return (optax.softmax_cross_entropy(logits, batch.policy) + value_loss).mean()

        value, gradient = jax.value_and_grad(loss)(params)
        change, moments = optax.adam(self.learning_rate).update(gradient, moments)
        return optax.apply_updates(params, change), moments, value

    def train(self, seconds: float, seed: int, report: Callable[[str], object]) -> Params:
        """Every iteration does the same work, and is charged the least time that any took.

        So neither compilation nor another job on the machine can count against the baseline.
        """
        key, everywhere = jax.random.key(seed), NamedSharding(self.mesh, PartitionSpec())
        params = self.fresh_params(key)
        params, moments = jax.device_put((params, optax.adam(self.learning_rate).init(params)), everywhere)
        times: list[float] = []
        while len(times) < 2 or len(times) * min(times) < seconds:
            start, (key, play_key, order_key) = time.perf_counter(), jax.random.split(key, 3)
            samples, total = jax.device_put(self.self_play(params, play_key), everywhere), 0.0
            batches = jax.random.permutation(order_key, len(samples.value)).reshape(-1, self.batch_size)
            for chosen in jax.device_get(batches):
                params, moments, loss = self.update(params, moments, samples, chosen)
                total += float(loss)
            times.append(time.perf_counter() - start)
            report(f"baseline iteration {len(times)}: {times[-1]:.1f} s, loss {total / len(batches):.3f}")
        return jax.device_get(params)
