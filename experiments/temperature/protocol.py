"""What is measured of each study's runs, and in which generations."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from agents import Agent
from agents.solvers import solver_for
from agents.solvers.best_response import best_responses
from agents.solvers.replies import Replies
from agents.solvers.starts import Start
from envs import Env
from gibbszero.evaluation.exploits.starts import choose_starts
from gibbszero.evaluation.opening import opening_metrics

from . import holds, locks
from .courses import Generation

LOCKED_FOR = 20
"""Generations that a losing top move must last. The stretches do not overlap."""
_SIGHT = ("concentrated", "misjudged", "premature", "evenness")
_LATE = ("black_wins", "opening_top_share", "evenness", "beaten_after_two")


class Protocol(NamedTuple):
    """Attributes:
    every: a row is taken in every so many generations.
    budget: of a best response from each opening, in every row; 0: there is none.
    solved: whether a solver reaches the whole game.
    sight: every so many generations, the solver judges the policy in its own self-play; 0: never.
    two_moves: whether every two-move opening is attacked too, with the agent on its winning side.
    """

    every: int
    budget: int = 0
    solved: bool = True
    sight: int = 0
    two_moves: bool = False


PROTOCOLS = {
    "table": Protocol(every=10, sight=10),
    "hex5-swap": Protocol(every=5, budget=300, sight=10),
    "go4": Protocol(every=5, budget=1000, solved=False),
    "go4-remedies": Protocol(every=5, budget=1000, solved=False),
    "map": Protocol(every=30, budget=50_000, two_moves=True),
    "go7": Protocol(every=5, budget=20_000, solved=False),
}


@functools.cache
def _two_move_starts(env: Env) -> list[Start]:
    def legal(*moves: int) -> list[int]:
        return np.flatnonzero(env.legal_action_mask(env.play(moves))).tolist()

    return choose_starts(env, [(first, second) for first in legal() for second in legal(first)])[0]


def _beaten_after_two_moves(agent: Agent, budget: int) -> float:
    found = best_responses(Replies(agent), _two_move_starts(agent.env), solver_for(agent.env), budget)
    return float(np.mean([finding.verdict == "beaten" for finding in found]))


def _rows(course: Iterable[Generation], protocol: Protocol) -> Iterator[dict[str, Any]]:
    watch, black_wins = None, []
    for number, agent, records, wins in course:
        black_wins.append(wins)
        if watch:
            watch.see(agent)
        if number % protocol.every:
            continue
        solver = solver_for(agent.env) if protocol.solved else None
        row: dict[str, Any] = {
            "generation": number,
            "black_wins": pd.Series(black_wins).mean(),
            "opening_top_share": opening_metrics(agent)["opening_merged_top_share"],
        }
        if protocol.budget:
            row["attack"] = holds.attack(agent, solver, protocol.budget)
        if protocol.two_moves:
            row["beaten_after_two"] = _beaten_after_two_moves(agent, protocol.budget)
        if solver and protocol.sight:
            row |= dict.fromkeys((*_SIGHT, "locked"), np.nan)
            if number % protocol.sight == 0:
                met = locks.meet(solver, records)
                row |= locks.first_sight(agent, met)
                if number % LOCKED_FOR == 0:
                    row["locked"], watch = watch.locked if watch else np.nan, locks.Watch(agent, met)
        black_wins = []
        yield row


def curve(course: Iterable[Generation], protocol: Protocol) -> pd.DataFrame:
    """`black_wins` is of self-play since the row before, and `locked` of the stretch that ends here."""
    return pd.DataFrame(_rows(course, protocol))


def summary(curve: pd.DataFrame) -> dict[str, float]:
    """One run's measures. The late ones are means over its second half."""
    late = curve[curve.generation > curve.generation.max() / 2]
    found = {name: late[name].mean() for name in _LATE if name in late}
    found |= {name: curve[name].mean() for name in ("premature", "locked") if name in curve}
    if "attack" in curve:
        found["beaten"] = late.attack.map(holds.beaten_share).mean()
        if len(curve) > holds.LEARNT_AFTER:
            chances, falls, worst = holds.falls(curve.attack)
            found |= {"unlearning": falls / chances if chances else np.nan, "worst_fall": worst}
    return found


def runs(curves: pd.DataFrame) -> pd.DataFrame:
    """A row for each arm and seed."""
    each = curves.groupby(["arm", "seed"], sort=False)
    return pd.DataFrame({"arm": arm, "seed": seed, **summary(curve)} for (arm, seed), curve in each)
