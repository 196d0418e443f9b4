"""An agent's answers, marked against exact values. A grade with no position to rest on is None."""

import logging
import os
from typing import Any

import jax
import numpy as np

from agents.agent import Agent
from agents.search import Analysis
from envs import Env, spec_of
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.first_moves import first_moves, mark_replies
from gibbszero.evaluation.grading.suite import ATTACK, DEFENCE, Suite
from gibbszero.evaluation.grading.truth import opening_values, suite_for
from gibbszero.evaluation.opening import opening_state
from gibbszero.hardware.memory import check_agent_fits
from gibbszero.players.asking import BATCH, analyse
from gibbszero.players.loading import load_agent

_log = logging.getLogger("gibbszero")


def perfect_moves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The moves that keep each position's result, and the positions that have a wrong move too."""
    legal = ~np.isnan(values)
    perfect = values == np.where(legal, values, -np.inf).max(-1, keepdims=True)
    return perfect, (legal & ~perfect).any(-1)


def hard_positions(values: np.ndarray) -> np.ndarray:
    """Those where at most half of the legal moves are perfect."""
    return 2 * perfect_moves(values)[0].sum(-1) <= (~np.isnan(values)).sum(-1)


def mark(found: Analysis, values: np.ndarray) -> dict[str, float | None]:
    """`values` is [positions, actions]: each move's exact result, and NaN if it is illegal."""
    perfect, graded = perfect_moves(values)
    right = perfect[np.arange(len(values)), found.action]
    mass = np.where(perfect, found.policy.astype(float), 0)
    shares = mass / np.maximum(mass.sum(-1, keepdims=True), 1e-300)
    entropy = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(-1)
    truth, estimate = np.nanmax(values, -1), np.asarray(found.value)

    def balanced(marks: np.ndarray) -> float | None:
        """Won and lost positions weigh half each."""
        won, lost = _mean(marks, truth > 0), _mean(marks, truth < 0)
        return None if won is None or lost is None else (won + lost) / 2

    return {
        "perfect_share": _mean(right, graded),
        "perfect_share_hard": _mean(right, hard_positions(values)),
        "perfect_mass": _mean(mass.sum(-1), graded),
        "perfect_evenness": _mean(
            entropy / np.log(np.maximum(perfect.sum(-1), 2)), graded & (perfect.sum(-1) > 1)
        ),
        "value_error": balanced((estimate - truth) ** 2),
        "value_sign_accuracy": balanced((estimate > 0) == (truth > 0)),
    }


def mark_tactics(found: Analysis, values: np.ndarray, themes: np.ndarray) -> dict[str, float | None]:
    """How often the move is right in each theme, and the means of those of attack and of defence."""
    right = values[np.arange(len(values)), found.action] > 0
    marks = {theme: _mean(right, themes == theme) for theme in (*ATTACK, *DEFENCE)}
    for side, own in (("attack", ATTACK), ("defence", DEFENCE)):
        known = [share for theme in own if (share := marks[theme]) is not None]
        marks[side] = sum(known) / len(known) if known else None
    return marks


def mark_suite(suite: Suite, found: Analysis, values: np.ndarray) -> dict[str, float | None]:
    return mark(found, values) if suite.themes is None else mark_tactics(found, values, suite.themes)


def mark_opening(agent: Agent, solve: bool = True) -> dict[str, float | None]:
    """Nothing, unless the game's first moves are known and some are wrong."""
    found = jax.tree.map(lambda x: np.asarray(x)[None], agent.analyze(opening_state(agent.env)))
    grades = mark_first_move(agent.env, found, solve)
    if first := first_moves(agent.env):
        grades |= mark_replies(agent.env, analyse(agent, first.states), first.wins)
    return grades


def mark_first_move(env: Env, found: Analysis, solve: bool) -> dict[str, float | None]:
    """`found` is a batch of one, from the start of the game."""
    values = opening_values(env, solve)
    if values is None or not perfect_moves(values)[1]:
        return {}
    marks = mark(found, values[None])
    return {f"opening_{name}": marks[name] for name in ("perfect_share", "perfect_mass", "perfect_evenness")}


def grade(
    agent: Agent | str | os.PathLike[str], suite: str | os.PathLike[str] = "reporting", seed: int = 0
) -> dict[str, Any]:
    """Grades on `reporting`, `tuning` or a suite's file, and on the opening where that is known."""
    agent = agent if isinstance(agent, Agent) else load_agent(agent)
    env, found = agent.env, suite_for(agent.env, os.fspath(suite))
    check_agent_fits(agent, BATCH)
    grades: dict[str, Any] = {}
    if found:
        states = found.states(env)
        values = found.values(env, states)
        graded, hard = int(perfect_moves(values)[1].sum()), int(hard_positions(values).sum())
        grades = {"positions": len(values)}
        if found.themes is None:
            grades |= {"graded_positions": graded, "hard_positions": hard}
        grades |= mark_suite(found, analyse(agent, states, seed), values)
    if not (grades := grades | mark_opening(agent)):
        solvable = env.perfect_information and not env.has_chance
        advice = ": `gibbszero suite` may be able to make one" if solvable else ""
        raise UsageError(f"there is no suite for {spec_of(env)}{advice}")
    if not found:
        _log.warning("There is no %s suite for %s, so only the opening is graded", suite, env)
    return grades


def _mean(marks: np.ndarray, chosen: np.ndarray) -> float | None:
    return float(marks[chosen].mean(dtype=float)) if chosen.any() else None
