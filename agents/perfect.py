"""The agent `perfect`, which asks a solver on the host."""

import contextlib
import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array

from agents.agent import Agent, unsearched
from agents.search import Analysis
from agents.search.loop import mask
from agents.settings import changed, setting
from agents.solvers import Solver, Unsolved, solver_for
from agents.solvers.base import best_moves
from agents.solvers.positions import Positions, after, describe
from envs import Env, State


@dataclasses.dataclass(frozen=True)
class _PerfectSettings:
    node_limit: int | None = setting(None, "the solver's, for each position", kind=int, low=1, high=1e15)


class PerfectAgent(Agent, kw_only=True):
    """Plays the first move with the best result and score. Its policy is even over all such moves.

    In a lost position it resists, and its policy is that one move, so that it does so at any
    temperature. It holds out longest if the solver can tell how, and then leaves the opponent the
    smallest share of winning replies.
    """

    solver: Solver = struct.field(pytree_node=False)

    @classmethod
    def from_options(cls, env: Env, options: Mapping[str, Any]) -> Self:
        return cls(env=env, solver=solver_for(env, changed(_PerfectSettings(), **options).node_limit))

    def analyze(self, states: State, key: Array | None = None, moves: Array | int = 0) -> Analysis:
        """Raises Unsolved for a position beyond the solver. Under `jit`, JAX wraps that in its own error."""
        if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(states)):
            # Solving first lets a refusal arrive as itself. The solver remembers its answers.
            self.solver.solve_batch(self.as_batch(jax.device_get(states))[0])
        return super().analyze(states, key, moves)

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        shape = (len(keys), self.env.num_actions)
        shapes = [
            jax.ShapeDtypeStruct(*each) for each in ((shape[:1], "int32"), (shape, bool), (shape, "f4"))
        ]
        action, best, values = jax.pure_callback(self._choose, shapes, states, vmap_method="sequential")
        policy = jax.nn.softmax(mask(jnp.zeros(shape), best))
        value = jnp.nan_to_num(jnp.take_along_axis(values, action[:, None], 1)[:, 0])
        return unsearched(action, policy, value)._replace(values=values)

    def _choose(self, states: State) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        solution = self.solver.solve_batch(states)
        best = best_moves(solution)
        is_lost = (best & (solution.values < 0)).sum(1) > 1
        if is_lost.any():
            lost = np.flatnonzero(is_lost)
            resisting = self._resist(describe(self.env, states).take(lost), best[lost])
            best[lost] = np.arange(self.env.num_actions) == resisting[:, None]
        return best.argmax(1).astype(np.int32), best, solution.values

    def _resist(self, lost: Positions, best: np.ndarray) -> np.ndarray:
        """int[N]: one of the best moves in each position."""
        for row in range(lost.size):
            with contextlib.suppress(Unsolved):
                if longest := self.solver.longest_defences(lost.state(row)):
                    best[row] = np.isin(np.arange(self.env.num_actions), longest)
        danger = np.where(best, 0.0, np.inf)
        rows, actions = np.nonzero(best & (best.sum(1, keepdims=True) > 1))
        danger[rows, actions] = self._winning_replies(lost, rows, actions)
        return danger.argmin(1)

    def _winning_replies(self, before: Positions, rows: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The share of the next moves that keep the game lost. A move that ends it at once ranks last."""
        children, shares = after(self.env, before, rows, actions), np.ones(len(rows))
        sides = np.where(children.player == before.player[rows], -1, 1)
        for child in np.flatnonzero(~children.over):
            with contextlib.suppress(Unsolved):
                values = self.solver.solve(children.state(child)).values[children.legal[child]]
                shares[child] = (sides[child] * values > 0).mean()
        return shares + children.over
