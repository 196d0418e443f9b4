"""The options of our own games and what each may be. A mistake is found without importing JAX."""

import numbers
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from envs.errors import GameError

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

Limit = Callable[[Any], Any]
"""Gives a value in its plain form, or raises ValueError with what it must be."""


def whole(allowed: range) -> Limit:
    low, high = allowed[0], allowed[-1]

    def limit(value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) not in allowed:
            raise ValueError(low if low == high else f"a whole number from {low} to {high}")
        return int(value)

    return limit


def _one_of(names: Collection[str], kind: str = "") -> Limit:
    def limit(value: Any) -> str:
        if not isinstance(value, str) or value.strip().lower() not in names:
            raise ValueError(f"{kind} ({', '.join(names)})" if kind else " or ".join(names))
        return value.strip().lower()

    return limit


def _truth(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def _komi(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not value < 1e6 or value <= -1e6:
        raise ValueError("a number between -1e6 and 1e6")
    return float(value)


SIZES = {"go": range(2, 20), "hex": range(3, 20), "othello": range(8, 9), "renju": range(7, 21)}
LIMITS: dict[str, dict[str, Limit]] = {
    "go": {"size": whole(SIZES["go"]), "komi": _komi, "max_steps": whole(range(10_001))},
    "hex": {"size": whole(SIZES["hex"]), "swap": _truth},
    "othello": {"size": whole(SIZES["othello"])},
    "renju": {"size": whole(SIZES["renju"]), "rule": _one_of(RENJU_RULES)},
    "cards": {"health": whole(range(1, 100)), "max_steps": whole(range(1, 501))},
    "pgx": {
        "game": _one_of(PGX_GAMES, "a two-player game of perfect information"),
        "max_steps": whole(range(10_001)),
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
        _plain(f"{game.capitalize()} {option}", limits[option], value)


def settle(env: Any, limits: Mapping[str, Limit]) -> None:
    """For a game's `__post_init__`: checks these options and makes them plain."""
    for option, limit in limits.items():
        object.__setattr__(env, option, _plain(f"{type(env).__name__} {option}", limit, getattr(env, option)))


def _plain(name: str, limit: Limit, value: Any) -> Any:
    try:
        return limit(value)
    except ValueError as meant:
        raise GameError(f"{name} must be {meant}, not {value!r}") from None
