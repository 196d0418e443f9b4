"""An agent that keeps a cache from one move of a match to the next."""

from typing import TypeGuard

import jax
from jax import Array

from agents.agent import Agent, NetworkAgent, SearchingAgent, evaluator
from agents.cache import choice
from agents.cache.evaluation import Cached, Store, store_for
from agents.search import Analysis, Evaluate, search
from envs import State
from envs.compiler.platforms import accelerated


class CachingAgent(Agent, kw_only=True):
    """It plays as `agent` does. Its store changes as it plays, so it serves one match at a time."""

    agent: SearchingAgent
    store: Store

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        evaluate = Cached(self.env, _evaluator(self.agent), self.store, accelerated(jax.local_devices()[0]))
        return search(self.env, evaluate, self.agent.search, keys, states, moves).analysis


def cache_pays(agent: Agent, at_once: int, games: int) -> bool:
    """What `auto` chooses for an agent that has so many games to play, in batches of `at_once`."""
    if not _can_cache(agent):
        return False
    moves = agent.env.max_steps // 2 * games // at_once  # It makes every other one.
    flops = choice.position_flops(agent.env, _evaluate, agent)
    return choice.pays(agent.search, at_once, moves, flops, accelerated(jax.local_devices()[0]))


def cache_rows(agent: Agent, at_once: int) -> int:
    """The answers that its cache would keep for a batch of games; 0 if it can have none."""
    return choice.rows_for(agent.env, agent.search, at_once, agent.env.max_steps) if _can_cache(agent) else 0


def with_cache(agent: Agent, at_once: int) -> Agent:
    """The agent with an empty cache for a batch of games, or as it is if it can have none."""
    if not _can_cache(agent):
        return agent
    store = store_for(agent.env, cache_rows(agent, at_once), at_once)
    return CachingAgent(env=agent.env, temperature=agent.temperature, agent=agent, store=store)


def _can_cache(agent: Agent) -> TypeGuard[SearchingAgent]:
    """Whether its moves come from our search and nothing else."""
    if not isinstance(agent, SearchingAgent) or not agent.search.simulations:
        return False
    methods = ("decide", "analyze", "act")
    return all(getattr(type(agent), name) is getattr(SearchingAgent, name) for name in methods)


def _evaluator(agent: SearchingAgent) -> Evaluate:
    """A subclass's own `evaluate` may read more of a state than its observation."""
    if type(agent).evaluate is NetworkAgent.evaluate:
        return evaluator(agent.env, agent.network, agent.params)
    return agent.evaluate


@jax.jit
def _evaluate(agent: SearchingAgent, keys: Array, states: State) -> tuple[Array, Array]:
    """Jitted so that one trace serves all the generations of a run."""
    return agent.evaluate(keys, states)
