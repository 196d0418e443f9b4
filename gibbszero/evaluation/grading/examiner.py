"""Grading each generation of a run."""

import functools
import time
from collections.abc import Callable

import jax
import numpy as np

from agents.agent import Agent
from agents.arena import observe
from agents.learning.held_out import symmetric_fingerprints
from envs import State
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.grades import analyse, mark_opening, mark_suite
from gibbszero.evaluation.grading.suite import PURPOSES, find_suite

Grades = dict[str, float | None]


class Examiner:
    """Reads its suites when it is made, so that a bad file is refused before anything is compiled."""

    def __init__(self, config: Config) -> None:
        self._env, name = config.game, config.grading.suite
        if name.lower() == "reporting":
            raise UsageError(
                "grading.suite cannot be reporting: that one is kept for `gibbszero grade`, after tuning"
            )
        self._suite = None if name.lower() == "none" else find_suite(self._env, name)
        others = [find_suite(self._env, purpose) for purpose in PURPOSES if purpose != name.lower()]
        self._held = [suite for suite in (self._suite, *others) if suite and config.grading.hold_out]
        if self._suite and name.lower() not in PURPOSES:
            self._suite.states(self._env)  # Only playing a user's moves can tell whether they are legal.

    def held_out(self) -> np.ndarray | None:
        """The sorted fingerprints of the positions that the run must not learn from."""
        env = self._env
        tables = [symmetric_fingerprints(env, np.asarray(observe(env, s.states(env)))) for s in self._held]
        return np.unique(np.concatenate(tables, 1)) if tables else None

    def grade(self, agent: Agent) -> Grades:
        return self.ask(agent)()

    def ask(self, agent: Agent) -> Callable[[], Grades]:
        """Takes the agent's answers on its device. Returns what marks them, which needs only the host."""
        started = time.perf_counter()
        found = analyse(agent, self._paper[0]) if self._paper else None
        opening, asking = mark_opening(agent), time.perf_counter() - started

        def mark() -> Grades:
            started, grades = time.perf_counter(), opening
            if self._suite and self._paper and found:
                grades = mark_suite(self._suite, found, self._paper[1]) | opening
            return grades and grades | {"grading_seconds": round(asking + time.perf_counter() - started, 4)}

        return mark

    @functools.cached_property
    def _paper(self) -> tuple[State, np.ndarray] | None:
        if self._suite is None:
            return None
        states = jax.device_get(self._suite.states(self._env))
        return states, self._suite.values(self._env, states)
