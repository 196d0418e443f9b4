"""`gibbszero rate`."""

import argparse

from gibbszero.cli.arguments import given_settings
from gibbszero.evaluation.arena.rating import rate


def run(arguments: argparse.Namespace) -> None:
    table = rate(*arguments.runs, **given_settings(arguments))
    print(
        table.to_json(orient="records")
        if arguments.json
        else table.to_string(index=False, float_format="{:.0f}".format)
    )
