"""`gibbszero suite`."""

import argparse

import envs
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.making import make_suites
from gibbszero.evaluation.grading.suite import PURPOSES, file_name


def run(arguments: argparse.Namespace) -> None:
    env = envs.from_spec(arguments.game)
    paths = {purpose: arguments.out / file_name(env, purpose) for purpose in PURPOSES}
    for path in paths.values():
        if path.exists():
            raise UsageError(f"{path} exists already")
    suites = make_suites(env, arguments.positions, arguments.moves, arguments.seed)
    arguments.out.mkdir(parents=True, exist_ok=True)
    for purpose, suite in suites.items():
        suite.save(paths[purpose])
        print(f"{paths[purpose]}: {len(suite.records)} positions")
