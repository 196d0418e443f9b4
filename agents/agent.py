"""Agents: pure, batched players. Each is a pytree, so it can be an argument of `jit`."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jax import Array
from mctx import Tree

from agents.network import Params, predict
from agents.search import Analysis, Evaluate, SearchSettings, search, temperatures
from agents.search.information_sets import Forest
from agents.search.loop import fold_in, mask
from envs import Env, GameError, State


class Agent(struct.PyTreeNode, kw_only=True):
    """A subclass gives `decide`. With a `temperature` above 0 the move is drawn from policy^(1/T)."""

    env: Env = struct.field(pytree_node=False)
    temperature: float = 0.0

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        """One key, state and count of moves made for each game."""
        raise NotImplementedError

    def tree(self, keys: Array, states: State) -> Tree | Forest | None:
        """What its search grows for a batch of games, if it has one."""
        return None

    def analyze(self, states: State, key: Array | None = None, moves: Array | int = 0) -> Analysis:
        """The prior, visits and values for a batch of states, or for a single one."""
        return _analyze(self, jax.random.key(0) if key is None else key, states, moves)

    def act(self, key: Array, states: State, moves: Array | int = 0) -> Array:
        """The moves for a batch of states. `moves` matters only to temperatures that go by move number."""
        return self.analyze(states, key, moves).action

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
    """The analysis of an agent that has a policy and no tree."""
    return Analysis(
        action, policy, policy, jnp.zeros(policy.shape, int), jnp.full_like(policy, jnp.nan), value
    )


def evaluator(env: Env, network: nn.Module, params: Params) -> Evaluate:
    params = network.for_search(params) if hasattr(network, "for_search") else params
    return lambda keys, states: predict(env, network, params, jax.vmap(env.observe)(states))[:2]


class SearchingAgent(Agent, kw_only=True):
    """A network with search, or alone if the search has 0 simulations."""

    network: nn.Module = struct.field(pytree_node=False)
    params: Params = struct.field(repr=False)
    search: SearchSettings

    def evaluate(self, keys: Array, states: State) -> tuple[Array, Array]:
        """Logits and values, for the search."""
        raise NotImplementedError

    def look(self, keys: Array, states: State) -> Analysis:
        """The network's own opinion."""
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
