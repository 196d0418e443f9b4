"""`gibbszero export`."""

import argparse

from gibbszero.players.exporting import export


def run(arguments: argparse.Namespace) -> None:
    export(arguments.run, arguments.out, env=arguments.game, format=arguments.format)
    print(f"The model is {arguments.out}")
