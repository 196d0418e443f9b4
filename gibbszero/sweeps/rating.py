"""Rating all the arms of a sweep on one scale."""

import collections
import itertools
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gibbszero.buckets.folders import fetched
from gibbszero.buckets.results import publish
from gibbszero.errors import UsageError, as_usage_error, suggestion
from gibbszero.evaluation.arena.arms import contrast, meetings
from gibbszero.evaluation.arena.fit import Result
from gibbszero.evaluation.arena.rating import Entrant, Name, pinned_entrant, rating_settings
from gibbszero.evaluation.arena.tournament import hold
from gibbszero.evaluation.measuring import keep
from gibbszero.files import is_writable
from gibbszero.layout import SWEEP_MATCHES
from gibbszero.runs.run import Run
from gibbszero.sweeps.results import final_values, load_sweep, sweep_runs

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger("gibbszero")


class SweepRatings(NamedTuple):
    """Elo is above the anchor. Intervals are 95%, and cover the luck of seeds as well as of games.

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


def rate_sweep(sweep: str | os.PathLike[str], anchor: Name | None = None, **settings: Any) -> SweepRatings:
    """Holds a tournament of the finished runs' last networks, and gives each run the measure `elo`.

    `settings` are those of `rate`. Only with `every` or `doubling` are earlier generations rated too.

    Args:
      anchor: what has 0 Elo: an arm, or any agent, which then takes part. By default the mean of the arms.
    """
    import pandas as pd

    chosen, path = rating_settings(settings), fetched(sweep)
    table, by_cell = load_sweep(path), sweep_runs(path)
    ends = final_values(table.assign(end=table.generation), ["end"])
    names = list(ends.arm.unique())
    outsider = None if anchor is None or anchor in names else pinned_entrant(anchor)
    if len(ends) + bool(outsider) < 2:
        raise UsageError(f"rating needs two finished runs, and {sweep} has {len(ends)}")
    rated: dict[tuple[str, int, int], Entrant] = {}
    finals: dict[str, list[str]] = {arm: [] for arm in names}
    for arm, seed, end in zip(ends.arm, ends.seed, ends.end.astype(int), strict=True):
        run = by_cell[arm, seed]
        earlier = [n for n in run.generations if chosen.rates(n, None) and n < end]
        rated |= {(arm, seed, n): Entrant.of(run).at(n) for n in [*earlier, end]}
        finals[arm].append(rated[arm, seed, end].name)
    simulations, search, sides = chosen.simulations or 0, chosen.search_options(), {}
    if outsider:
        with as_usage_error(f"the anchor is not an arm{suggestion(outsider.base, names)}, and as an agent: "):
            sides[outsider.name] = outsider.side(None, simulations, search)
    with as_usage_error():
        sides = {one.name: one.side(None, simulations, search) for one in rated.values()} | sides
    folders = [path / SWEEP_MATCHES, *(run.path for run in by_cell.values())]
    pairs, last = meetings(list(finals.values())), list(itertools.chain(*finals.values()))
    if len(rated) == len(ends):
        held = crossed = hold(sides, None, list(sides)[-1], chosen, folders, pairs)
    else:
        # Lopsided matches draw ratings together. If only the last networks had them, curves would bend there.
        held = hold(sides, None, list(sides)[-1], chosen, folders[:1], subfolder="curves")
        crossed = hold(
            {name: sides[name] for name in last}, None, last[-1], chosen, folders, pairs, only_pairs=True
        )
    if np.isinf(held.fit.errors()).any():
        _log.warning(
            "Only clean sweeps separate some networks from the rest, so the measure elo understates their "
            "distance. An interval across that gap is a bound, and one across two has no number"
        )

    arms, each = [[held.players[name] for name in finals[arm]] for arm in names], np.eye(len(names))
    if outsider:
        zero = held.players[outsider.name]
        means = [contrast(weights, arms, held.fit, zero) for weights in each]
        elos = held.fit.elos - held.fit.elos[zero]
    else:
        origin = each[names.index(anchor)] if anchor else each.mean(0)
        means = [contrast(weights - origin, arms, held.fit) for weights in each]
        elos = held.fit.elos - origin @ [held.fit.elos[arm].mean() for arm in arms]
    gaps = [
        (names[b], names[a], *contrast(each[b] - each[a], arms, held.fit))
        for a, b in itertools.combinations(range(len(arms)), 2)
    ]
    players = [[crossed.players[name] for name in finals[arm]] for arm in names]
    found = SweepRatings(
        pd.DataFrame(
            [(name, len(arm), *mean) for name, arm, mean in zip(names, arms, means, strict=True)],
            columns=["arm", "seeds", "elo", "low", "high"],
        ),
        pd.DataFrame(gaps, columns=["arm", "versus", "difference", "low", "high"]),
        pd.DataFrame(_cross_table(players, crossed.results), pd.Index(names, name="arm"), names),
        pd.DataFrame(
            [(*key, elos[held.players[one.name]]) for key, one in rated.items()],
            columns=["arm", "seed", "generation", "elo"],
        ),
    )
    if is_writable(path):
        _save(path, by_cell, found)
    return found


def _save(path: Path, by_cell: Mapping[tuple[str, int], Run], found: SweepRatings) -> None:
    """A run that was not rated loses its Elo, which was on another scale."""
    for (arm, seed), run in by_cell.items():
        own = found.runs[(found.runs.arm == arm) & (found.runs.seed == seed)]
        keep(run, "elo", {int(row.generation): {"elo": float(row.elo)} for row in own.itertuples()})
        publish(run.measure_file("elo"))
    found.arms.to_csv(path / "elo.csv", index=False)
    found.cross_table.to_csv(path / "cross-table.csv")
    for name in "elo.csv", "cross-table.csv":
        publish(path / name)


def _cross_table(arms: list[list[int]], results: Sequence[Result]) -> np.ndarray:
    points, games = np.zeros((2, len(arms), len(arms)))
    arms_of = collections.defaultdict(list)  # Twins are one player, who may be in several.
    for number, arm in enumerate(arms):
        for player in set(arm):
            arms_of[player].append(number)
    for first, second, result, _ in results:
        for one, other, score in (first, second, result.score), (second, first, 1 - result.score):
            cells = np.ix_(arms_of[one], arms_of[other])
            points[cells] += result.games * score
            games[cells] += result.games
    np.fill_diagonal(games, 0)
    return points / np.where(games > 0, games, np.nan)
