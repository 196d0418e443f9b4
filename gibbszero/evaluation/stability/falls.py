"""Relapses: where a run loses what it had learnt, and whose doing that is."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import jax
import numpy as np

from agents import arena
from agents.agent import Agent
from agents.games import Game
from agents.learning.lanes import fresh_games
from envs.limits import Rule, check_value
from gibbszero.assembly import build_learner
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.settings import MOST_GAMES
from gibbszero.evaluation.labels import known_names
from gibbszero.evaluation.stability.panel import share_won
from gibbszero.players.loading import check_params
from gibbszero.runs.forking import counted_on
from gibbszero.runs.run import Run, load_run

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 1e-9  # So that 0.95 - 0.8 is a fall of 0.15.


def relapses(
    table: "pd.DataFrame", measure: str = "white_strength", learnt: float = 0.6, fall: float = 0.15
) -> "pd.DataFrame":
    """A row for each time that a measure drops by `fall` or more from a peak of at least `learnt`.

    A relapse lasts until the measure has regained `fall` and is back at `learnt`.

    Args:
      table: a run's metrics, or `load_sweep`'s table. Generations that lack the measure are skipped.
      measure: a column in which higher is better, or `white_win_rate`, White's share of self-play.
        That swings more than a strength does, so try `learnt=0.9, fall=0.4` with it.

    Returns:
      The table's `arm` and `seed`, if it has them; the generations `peak` and `trough`, and between them
      `onset`, the last within a quarter of `fall` of the peak; and the values `high`, `low` and `depth`.
    """
    import pandas as pd

    if not isinstance(table, pd.DataFrame) or "generation" not in table:
        raise UsageError("relapses takes a table with a row for each generation, such as run.metrics")
    learnt = check_value("learnt", learnt, Rule(float, -np.inf), UsageError)
    fall = check_value("fall", fall, Rule(float, 1e-6), UsageError)
    if "black_win_rate" in table and "white_win_rate" not in table:
        table = table.assign(white_win_rate=1 - table.black_win_rate - table.get("draw_rate", 0))
    if measure in ("white_strength", "black_strength") and measure not in table:
        raise UsageError(f"the table has no {measure}: measure it first, with a Panel's `strength`")
    if not isinstance(measure, str):
        raise UsageError(f"measure must be the name of one column, not {measure!r}")
    known_names(measure, table.select_dtypes("number"), "the table has no numbers called")

    keys, rows = [key for key in ("arm", "seed") if key in table], []
    for run, own in table.groupby(keys, sort=False, observed=True) if keys else [((), table)]:
        curve = own.set_index("generation")[measure].dropna().sort_index()
        if not curve.index.is_unique:
            raise UsageError("the table has a generation twice: tell its runs apart by `arm` and `seed`")
        for peak, trough in _falls(curve.to_numpy(float), learnt, fall):
            high, low = curve.iloc[[peak, trough]]
            onset = peak + np.flatnonzero(curve.iloc[peak:trough] >= high - fall / 4)[-1]
            rows.append((*run, *curve.index[[peak, onset, trough]], high, low, high - low))
    kinds = {"peak": int, "onset": int, "trough": int, "high": float, "low": float, "depth": float}
    return pd.DataFrame(rows, columns=[*keys, *kinds]).astype(kinds)


def _falls(values: np.ndarray, learnt: float, fall: float) -> Iterator[tuple[int, int]]:
    """The places of each peak and its trough."""
    peak, trough, fall = 0, None, fall - _ROUNDING
    for place, value in enumerate(values):
        if trough is None:
            if value >= values[peak]:
                peak = place
            elif values[peak] >= learnt - _ROUNDING and values[peak] - value >= fall:
                trough = place
        elif value < values[trough]:
            trough = place
        elif value - values[trough] >= fall and value >= learnt - _ROUNDING:
            yield peak, trough
            peak, trough = place, None
    if trough is not None:
        yield peak, trough


def relapse_cause(
    run: Run | str | os.PathLike[str], onset: int, trough: int, games: int = 128
) -> dict[str, float]:
    """Splits a fall in White's share of self-play between two generations into each colour's doing.

    The networks that began those generations' games meet again, with self-play's own search and noise.

    Returns:
      `new_line`, how much less the earlier White scores against the later Black than against its own, and
      `unlearnt`, how much less again the later White scores against that Black. They add up to the fall.
    """
    run = load_run(run)
    games = check_value("games", games, Rule(int, 1, MOST_GAMES), UsageError)
    if not 0 < run.resolve(onset) < run.resolve(trough):
        raise UsageError(f"onset must be at least 1, and before trough: they are {onset} and {trough}")
    learner = build_learner(run.config.completed())

    lengths = {row["generation"]: row.get("game_length") or 0 for row in run.logged_rows()}

    def player(ended: int) -> Agent:
        """A game counts in the generation in which it ends, and a generation plays before its updates."""
        generation = max(ended - round(lengths.get(ended, 0) / learner.self_play_settings.moves), 1)
        then, params = learner.at(counted_on(run.config, generation)), run.params(generation - 1)
        check_params(f"{run.path}@{generation - 1}", run.config, params)
        return then.agent(jax.device_put(params), then.search)

    keys = jax.random.split(jax.random.key(0), games)
    return split_fall(
        player(onset), player(trough), fresh_games(learner.env, learner.self_play_settings, keys)
    )


def split_fall(earlier: Agent, later: Agent, starts: Game) -> dict[str, float]:
    before, across, after = (
        1 - share_won([arena.black_rewards(black, white, starts, jax.random.key(1))])
        for black, white in ((earlier, earlier), (later, earlier), (later, later))
    )
    return {"new_line": before - across, "unlearnt": across - after}
