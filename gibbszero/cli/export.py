"""`gibbszero export`."""

import argparse

from gibbszero.model_files import export


def run(arguments: argparse.Namespace) -> None:
    export(arguments.run, arguments.out)
    print(f"The model is {arguments.out}")
