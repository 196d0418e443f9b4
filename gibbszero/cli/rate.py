"""Rate the generations of one run or several by a sparse tournament."""

import argparse

from gibbszero.arena.rating import RatingSettings, rate
from gibbszero.cli.arguments import add_json, add_settings, given_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", metavar="RUN")
    add_settings(parser, RatingSettings)
    add_json(parser)


def run(arguments: argparse.Namespace) -> None:
    table = rate(*arguments.runs, **given_settings(arguments))
    print(
        table.to_json(orient="records")
        if arguments.json
        else table.to_string(index=False, float_format="{:.0f}".format)
    )
