"""`gibbszero rate`."""

import argparse
import json
from collections.abc import Iterable
from typing import Any

from gibbszero.buckets.folders import fetched
from gibbszero.cli.arguments import given_settings
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.rating import rate, rating_settings
from gibbszero.evaluation.grading.labels import heading, simulations_label
from gibbszero.runs.run import Run, load_run
from gibbszero.sweeps.folder import is_sweep
from gibbszero.sweeps.rating import SweepRatings, rate_sweep
from gibbszero.sweeps.results import sweep_runs

_WHOLE = "{:z.0f}".format


def run(arguments: argparse.Namespace) -> None:
    paths, settings = [fetched(name) for name in arguments.runs], given_settings(arguments)
    if not any(map(is_sweep, paths)):
        table, labels = rate(*paths, **settings), _labels(map(load_run, paths), settings)
        if arguments.json:
            print(table.assign(**labels).to_json(orient="records"))
        else:
            print(heading(labels), table.to_string(index=False, float_format=_WHOLE), sep="\n")
        return
    if len(paths) > 1:
        raise UsageError("a sweep is rated alone")
    found = rate_sweep(paths[0], **settings)
    labels = _labels((one for one in sweep_runs(paths[0]).values() if one.generations), settings)
    if arguments.json:
        tables = {name: table.assign(**labels) for name, table in found._asdict().items()}
        tables["cross_table"] = found.cross_table.reset_index()
        print(
            json.dumps({name: json.loads(table.to_json(orient="records")) for name, table in tables.items()})
        )
    else:
        print(heading({"agent": f"the last network of each run in {arguments.runs[0]}"} | labels))
        _print(found)


def _labels(runs: Iterable[Run], settings: dict[str, Any]) -> dict[str, str]:
    chosen, kinds = rating_settings(settings), sorted({one.config.search.kind for one in runs})
    return {
        "search": simulations_label(" or ".join(kinds), chosen.simulations),
        "matches": f"{chosen.games} games each, from random openings, seed {chosen.seed}",
    }


def _print(found: SweepRatings) -> None:
    from_first = found.differences[found.differences.versus == found.arms.arm[0]]
    print("Elo above the mean of the arms, with 95% intervals for the luck of seeds and games.")
    for table in found.arms, from_first:
        if len(table):
            print(table.to_string(index=False, float_format=_WHOLE, na_rep="-"), end="\n\n")
    print("Each row's score against each column:")
    print(found.cross_table.to_string(float_format="{:.0%}".format, na_rep="-", index_names=False))
