"""Games by name."""

import dataclasses
import inspect
import sys
from typing import Any

from envs.base import Env, GameError
from envs.cards import Cards
from envs.connect4.rules import Connect4
from envs.go.rules import Go
from envs.hex.rules import Hex
from envs.options import our_name, refuse_unknown
from envs.othello.rules import Othello
from envs.pgx_games import Pgx
from envs.renju.rules import Renju
from envs.specs import import_class, path_of, split_spec

GAMES: dict[str, type[Env]] = {
    "go": Go,
    "hex": Hex,
    "othello": Othello,
    "renju": Renju,
    "connect4": Connect4,
    "cards": Cards,
    "pgx": Pgx,
}


def game_class(name: str) -> type[Env]:
    if ":" not in name:
        return GAMES[our_name(name)]
    try:
        found = import_class(name)
    except ImportError as error:
        raise GameError(f"cannot load the game {name}: {error}") from error
    if not issubclass(found, Env):
        raise GameError(f"{name} is not a subclass of envs.Env")
    if inspect.isabstract(found):
        raise GameError(f"{name} lacks {', '.join(sorted(found.__abstractmethods__))}")
    return found


def make(name: str, **options: Any) -> Env:
    """A game by name, or a user's own as `module:Class`. `pgx:chess` is short for `pgx` with game=chess."""
    if name.lower().startswith("pgx:"):
        name, options = "pgx", {"game": name[4:]} | options
    game = game_class(name)
    fields = dataclasses.fields(game)
    known = [field.name for field in fields]
    spellings = {option.lower(): option for option in known}
    options = {
        key if key in known else spellings.get(key.lower(), key): value for key, value in options.items()
    }
    refuse_unknown(name, options, known)
    for field in fields:
        if field.name not in options and field.default is field.default_factory is dataclasses.MISSING:
            raise GameError(f"{name} needs the option {field.name!r}")
    return game(**options)


def name_of(env: Env) -> str:
    """The name under which `make` finds this game."""
    names = (name for name, game in GAMES.items() if type(env) is game)
    return next(names, f"{type(env).__module__}:{type(env).__name__}")


def name_of_class(cls: type) -> str:
    """The same for a class. It refuses one that `make` could not find."""
    return next((name for name, game in GAMES.items() if cls is game), None) or path_of(cls)


def spec_of(env: Env) -> str:
    """The text that `from_spec` turns back into this game."""
    options = dataclasses.asdict(env).items()
    text = ",".join(
        f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in options
    )
    return f"{name_of(env)}:{text}" if text else name_of(env)


def from_spec(spec: str) -> Env:
    """The game that a text such as `hex:size=5,swap=false` stands for."""
    name, options = split_spec(spec)
    return make(name, **options)


def from_imported_spec(spec: str) -> Env:
    """The same for a text out of a data file, which may name a user's game but not have it imported."""
    module, colon, _ = split_spec(spec)[0].partition(":")
    if colon and module.lower() != "pgx" and module not in sys.modules:
        raise GameError(
            f"it is for the game {spec[:200]}, and a data file cannot have a module imported: "
            f"name that game with --game, or import {module[:200]} first"
        )
    return from_spec(spec)


def chosen_options(game: Env) -> dict[str, Any]:
    """The options that the game does not derive itself, so that Go's move limit follows a new size."""
    options = dataclasses.asdict(game)
    for field in dataclasses.fields(game):
        rest = {key: value for key, value in options.items() if key != field.name}
        try:
            options = rest if type(game)(**rest) == game else options
        except (TypeError, ValueError):
            continue
    return options


def with_options(game: Env, **options: Any) -> Env:
    """The game with these options changed, and those that it derives made afresh."""
    return type(game)(**chosen_options(game) | options)
