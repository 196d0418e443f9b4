"""Connect Four's solver, published openings and suites."""

from typing import Any

import jax
import numpy as np

from envs.connect4 import features
from envs.tools import Tools


def _is_quiet(env: Any, states: Any) -> np.ndarray:
    """Whether neither side could make four at once. Random play leaves that in most positions."""
    planes = np.asarray(features.planes(jax.vmap(env.observe)(states)))
    playable, _, own_four, _, other_four, _ = np.moveaxis(planes, -1, 0)
    return ~(playable * (own_four + other_four)).any((1, 2))


TOOLS = Tools(
    solver="agents.solvers.connect4:Connect4Solver",
    opening_values=lambda env: np.array([-1.0, -1, 0, 1, 0, -1, -1]),  # Allen's and Allis's, of 1988.
    suite_moves=lambda env: (12, 20),
    suite_filter=_is_quiet,
)
