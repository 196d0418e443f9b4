"""Whether an agent knows which first moves win, in a game for which that is published."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from agents.search import Analysis
from envs import Env, State, tools_of


class FirstMoves(NamedTuple):
    """The positions [N] after each first move that is not a draw, and whether it wins without the swap."""

    states: State
    wins: np.ndarray


@functools.lru_cache(maxsize=16)
def first_moves(env: Env) -> FirstMoves | None:
    """None unless some are known to win, and some to lose."""
    plain = tools_of(env).suite_game(env) if env.has_swap else env
    values = tools_of(plain).opening_values(plain)
    if values is None or not ((values > 0).any() and (values < 0).any()):
        return None
    moves = np.flatnonzero(abs(values) > 0)
    states = jax.jit(jax.vmap(lambda move: env.step(env.init(jax.random.key(0)), move)))(moves)
    return FirstMoves(jax.device_get(states), values[moves] > 0)


def mark_replies(env: Env, found: Analysis, wins: np.ndarray) -> dict[str, float | None]:
    """White says that a first move wins by swapping it or, where it cannot, by a value below 0."""
    says_wins = found.action == env.num_actions - 1 if env.has_swap else found.value < 0
    return {"openings_right": int((says_wins == wins).sum())}
