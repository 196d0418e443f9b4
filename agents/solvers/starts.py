"""The positions from which an agent is attacked, and what it is owed in each."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from agents.games import pad_records, replay_records
from agents.solvers.base import Solver
from agents.solvers.positions import Positions, describe
from envs import Env


class Start(NamedTuple):
    """A position and the agent's seat in it.

    Attributes:
      opening: the actions that lead there.
      seat: 0 for Black, 1 for White.
      worth: the agent's reward under perfect play, if that is known.
    """

    opening: tuple[int, ...]
    seat: int
    worth: float | None = None

    @property
    def floor(self) -> float:
        """To get less is to be beaten: the worth, or a draw where the position is lost or not solved."""
        return max(self.worth or 0.0, 0.0)

    @property
    def is_doubtful(self) -> bool:
        """Whether the agent may be below its floor before it has moved."""
        return self.worth != self.floor


def positions_after(env: Env, records: Sequence[Sequence[int]], length: int | None = None) -> Positions:
    """Calls with as many records share a compilation if they give a `length` to pad them to."""
    keys = jax.random.split(jax.random.key(0), len(records))
    padded = pad_records(records, (len(records), length) if length else None)
    return describe(env, replay_records(env, keys, padded)[0].state)


def dues(positions: Positions, seats: np.ndarray, solver: Solver | None, doubtful: np.ndarray) -> np.ndarray:
    """float[N]: what the agent gets under perfect play, or NaN where that is not known.

    Only `doubtful` positions are put to the solver: an opponent's move never lowers the agent's due.
    Where the solver knows who wins but not the reward, any win counts as 1.
    """
    outcomes = np.where(positions.over, positions.reward, np.nan)
    if solver and not solver.knows_rewards:
        outcomes = np.sign(outcomes)
    if solver and len(rows := np.flatnonzero(doubtful & ~positions.over)):
        outcomes[rows] = solver.outcomes(positions.take(rows))
    return outcomes * (1 - 2 * seats)
