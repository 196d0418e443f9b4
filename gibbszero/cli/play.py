"""`gibbszero play`."""

import argparse
import secrets

from gibbszero.cli.arguments import given_game
from gibbszero.errors import UsageError
from gibbszero.interactive import terminal
from gibbszero.interactive.live import live_game, person_and
from gibbszero.players.loading import game_of
from gibbszero.records.files import check_writable, read_record


def run(arguments: argparse.Namespace) -> None:
    if arguments.other and arguments.colour:
        raise UsageError("--as has no meaning when two agents play")
    env, agent = given_game(arguments), arguments.agent
    sides = (agent, arguments.other) if arguments.other else person_and(agent, arguments.colour or "black")
    own = [game_of(side) for side in (agent, arguments.other)]  # A record may name a game in their modules.
    record = arguments.record and read_record(arguments.record, env or own[0] or own[1])
    seed = secrets.randbits(32) if arguments.seed is None else arguments.seed
    with live_game(*sides, env, seed, record or None) as game:
        if arguments.save:
            check_writable(game.record(), arguments.save)
        try:
            if arguments.other:
                terminal.watch(game, arguments.delay)
            else:
                terminal.play(game)
        finally:
            if arguments.save:
                game.save(arguments.save)
