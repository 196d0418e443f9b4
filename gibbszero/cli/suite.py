"""Make a game's tuning and reporting suites of solved positions."""

import argparse
from pathlib import Path

import envs
from gibbszero.cli.arguments import add_game, add_seed, whole_number
from gibbszero.errors import UsageError
from gibbszero.grading.making import make_suites
from gibbszero.grading.suite import PURPOSES, file_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_game(parser, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the two files")
    parser.add_argument(
        "--positions",
        type=whole_number(2, 100_000),
        default=1600,
        metavar="N",
        help="at most, in each [1600]",
    )
    parser.add_argument(
        "--moves", type=int, nargs=2, metavar=("FEWEST", "MOST"), help="random moves in a position"
    )
    add_seed(parser)


def run(arguments: argparse.Namespace) -> None:
    env = envs.from_spec(arguments.game)
    paths = {purpose: arguments.out / file_name(env, purpose) for purpose in PURPOSES}
    for path in filter(Path.exists, paths.values()):
        raise UsageError(f"{path} exists already")
    suites = make_suites(env, arguments.positions, arguments.moves, arguments.seed)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for purpose, suite in suites.items():
        suite.save(paths[purpose])
        print(f"{paths[purpose]}: {len(suite.records)} positions")
