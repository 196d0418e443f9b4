"""`gibbszero engine`."""

import argparse
import functools
import sys

from envs import Env, Go, Othello, Renju, spec_of, tools_of
from gibbszero.choices import COLOURS, PROTOCOLS
from gibbszero.cli.arguments import given_game
from gibbszero.errors import UsageError
from gibbszero.players.loading import game_of, load_player
from gibbszero.protocols import cs2, gomocup, gtp
from gibbszero.protocols.lines import protocol_output, read_lines
from gibbszero.protocols.seat import Seat

_USUAL_GAMES: dict[str, Env] = {"gtp": Go(19), "gomocup": Renju(rule="freestyle"), "cs2": Othello()}


def run(arguments: argparse.Namespace) -> None:
    protocol = arguments.protocol
    lines = read_lines(sys.stdin.buffer)
    if (protocol == "cs2") != bool(arguments.colour):
        raise UsageError("the cs2 protocol needs Black or White as its last argument, and no other takes one")
    with protocol_output("\r\n" if protocol == "gomocup" else "\n") as say:
        known = given_game(arguments) or game_of(arguments.agent)
        env = known or _USUAL_GAMES[protocol]
        if protocol not in tools_of(env).protocols:
            raise UsageError(f"the {protocol} protocol is for {PROTOCOLS[protocol]}, not {spec_of(env)}")
        load = functools.partial(load_player, arguments.agent, seed=arguments.seed)
        with Seat(load(env), load) as seat:
            if known and protocol == "gtp":  # Otherwise the controller will name the board.
                gtp.warm_up(seat)
            if protocol == "cs2":
                cs2.serve(seat.player, COLOURS.index(arguments.colour), lines, say)
            else:
                (gtp if protocol == "gtp" else gomocup).serve(seat, lines, say)
