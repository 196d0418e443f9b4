"""Which format a record is in, by its content."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

from envs import Env, GameError, Tools, tools_of
from gibbszero.records import foreign, move_lists, pgn, psq, several_lists, sgf, wthor
from gibbszero.records.charsets import text_of
from gibbszero.records.game import GameRecord

Games = list[Callable[[], GameRecord]]
"""Each is read and checked only when it is called."""


def games_of_file(data: bytes, env: Env | None, path: Path) -> Games:
    if wthor.is_wthor(data, path):
        return wthor.games(data, path)
    return games_of_text(text_of(data), env, path.name)


def games_of_text(text: str, env: Env | None, name: str = "") -> Games:
    """Files that were joined keep their byte order marks, and Windows's `copy` ends them with Ctrl-Z."""
    text = text.replace("\ufeff", "").rstrip("\x1a")
    if env and (read := own_format(env, name).read_moves):
        return [lambda: GameRecord(env).played((None, move) for move in read(env, text))]
    if refusal := foreign.by_content(text):
        raise GameError(refusal)
    first = text.lstrip()[:1]
    if first == "{":
        return [functools.partial(move_lists.read_row, row, env) for row in move_lists.rows_of(text)]
    if pgn.is_pgn(text):
        return [functools.partial(pgn.read, game) for game in pgn.split(text)]
    if psq.is_psq(text):
        return [functools.partial(psq.read, game, env) for game in psq.split(text)]
    if first == "(" or (first != "#" and re.search(r"\(\s*;", text)):
        return [functools.partial(sgf.read, tree, env) for tree in sgf.split(text)]
    return [functools.partial(_list, game, env, name) for game in several_lists.split(text, env)]


def own_format(env: Env | None, name: str) -> Tools:
    """The game's tools, if the file has its suffix."""
    tools = tools_of(env)
    return tools if name.lower().endswith(tools.record_suffix.lower()) else Tools()


def _list(text: str, env: Env | None, name: str) -> GameRecord:
    """Whatever is in no other format comes here, so it is not blamed on a move unless it starts with one."""
    try:
        return move_lists.read(text, env)
    except GameError:
        if (word := move_lists.strange_start(text, env)) is None:
            raise
    raise GameError(
        foreign.by_suffix(name)
        or f"it starts with {word[:40]!r}, so it is not SGF, Othello PGN, WTHOR, Piskvork's .psq, JSON Lines "
        "or a list of moves"
    )
