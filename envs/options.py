"""The options of our own games and what each may be. A mistake is found without importing JAX."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from envs.errors import GameError
from envs.limits import Limit, Rule, check_value

RENJU_RULES = ("renju", "standard", "freestyle")
PGX_GAMES = {
    "animal_shogi": 256,
    "backgammon": 1000,
    "chess": 512,
    "connect_four": 42,
    "gardner_chess": 256,
    "go_9x9": 162,
    "go_19x19": 722,
    "hex": 122,
    "othello": 122,
    "shogi": 512,
    "tic_tac_toe": 9,
}
"""Those of two players and perfect information, each with its default `max_steps`."""


def whole(allowed: range) -> Rule:
    if len(allowed) == 1 or allowed.step != 1:
        return Rule(int, choices=tuple(allowed))
    return Rule(int, allowed[0], allowed[-1])


SIZES = {"go": range(2, 20), "hex": range(3, 20), "othello": range(8, 9), "renju": range(7, 21)}
LIMITS: dict[str, dict[str, Limit]] = {
    "go": {"size": whole(SIZES["go"]), "komi": Rule(float, -1e6, 1e6), "max_steps": Rule(int, 0, 10_000)},
    "hex": {"size": whole(SIZES["hex"]), "swap": Rule(bool)},
    "othello": {"size": whole(SIZES["othello"])},
    "renju": {"size": whole(SIZES["renju"]), "rule": Rule(str, choices=RENJU_RULES)},
    "connect4": {},
    "cards": {"health": Rule(int, 1, 99), "max_steps": Rule(int, 1, 500)},
    "pgx": {
        "game": Rule(str, choices=tuple(PGX_GAMES), noun="a two-player game of perfect information"),
        "max_steps": Rule(int, 0, 10_000),
    },
}


def our_name(game: str) -> str:
    if game.lower() not in LIMITS:
        raise GameError(
            f"unknown game {game[:80]!r}: choose {', '.join(LIMITS)}, or your own as module:Class"
        )
    return game.lower()


def refuse_unknown(game: str, options: Iterable[str], known: Collection[str]) -> None:
    for option in options:
        if option not in known:
            raise GameError(f"{game} has no option {option!r}: it has {', '.join(known) or 'none'}")


def check(game: str, options: Mapping[str, Any]) -> None:
    """Some options of one of our games, before it is made."""
    limits = LIMITS[our_name(game)]
    refuse_unknown(game, options, limits)
    for option, value in options.items():
        check_value(f"{game.capitalize()} {option}", value, limits[option], GameError)


def settle(env: Any, limits: Mapping[str, Limit]) -> None:
    """For a game's `__post_init__`: checks these options and makes them plain."""
    for option, limit in limits.items():
        value = check_value(f"{type(env).__name__} {option}", getattr(env, option), limit, GameError)
        object.__setattr__(env, option, value)
