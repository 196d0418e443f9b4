"""`gibbszero import`."""

import argparse

from gibbszero.players.hexhex import import_hexhex


def run(arguments: argparse.Namespace) -> None:
    import_hexhex(arguments.file, arguments.out)
    print(f"{arguments.out} is a model, which loads as any agent does.")
