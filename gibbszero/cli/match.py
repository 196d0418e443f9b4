"""`gibbszero match`."""

import argparse
import itertools
import json

from rich.console import Console

from gibbszero.cli.arguments import given_game, given_settings
from gibbszero.evaluation.arena.match import match


def run(arguments: argparse.Namespace) -> None:
    finished = itertools.count(1)
    with Console(stderr=True).status("Playing", refresh_per_second=2) as status:
        result = match(
            *arguments.sides,
            env=given_game(arguments),
            sgf=arguments.sgf,
            on_game=lambda record: status.update(f"Playing: {next(finished)} games finished"),
            **given_settings(arguments),
        )
    print(json.dumps(result.summary()) if arguments.json else result)
