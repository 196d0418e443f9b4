"""Saving a match's games as records."""

import os
from pathlib import Path

from envs import Env, spec_of, tools_of
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.result import MatchResult
from gibbszero.files import as_path
from gibbszero.records.files import record_text
from gibbszero.records.formats import own_format


class UnsavedMatch(OSError):
    """A match whose games could not be written. It holds the `result`."""

    def __init__(self, result: MatchResult, message: str) -> None:
        super().__init__(message)
        self.result = result


def check_target(env: Env, path: Path) -> None:
    """Refuses, before a match is played, what could not be saved after it."""
    if own_format(env, path.name).write_moves:
        raise UsageError(f"a {path.suffix} file holds one game of {spec_of(env)}: save the games in a folder")
    if path.suffix.lower() == ".sgf" and not tools_of(env).sgf_root:
        raise UsageError(f"SGF does not cover {spec_of(env)}: save the games in a .txt file, or in a folder")
    if os.path.lexists(path) and (_is_collection(path) or not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists already: save the games somewhere new")
    nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if os.path.exists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write to {path}")


def save_games(result: MatchResult, path: str | os.PathLike[str]) -> None:
    """Into one file if the path ends in `.sgf` or `.txt`, and otherwise into a folder, with one for each."""
    path, tools = as_path(path), tools_of(result.env)
    check_target(result.env, path)
    games = [result.game(number) for number in range(result.games)]
    if _is_collection(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("".join(record_text(game, path) for game in games).encode())
        return
    path.mkdir(parents=True, exist_ok=True)
    suffix = ".sgf" if tools.sgf_root else tools.record_suffix
    for number, game in enumerate(games, 1):
        file = path / f"{number:0{len(str(len(games)))}}{suffix}"
        file.write_bytes(record_text(game, file).encode())


def _is_collection(path: Path) -> bool:
    return path.suffix.lower() in (".sgf", ".txt")
