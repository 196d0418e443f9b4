"""`gibbszero rate`."""

import argparse
import json

from gibbszero.buckets.folders import fetched
from gibbszero.cli.arguments import given_settings
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.rating import rate
from gibbszero.sweeps.folder import is_sweep
from gibbszero.sweeps.rating import SweepRatings, rate_sweep

_WHOLE = "{:z.0f}".format


def run(arguments: argparse.Namespace) -> None:
    paths, settings = [fetched(name) for name in arguments.runs], given_settings(arguments)
    if not any(map(is_sweep, paths)):
        table = rate(*paths, **settings)
        print(
            table.to_json(orient="records")
            if arguments.json
            else table.to_string(index=False, float_format=_WHOLE)
        )
    elif len(paths) > 1:
        raise UsageError("a sweep is rated alone")
    elif arguments.json:
        found = rate_sweep(paths[0], **settings)
        tables = found._replace(cross_table=found.cross_table.reset_index())._asdict()
        print(
            json.dumps({name: json.loads(table.to_json(orient="records")) for name, table in tables.items()})
        )
    else:
        _print(rate_sweep(paths[0], **settings))


def _print(found: SweepRatings) -> None:
    from_first = found.differences[found.differences.versus == found.arms.arm[0]]
    print("Elo above the mean of the arms, with 95% intervals for the luck of seeds and games.")
    for table in found.arms, from_first:
        if len(table):
            print(table.to_string(index=False, float_format=_WHOLE, na_rep="-"), end="\n\n")
    print("Each row's score against each column:")
    print(found.cross_table.to_string(float_format="{:.0%}".format, na_rep="-", index_names=False))
