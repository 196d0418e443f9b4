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


def _whole(low: int, high: int) -> Limit:
    def limit(value: Any) -> int:
        if (
            isinstance(value, bool)
            or not isinstance(value, numbers.Integral)
            or not low <= int(value) <= high
        ):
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


LIMITS: dict[str, dict[str, Limit]] = {
    "go": {"size": _whole(2, 19), "komi": _komi, "max_steps": _whole(0, 10_000)},
    "hex": {"size": _whole(3, 19), "swap": _truth},
    "othello": {"size": _whole(8, 8)},
    "renju": {"size": _whole(7, 19), "rule": _one_of(RENJU_RULES)},
    "cards": {"health": _whole(1, 99), "max_steps": _whole(1, 500)},
    "pgx": {
        "game": _one_of(PGX_GAMES, "a two-player game of perfect information"),
        "max_steps": _whole(0, 10_000),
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


def checked(game: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Some options of one of our games, in their plain form."""
    limits = LIMITS[our_name(game)]
    refuse_unknown(game, options, limits)
    plain = {}
    for option, value in options.items():
        try:
            plain[option] = limits[option](value)
        except ValueError as meant:
            raise GameError(f"{game.capitalize()} {option} must be {meant}, not {value!r}") from None
    return plain


def settle(env: Any, game: str) -> None:
    """For the `__post_init__` of one of our games: checks its options and makes them plain."""
    for option, value in checked(game, {option: getattr(env, option) for option in LIMITS[game]}).items():
        object.__setattr__(env, option, value)
