"""One generation's row of metrics. docs/experiments.md defines each column."""

import dataclasses
from typing import Any

import numpy as np

from agents.agent import Agent
from agents.learning.flops import FlopRates
from agents.learning.learner import Learner, Tally
from agents.learning.network import Params
from envs import Env
from gibbszero.runs.flops import NO_FLOPS, flop_totals

Row = dict[str, Any]

NOTHING_YET: Row = dict.fromkeys(("generation", "games", "positions", "evaluations", "updates", "seconds"), 0)
NOTHING_YET |= NO_FLOPS


def network_alone(learner: Learner, params: Params) -> Agent:
    return learner.agent(params, dataclasses.replace(learner.search.to_win(), simulations=0))


def play_metrics(
    previous: Row, tally: Tally, updates: int, rates: FlopRates, play_seconds: float, update_seconds: float
) -> Row:
    """Running totals, and figures of this generation's play. A share of no games is None."""

    def total(name: str) -> int:
        by_lane = getattr(tally, name)
        return 0 if by_lane is None else int(np.sum(by_lane, dtype=np.int64))

    def ratio(part: str, whole: str) -> float | None:
        return total(part) / total(whole) if total(whole) else None

    row = {
        "generation": previous["generation"] + 1,
        **{name: previous[name] + total(name) for name in ("games", "positions", "evaluations")},
        "updates": previous["updates"] + updates,
        "black_win_rate": ratio("black_wins", "games"),
        "draw_rate": ratio("draws", "games"),
        "game_length": ratio("length", "games"),
        "blunder_dropped_share": ratio("dropped", "labelled"),
        "wrong_resignation_share": ratio("would_resign_wrongly", "would_resign"),
        "cache_hit_share": ratio("cache_hits", "evaluations"),
        "positions_per_second": round(total("positions") / play_seconds, 1),
        "evaluations_per_second": round(total("evaluations") / play_seconds, 1),
        "updates_per_second": round(updates / update_seconds, 2),
    }
    return row | flop_totals(previous, row, rates)


def loss_metrics(losses: dict[str, float]) -> Row:
    if not any(losses.values()):  # All are 0 until a game has ended.
        return dict.fromkeys(losses)
    return {name: float(value) for name, value in losses.items()}


def has_learnt_nothing(row: Row) -> bool:
    """Whether a run has played up to this generation, and has had no game to learn from."""
    return bool(row.get("positions")) and row["games"] == 0 and row.get("loss") is None


def finished_games(env: Env, tally: Tally, count: int) -> list[Row]:
    """The last game of each of the first lanes that played one to its end."""
    return [
        {
            "moves": env.notation_at().format_line(
                int(action) for action in tally.record[lane] if action >= 0
            ),
            "opening": int(tally.opening[lane]),
            "result": float(tally.result[lane]),
            **({} if tally.deal is None else {"deal": int(tally.deal[lane])}),
        }
        for lane in np.flatnonzero(tally.record[:, 0] >= 0)[:count]
    ]
