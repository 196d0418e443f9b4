"""`gibbszero export`."""

import argparse

from gibbszero.files import as_path
from gibbszero.players.exporting import export


def run(arguments: argparse.Namespace) -> None:
    export(arguments.run, arguments.out, env=arguments.game, format=arguments.format)
    if arguments.format == "orbax":
        print("The Orbax checkpoints are", *sorted(as_path(arguments.out).glob("checkpoints/*/*")), sep="\n")
    else:
        print(f"The model is {arguments.out}")
