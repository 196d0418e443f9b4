"""`gibbszero grade`."""

import argparse
import json
from typing import Any

from envs import spec_of
from gibbszero.cli.arguments import given_game
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.grades import grade
from gibbszero.evaluation.grading.labels import heading, pinned, search_label, was_held_out
from gibbszero.evaluation.grading.own_games import grade_games
from gibbszero.evaluation.grading.truth import suite_for
from gibbszero.players.loading import generation_agent, load_agent, split_options
from gibbszero.runs.run import load_run, split_generation

_HELD_OUT = {True: "yes", False: "no, so training was free to learn these positions", None: "-"}


def run(arguments: argparse.Namespace) -> None:
    if arguments.own_games:
        return _own_games(arguments)
    name, asked = pinned(arguments.agent), arguments.suite or "reporting"
    agent = load_agent(name, given_game(arguments))
    grades = grade(agent, asked, arguments.seed, arguments.node_limit)
    suite = suite_for(agent.env, asked)
    labels: dict[str, Any] = {
        "agent": name,
        "game": spec_of(agent.env),
        "search": search_label(agent),
        "suite": asked if suite else None,
        "held_out": was_held_out(name, suite) if suite else None,
    }
    if arguments.json:
        return print(json.dumps(labels | grades))
    labels |= {"suite": labels["suite"] or "none", "held_out": _HELD_OUT[labels["held_out"]]}
    marks = {key: "-" if value is None else round(value, 4) for key, value in grades.items()}
    width = max(24, *map(len, marks)) + 2
    print("\n".join(f"{key:{width}}{value}" for key, value in (labels | marks).items()))


def _own_games(arguments: argparse.Namespace) -> None:
    if arguments.suite or arguments.game or split_options(arguments.agent)[1]:
        raise UsageError("--own-games grades what was played, so it takes no suite, game or agent's options")
    path, generation = split_generation(arguments.agent)
    played = load_run(path)
    table = grade_games(played, None if generation is None else [generation], arguments.node_limit)
    if table.empty:
        raise UsageError(f"{arguments.agent} has no saved games")
    search = search_label(generation_agent(played, played.resolve(generation)))
    labels = {"agent": path, "search": f"{search}, as in self-play", "suite": "its own saved games"}
    if arguments.json:
        print(table.assign(**labels).to_json(orient="records"))
    else:
        print(heading(labels), table.to_string(index=False, float_format="{:.3f}".format), sep="\n")
