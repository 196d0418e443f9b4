"""One generation's row of metrics. docs/experiments.md defines each column."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from agents.agent import Agent
from agents.learning.learner import Learner, Tally
from agents.learning.network import Params
from envs import Env, State

Row = dict[str, Any]

NOTHING_YET: Row = dict.fromkeys(("generation", "games", "positions", "evaluations", "updates", "seconds"), 0)


def network_alone(learner: Learner, params: Params) -> Agent:
    return learner.agent(params, dataclasses.replace(learner.search.to_win(), simulations=0))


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


def opening_metrics(agent: Agent) -> Row:
    return opening_row(agent.env, np.asarray(opening_policy(agent)))


def opening_row(env: Env, prior: np.ndarray) -> Row:
    policy = prior.astype(float)
    merged = np.bincount(opening_twins(env), policy)
    return {
        "opening_entropy": entropy(policy),
        "opening_top_share": float(policy.max()),
        "opening_merged_entropy": entropy(merged),
        "opening_merged_top_share": float(merged.max()),
        "opening_move": env.format_move(int(policy.argmax())),
    }


def play_metrics(
    previous: Row, tally: Tally, updates: int, play_seconds: float, update_seconds: float
) -> Row:
    """Running totals, and figures of this generation's play. A share of no games is None."""
    sums = {name: int(np.sum(getattr(tally, name), dtype=np.int64)) for name in Tally._fields[:8]}
    sums["cache_hits"] = 0 if tally.cache_hits is None else int(np.sum(tally.cache_hits, dtype=np.int64))

    def ratio(part: str, whole: str) -> float | None:
        return sums[part] / sums[whole] if sums[whole] else None

    return {
        "generation": previous["generation"] + 1,
        **{name: previous[name] + sums[name] for name in ("games", "positions", "evaluations")},
        "updates": previous["updates"] + updates,
        "black_win_rate": ratio("black_wins", "games"),
        "draw_rate": ratio("draws", "games"),
        "game_length": ratio("length", "games"),
        "blunder_dropped_share": ratio("dropped", "labelled"),
        "cache_hit_share": ratio("cache_hits", "evaluations"),
        "positions_per_second": round(sums["positions"] / play_seconds, 1),
        "evaluations_per_second": round(sums["evaluations"] / play_seconds, 1),
        "updates_per_second": round(updates / update_seconds, 2),
    }


def finished_games(env: Env, tally: Tally, count: int) -> list[Row]:
    """The last game of each of the first lanes that played one to its end."""
    return [
        {
            "moves": [env.format_move(int(action)) for action in tally.record[lane] if action >= 0],
            "opening": int(tally.opening[lane]),
            "result": float(tally.result[lane]),
            **({} if tally.deal is None else {"deal": int(tally.deal[lane])}),
        }
        for lane in np.flatnonzero(tally.record[:, 0] >= 0)[:count]
    ]
