"""An agent's analysis of any number of positions."""

import jax
import numpy as np

from agents.agent import Agent
from agents.search import Analysis
from envs import State

BATCH = 256


def analyse(agent: Agent, states: State, seed: int = 0) -> Analysis:
    """In batches of one size, so that any suite takes little memory and one compilation."""
    count = len(jax.tree.leaves(states)[0])
    batches = np.resize(np.arange(count), (-(-count // BATCH), min(count, BATCH)))
    states, key = jax.device_get(states), jax.random.key(np.uint32(seed))
    found = [
        agent.analyze(jax.tree.map(lambda x, at=at: x[at], states), jax.random.fold_in(key, at[0]))
        for at in batches
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *found)
