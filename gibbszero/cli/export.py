"""Save one generation with its config, as a small folder that loads as an agent."""

import argparse

from gibbszero.model_files import export
from gibbszero.runs.run import split_generation


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN[@GENERATION]")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")


def run(arguments: argparse.Namespace) -> None:
    path, generation = split_generation(arguments.run)
    export(path, arguments.out, generation)
    print(f"The model is {arguments.out}")
