"""Which first moves White answers well enough to withstand a best response, and which it forgets: claim 4."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from agents import Agent
from agents.solvers import Solver
from agents.solvers.best_response import best_responses
from agents.solvers.replies import Replies
from agents.solvers.starts import Start

LEARNT_AFTER = 2
"""Attacks in a row that an opening must withstand, before it can be unlearnt."""
MARKS = {"beaten": "x", "unknown": "o", "unbeatable": "P"}


def attack(agent: Agent, solver: Solver | None, budget: int) -> str:
    """One of the MARKS for each first move, in a game that White wins after any of them."""
    first_moves = np.flatnonzero(agent.env.legal_action_mask(agent.env.play([])))
    starts = [Start((int(move),), 1, 1.0) for move in first_moves]
    return "".join(MARKS[found.verdict] for found in best_responses(Replies(agent), starts, solver, budget))


def beaten_share(marks: str) -> float:
    return marks.count(MARKS["beaten"]) / len(marks)


class Falls(NamedTuple):
    """Attributes:
    chances: the attacks on an opening that was learnt.
    falls: those of them that beat it.
    worst: the largest share of all openings that fell in one attack.
    """

    chances: int
    falls: int
    worst: float


def falls(attacks: Iterable[str]) -> Falls:
    """`attacks` are one run's, in order."""
    held = np.array([[mark != MARKS["beaten"] for mark in marks] for marks in attacks])
    learnt = np.lib.stride_tricks.sliding_window_view(held[:-1], LEARNT_AFTER, 0).all(-1)
    fallen = learnt & ~held[LEARNT_AFTER:]
    return Falls(int(learnt.sum()), int(fallen.sum()), float(fallen.mean(1).max()))
