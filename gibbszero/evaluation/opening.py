"""What a network thinks of a game's first move."""

import functools
from typing import Any

import jax
import numpy as np

from agents.agent import Agent
from envs import Env, State


@functools.partial(jax.jit, static_argnums=0)
def opening_state(env: Env) -> State:
    """The start. In a game of chance, it is that of the first 64 deals which has the most legal moves."""
    if not env.has_chance:
        return env.init(jax.random.key(0))
    starts = jax.vmap(lambda deal: env.init(jax.random.key(deal)))(np.arange(64))
    widest = jax.vmap(env.legal_action_mask)(starts).sum(-1).argmax()
    return jax.tree.map(lambda x: x[widest], starts)


def opening_policy(agent: Agent) -> jax.Array:
    return agent.analyze(opening_state(agent.env)).prior


def entropy(shares: np.ndarray) -> float:
    return float(-(shares * np.log(np.where(shares > 0, shares, 1))).sum())


@functools.cache
def opening_twins(env: Env) -> np.ndarray:
    """int[num_actions]: for each first move, the lowest action that a symmetry of the start makes it."""
    if not env.symmetries:
        return np.arange(env.num_actions)
    start = np.asarray(jax.jit(env.observe)(opening_state(env)))
    images = [s.actions for s in env.symmetries if np.array_equal(s.observation(start), start)]
    return np.min([np.arange(env.num_actions), *images], 0)


def opening_row(env: Env, prior: np.ndarray) -> dict[str, Any]:
    policy = prior.astype(float)
    merged = np.bincount(opening_twins(env), policy)
    return {
        "opening_entropy": entropy(policy),
        "opening_top_share": float(policy.max()),
        "opening_merged_entropy": entropy(merged),
        "opening_merged_top_share": float(merged.max()),
        "opening_move": env.notation_at().format(int(policy.argmax())),
    }
