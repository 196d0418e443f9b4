"""Save one generation with its config, as a small folder that loads as an agent."""

import argparse

from gibbszero.model_files import export


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN[@GENERATION]")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")


def run(arguments: argparse.Namespace) -> None:
    export(arguments.run, arguments.out)
    print(f"The model is {arguments.out}")
