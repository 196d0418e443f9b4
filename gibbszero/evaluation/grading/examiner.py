"""Grading each generation of a run."""

import functools
import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from agents.agent import Agent
from agents.arena import observe
from agents.learning.held_out import symmetric_fingerprints
from agents.search import Analysis
from envs import State
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.first_moves import first_moves, mark_replies
from gibbszero.evaluation.grading.grades import mark_first_move, mark_suite
from gibbszero.evaluation.grading.suite import PURPOSES
from gibbszero.evaluation.grading.truth import suite_for
from gibbszero.evaluation.opening import opening_state
from gibbszero.files import as_path, read_text, write_text
from gibbszero.layout import SUITE
from gibbszero.players.asking import analyse
from gibbszero.runs import sources

Grades = dict[str, float | None]
_log = logging.getLogger("gibbszero")


class Examiner:
    """Reads its suites when it is made, so that a bad file is refused before anything is compiled.

    Given a run's folder, it takes the copy of a user's suite that the run keeps.
    """

    def __init__(self, config: Config, folder: Path | None = None) -> None:
        self._env, name = config.game, config.grading.suite
        self._solve = config.grading.solve and (name.lower() != "none" or config.grading.hold_out)
        self._is_users = name.lower() not in ("none", *PURPOSES)
        if self._is_users and folder and (folder / SUITE).is_file():
            if os.path.isfile(given := as_path(name)) and read_text(given) != read_text(folder / SUITE):
                advice = f"Delete {folder / SUITE} to take the new one"
                _log.warning("The suite %s has changed, and the run keeps to its own copy. %s", name, advice)
            name = str(folder / SUITE)
        if name.lower() == "reporting":
            raise UsageError(
                "grading.suite cannot be reporting: that one is kept for `gibbszero grade`, after tuning"
            )
        self._suite = None if name.lower() == "none" else suite_for(self._env, name, self._solve)
        if self._suite and self._suite.best is not None:
            raise UsageError(f"grading.suite needs every move's score, and {name} has one for each position")
        others = [
            suite_for(self._env, purpose, self._solve) for purpose in PURPOSES if purpose != name.lower()
        ]
        self._held = [suite for suite in (self._suite, *others) if suite and config.grading.hold_out]
        if self._suite and self._is_users:
            self._suite.states(self._env)  # Only playing a user's moves can tell whether they are legal.

    def keep_suite(self, folder: Path) -> None:
        """Copies a user's suite into a run's folder, so that the run resumes from anywhere, graded alike."""
        if self._suite and self._is_users and not (folder / SUITE).exists():
            write_text(folder / SUITE, read_text(Path(self._suite.name)))

    def digests(self) -> dict[str, str]:
        """What tells whether the suite has changed."""
        if not self._suite:
            return {}
        return {
            "the suite": sources.digest(repr(self._suite.records).encode() + self._suite.scores.tobytes())
        }

    @property
    def is_ours(self) -> bool:
        """Whether its suites are the same for every run of this game."""
        return not self._is_users

    def held_out(self) -> np.ndarray | None:
        """The sorted fingerprints of the positions that the run must not learn from."""
        return self._held_out

    def grade(self, agent: Agent) -> Grades:
        return self.ask(agent)()

    def ask(self, agent: Agent) -> Callable[[], Grades]:
        """Takes the agent's answers on its device. Returns what marks them, which needs only the host."""
        started, answers = time.perf_counter(), analyse(agent, self.questions())
        return functools.partial(self.mark, answers, time.perf_counter() - started)

    def questions(self) -> State:
        """The positions in which an agent is asked: the start, known first moves, and then the suite's."""
        return self._questions

    def mark(self, answers: Analysis, seconds: float = 0.0) -> Grades:
        """`seconds` is what the answers took."""
        started = time.perf_counter()
        grades = mark_first_move(self._env, jax.tree.map(lambda x: x[:1], answers), self._solve)
        rest = 1 + (len(first.wins) if (first := first_moves(self._env)) else 0)
        if first:
            grades |= mark_replies(self._env, jax.tree.map(lambda x: x[1:rest], answers), first.wins)
        if self._suite and self._paper:
            grades = (
                mark_suite(self._suite, jax.tree.map(lambda x: x[rest:], answers), self._paper[1]) | grades
            )
        return grades and grades | {"grading_seconds": round(seconds + time.perf_counter() - started, 4)}

    @functools.cached_property
    def _held_out(self) -> np.ndarray | None:
        env = self._env
        tables = [symmetric_fingerprints(env, np.asarray(observe(env, s.states(env)))) for s in self._held]
        return np.unique(np.concatenate(tables, 1)) if tables else None

    @functools.cached_property
    def _questions(self) -> State:
        start = jax.tree.map(lambda x: x[None], opening_state(self._env))
        parts = [start, *(part[0] for part in (first_moves(self._env), self._paper) if part)]
        return jax.device_get(jax.tree.map(lambda *each: jnp.concatenate(each), *parts))

    @functools.cached_property
    def _paper(self) -> tuple[State, np.ndarray] | None:
        if self._suite is None:
            return None
        states = jax.device_get(self._suite.states(self._env))
        return states, self._suite.values(self._env, states)
