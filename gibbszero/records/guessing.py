"""Which game a record is of, by what each game's tools say."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from envs import BoardEnv, Env, GameError, tools_of
from envs.registry import GAMES
from envs.specs import parse_value


def game_of_sgf(root: Mapping[str, str], swapped: bool, moves: int, given: Env | None = None) -> BoardEnv:
    """From its root's properties and what its moves need. The `given` game's class comes before ours."""
    classes = [*GAMES.values(), *([type(given)] if given else [])]
    games = {tools_of(game).sgf_game: game for game in classes if tools_of(game).sgf_game}
    number = root.get("GM") or "1"
    if len(sides := {parse_value(side) for side in root.get("SZ", "").split(":") if side}) > 1:
        raise GameError(f"its board, {root['SZ'][:20]}, is not square")
    if number not in games:
        known = ", ".join(
            f"{number} is {games[number].__name__}" for number in sorted(games, key=lambda n: n.zfill(9))
        )
        raise GameError(f"GM[{number[:20]}] is none of our games: {known}")
    return tools_of(games[number]).from_sgf(
        games[number], {"size": sides.pop()} if sides else {}, root, swapped, moves
    )


def _opening_with(moves: Sequence[Any]) -> list[Env]:
    return [
        game() for game in GAMES.values() if moves and str(moves[0]) in tools_of(game).transcript_openings
    ]


def is_transcript(moves: Sequence[Any], given: Env | None) -> bool:
    """Whether they open as Othello's do. Renju's are run together too, so it must not be the given game."""
    return bool(_opening_with(moves)) and not any(tools_of(base).bare_lists for base in type(given).__mro__)


def likely_game(moves: Sequence[Any], given: Env | None) -> Env:
    """The game of a list of moves that names none: the given one, unless they plainly belong elsewhere."""
    usual = [*_opening_with(moves), *(game() for game in GAMES.values() if tools_of(game).bare_lists)]
    others = usual if given is None else [env for env in usual if type(env) is type(given)]
    for env in filter(None, (given, *others)):
        with contextlib.suppress(GameError):
            for move in moves:
                env.parse_move(move)
            return env
    return given or usual[0]
