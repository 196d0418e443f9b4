"""Agents: pure, batched players. Each is a pytree, so it can be an argument of `jit`."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from mctx import Tree

from agents.cache.evaluation import ByObservation
from agents.component import Component
from agents.learning.network import Params, forward
from agents.search import Analysis, Evaluate, SearchSettings, search, temperatures
from agents.search.information_sets import Forest
from agents.search.loop import fold_in, mask
from agents.settings import SettingError
from agents.settings.fields import own_fields
from agents.settings.records import check_values
from envs import Env, GameError, State


class Agent(Component, kw_only=True):
    """A pure, batched player. A subclass gives `decide`, and its own fields are options of its name.

    Attributes:
      env: the game.
      temperature: above 0, the move is drawn from policy^(1/T).
      only_game: the one game that the class plays, if it plays no other.
      expects_rewards: whether its values estimate the final reward, and so may be shown as chances.
    """

    env: Env = struct.field(pytree_node=False)
    temperature: float = 0.0

    only_game: ClassVar[Env | None] = None
    expects_rewards: ClassVar[bool] = True

    @classmethod
    def from_options(cls, env: Env, options: Mapping[str, Any]) -> Self:
        """The agent that a name such as `mine:Greedy:depth=2` stands for, with each option checked."""
        fields, owner = own_fields("agent", cls), f"{cls.__module__}:{cls.__name__}"
        if fields.faults:
            fault = next(iter(fields.faults.values()))
            raise SettingError(f"{owner} cannot be made from its name: {fault}")
        values = check_values(owner, fields, options)
        return cls(env=env, **{fields.settings[name].name: value for name, value in values.items()})

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        """The move in each of B games, from keys [B], states [B] and the counts of moves made [B]."""
        raise NotImplementedError

    def tree(self, keys: Array, states: State) -> Tree | Forest | None:
        """What its search grows from keys [B] and states [B], if it has one."""
        return None

    def analyze(self, states: State, key: Array | None = None, moves: Array | int = 0) -> Analysis:
        """The moves, priors, visits and action values for states [B], or for a single one."""
        return _analyze(self, jax.random.key(0) if key is None else key, states, moves)

    def act(self, key: Array, states: State, moves: Array | int = 0) -> Array:
        """int[B] for states [B], from one key. `moves` [B] matters only to temperatures by move number."""
        return self.analyze(states, key, moves).action

    def marked(self, expects_rewards: bool) -> Self:
        """A copy with this attribute, which bears on no move and so is no field: `replace` resets it."""
        copy = self.replace()
        object.__setattr__(copy, "expects_rewards", expects_rewards)
        return copy

    def as_batch(self, states: State) -> tuple[State, bool]:
        """The states with a batch axis, and whether they were a single one without it."""
        given = [leaf.shape for leaf in jax.tree.leaves(states)]
        if given == _state_shapes(self.env):
            return jax.tree.map(lambda x: x[None], states), True
        if [shape[1:] for shape in given] != _state_shapes(self.env):
            raise GameError(f"these are not states of {self.env}, the agent's game")
        return states, False


@functools.cache
def _state_shapes(env: Env) -> list[tuple[int, ...]]:
    return [leaf.shape for leaf in jax.tree.leaves(jax.eval_shape(lambda: env.init(jax.random.key(0))))]


@jax.jit
def _analyze(agent: Agent, key: Array, states: State, moves: Array) -> Analysis:
    states, single = agent.as_batch(states)
    batch = len(jax.tree.leaves(states)[0])
    keys = jax.random.split(key, batch)
    analysis = agent.decide(fold_in(keys, 0), states, jnp.broadcast_to(moves, batch))
    temperature = jnp.broadcast_to(agent.temperature, batch)
    action = temperatures.sample(fold_in(keys, 1), analysis.policy, temperature, analysis.action)
    return jax.tree.map(lambda x: x[0] if single else x, analysis._replace(action=action))


def unsearched(action: Array, policy: Array, value: Array) -> Analysis:
    """The analysis of an agent that has no tree: its moves [B], policy [B, A] and values [B]."""
    return Analysis(
        action, policy, policy, jnp.zeros(policy.shape, int), jnp.full_like(policy, jnp.nan), value
    )


def evaluator(env: Env, network: nn.Module, params: Params) -> Evaluate:
    """What a search asks of a network: (keys [B], states [B]) to (logits [B, A], values [B])."""
    params = network.for_search(params) if hasattr(network, "for_search") else params
    return ByObservation(env, lambda observations: forward(env, network, params, observations)[:2])


class SearchingAgent(Agent, kw_only=True):
    """A network with search, or alone if the search has 0 simulations."""

    network: nn.Module = struct.field(pytree_node=False)
    params: Params = struct.field(repr=False)
    search: SearchSettings

    expects_rewards: ClassVar[bool] = False  # Only its run's config tells what the network learnt.

    def evaluate(self, keys: Array, states: State) -> tuple[Array, Array]:
        """Logits [B, A] and values [B] for states [B], for the search."""
        raise NotImplementedError

    def look(self, keys: Array, states: State) -> Analysis:
        """The network's own opinion of states [B]."""
        logits, values = self.evaluate(keys, states)
        logits = mask(logits, jax.vmap(self.env.legal_action_mask)(states))
        return unsearched(logits.argmax(-1), jax.nn.softmax(logits), values)

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        if self.search.simulations:
            return search(self.env, self.evaluate, self.search, keys, states, moves).analysis
        return self.look(keys, states)

    def tree(self, keys: Array, states: State) -> Tree | Forest | None:
        if self.search.simulations:
            return search(self.env, self.evaluate, self.search, keys, states, jnp.zeros(len(keys), int)).tree
        return None


class NetworkAgent(SearchingAgent):
    """With a policy and a value head."""

    def evaluate(self, keys: Array, states: State) -> tuple[Array, Array]:
        return evaluator(self.env, self.network, self.params)(keys, states)
