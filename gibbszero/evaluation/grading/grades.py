"""An agent's answers, marked against exact values. A grade with no position to rest on is None."""

import contextlib
import logging
import os
from typing import Any

import jax
import numpy as np

from agents.agent import Agent
from agents.search import Analysis
from agents.solvers import Unsolved, solver_for
from agents.solvers.positions import after, describe
from envs import Env, spec_of
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.first_moves import first_moves, mark_replies
from gibbszero.evaluation.grading.suite import ATTACK, DEFENCE, Suite
from gibbszero.evaluation.grading.truth import opening_values, suite_for
from gibbszero.evaluation.opening import opening_state
from gibbszero.hardware.memory import check_agent_fits
from gibbszero.players.asking import BATCH, analyse
from gibbszero.players.loading import load_agent

_CHECKED = 10  # Of a file's scores, against the solver.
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
    agent: Agent | str | os.PathLike[str],
    suite: str | os.PathLike[str] = "reporting",
    seed: int = 0,
    node_limit: int | None = None,
) -> dict[str, Any]:
    """Grades on `reporting`, `tuning` or a suite's file, and on the opening where that is known.

    `node_limit` is the solver's, for a file that has only one score for each position.
    """
    agent = agent if isinstance(agent, Agent) else load_agent(agent)
    env, found = agent.env, suite_for(agent.env, os.fspath(suite))
    check_agent_fits(agent, BATCH)
    grades: dict[str, Any] = {}
    if found and found.best is not None:
        grades = _by_solver(agent, found, found.best, seed, node_limit)
    elif node_limit:
        raise UsageError(
            "a node limit goes with --own-games, or with a file of one score for each position: "
            "a suite is solved already"
        )
    elif found:
        grades = _by_scores(agent, found, seed)
    with contextlib.suppress(Unsolved):  # `perfect` may know a suite's positions, and not the first.
        grades |= mark_opening(agent)
    if not grades:
        solvable = env.perfect_information and not env.has_chance
        advice = ": `gibbszero suite` may be able to make one" if solvable else ""
        raise UsageError(f"there is no suite for {spec_of(env)}{advice}")
    if not found:
        _log.warning("There is no %s suite for %s, so only the opening is graded", suite, env)
    return grades


def _by_scores(agent: Agent, suite: Suite, seed: int) -> dict[str, Any]:
    states = suite.states(agent.env)
    values, found = suite.values(agent.env, states), analyse(agent, states, seed)
    if suite.themes is not None:
        return {"positions": len(values)} | mark_suite(suite, found, values)
    perfect, graded = perfect_moves(values)
    errors = ~perfect[np.arange(len(values)), found.action]
    grades: dict[str, Any] = {
        "positions": len(values),
        "graded_positions": int(graded.sum()),
        "hard_positions": int(hard_positions(values).sum()),
    }
    grades |= mark_suite(suite, found, values) | {"error_share": float(errors.mean())}
    for name in filter(None, dict.fromkeys(suite.sets or ())):
        grades[f"{name}_error_share"] = _mean(errors, np.array(suite.sets) == name)
    return grades


def _by_solver(
    agent: Agent, suite: Suite, best: np.ndarray, seed: int, node_limit: int | None
) -> dict[str, Any]:
    """Only the move that the agent chooses is solved, and not even that in a lost position."""
    env, results, rows = agent.env, np.sign(best), np.flatnonzero(best >= 0)
    solver, before = solver_for(env, node_limit), describe(env, suite.states(env))
    longest = np.argsort([-len(record) for record in suite.records], kind="stable")[:_CHECKED]
    checked = np.sign(solver.outcomes(before.take(longest))) * (1 - 2 * before.player[longest])
    if (wrong := abs(checked - results[longest]) > 0).any():
        raise UsageError(
            f"the solver disagrees with the score of position {longest[wrong].min() + 1} of {suite.name}"
        )

    chosen = after(env, before, rows, np.asarray(analyse(agent, before.states, seed).action)[rows])
    kept = np.sign(solver.outcomes(chosen)) * (1 - 2 * before.player[rows])
    errors, unsolved = int((kept < results[rows]).sum()), int(np.isnan(kept).sum())
    return {
        "positions": len(best),
        "unsolved": unsolved,
        "error_share": errors / len(best),
        "error_share_high": (errors + unsolved) / len(best),
    }


def _mean(marks: np.ndarray, chosen: np.ndarray) -> float | None:
    return float(marks[chosen].mean(dtype=float)) if chosen.any() else None
