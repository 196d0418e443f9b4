"""Rating all the arms of a sweep on one scale."""

import itertools
import os
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gibbszero.buckets.folders import fetched
from gibbszero.buckets.results import publish
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena import elo
from gibbszero.evaluation.arena.arms import contrast, meetings
from gibbszero.evaluation.arena.rating import Entrant, pairings, rating_settings, tournament
from gibbszero.evaluation.measuring import keep
from gibbszero.files import is_writable
from gibbszero.layout import SWEEP_MATCHES
from gibbszero.sweeps.results import final_values, load_sweep, sweep_runs

if TYPE_CHECKING:
    import pandas as pd


class SweepRatings(NamedTuple):
    """Elo is above the mean of the arms. Intervals are 95%, and cover the luck of seeds as well as of games.

    Attributes:
      arms: `arm`, `seeds`, `elo`, `low` and `high`.
      differences: `arm`, `versus`, `difference`, `low` and `high`, for every pair.
      cross_table: the score of each row's arm against each column's, in the games that they played.
      runs: `arm`, `seed`, `generation` and `elo`.
    """

    arms: "pd.DataFrame"
    differences: "pd.DataFrame"
    cross_table: "pd.DataFrame"
    runs: "pd.DataFrame"


def rate_sweep(sweep: str | os.PathLike[str], **settings: Any) -> SweepRatings:
    """Plays the finished runs' last networks against each other, and gives each run the measure `elo`.

    `settings` are those of `rate`. Only with `every` are earlier generations rated too, for curves.
    """
    import pandas as pd

    chosen, path = rating_settings(settings), fetched(sweep)
    table, by_cell = load_sweep(path), sweep_runs(path)
    ends = final_values(table.assign(end=table.generation), ["end"])
    if len(ends) < 2:
        raise UsageError(f"rating needs two finished runs, and {sweep} has {len(ends)}")
    runs, ladders = [by_cell[cell] for cell in zip(ends.arm, ends.seed, strict=True)], list[list[Entrant]]()
    for place, (run, end) in enumerate(zip(runs, ends.end.astype(int), strict=True)):
        earlier = [n for n in run.generations if chosen.every and n % chosen.every == 0 and n < end]
        ladders.append([(place, number) for number in [*earlier, end]])
    names = list(ends.arm.unique())
    finals = [[ladders[place][-1] for place in np.flatnonzero(ends.arm == arm)] for arm in names]
    pairs = itertools.chain(meetings(finals), *(pairings([ladder]) for ladder in ladders))
    players, results = tournament(
        runs, list(itertools.chain(*ladders)), pairs, chosen, [path / SWEEP_MATCHES]
    )

    elos, covariance = elo.fit(len(set(players.values())), results)
    arms = [[players[entrant] for entrant in arm] for arm in finals]
    elos, each = elos - np.mean([elos[arm].mean() for arm in arms]), np.eye(len(arms))
    means = [
        (name, len(arms[a]), *contrast(each[a] - 1 / len(arms), arms, elos, covariance))
        for a, name in enumerate(names)
    ]
    gaps = [
        (names[b], names[a], *contrast(each[b] - each[a], arms, elos, covariance))
        for a, b in itertools.combinations(range(len(arms)), 2)
    ]
    rated = [(ends.arm[place], ends.seed[place], n, elos[player]) for (place, n), player in players.items()]
    found = SweepRatings(
        pd.DataFrame(means, columns=["arm", "seeds", "elo", "low", "high"]),
        pd.DataFrame(gaps, columns=["arm", "versus", "difference", "low", "high"]),
        pd.DataFrame(_cross_table(arms, results), pd.Index(names, name="arm"), names),
        pd.DataFrame(rated, columns=["arm", "seed", "generation", "elo"]),
    )
    if is_writable(path):
        for run in by_cell.values():  # An earlier rating was on another scale.
            keep(run, "elo", {})
        for run, ladder in zip(runs, ladders, strict=True):
            keep(
                run, "elo", {number: {"elo": float(elos[players[place, number]])} for place, number in ladder}
            )
        found.arms.to_csv(path / "elo.csv", index=False)
        found.cross_table.to_csv(path / "cross-table.csv")
        for file in (
            path / "elo.csv",
            path / "cross-table.csv",
            *(run.measure_file("elo") for run in by_cell.values()),
        ):
            publish(file)
    return found


def _cross_table(arms: list[list[int]], results: list[tuple[int, int, elo.Evidence]]) -> np.ndarray:
    points, games = np.zeros((2, len(arms), len(arms)))
    for first, second, result in results:
        met = np.outer([first in arm for arm in arms], [second in arm for arm in arms])
        points += result.games * (met * result.score + met.T * (1 - result.score))
        games += result.games * (met * 1.0 + met.T)
    np.fill_diagonal(games, 0)
    return points / np.where(games > 0, games, np.nan)
