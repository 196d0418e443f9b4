"""`gibbszero grade`."""

import argparse
import json

from gibbszero.cli.arguments import given_game
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.grades import grade
from gibbszero.evaluation.grading.own_games import grade_games
from gibbszero.players.loading import load_agent, split_options
from gibbszero.runs.run import split_generation


def run(arguments: argparse.Namespace) -> None:
    if arguments.own_games:
        if arguments.suite or arguments.game or split_options(arguments.agent)[1]:
            raise UsageError(
                "--own-games grades what was played, so it takes no suite, game or agent's options"
            )
        path, generation = split_generation(arguments.agent)
        table = grade_games(path, None if generation is None else [generation], arguments.node_limit)
        if table.empty:
            raise UsageError(f"{arguments.agent} has no saved games")
        print(
            table.to_json(orient="records")
            if arguments.json
            else table.to_string(index=False, float_format="{:.3f}".format)
        )
        return
    if arguments.node_limit:
        raise UsageError("--node-limit goes with --own-games: a suite is solved already")
    grades = grade(
        load_agent(arguments.agent, given_game(arguments)), arguments.suite or "reporting", arguments.seed
    )
    lines = (f"{name:26}{'-' if value is None else round(value, 4)}" for name, value in grades.items())
    print(json.dumps(grades) if arguments.json else "\n".join(lines))
