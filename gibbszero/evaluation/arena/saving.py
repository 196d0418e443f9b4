"""A match's games as SGF, or as lists of moves where SGF does not cover the game."""

import os
from pathlib import Path

from envs import Env, spec_of, tools_of
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.result import MatchResult
from gibbszero.files import as_path
from gibbszero.records import move_lists, sgf

_WRITERS = {".sgf": sgf.write, ".txt": move_lists.write}


class UnsavedMatch(OSError):
    """A match whose games could not be written. It holds the `result`."""

    def __init__(self, result: MatchResult, message: str) -> None:
        super().__init__(message)
        self.result = result


def check_target(env: Env, path: Path) -> None:
    """Refuses, before a match is played, what could not be saved after it."""
    if path.suffix.lower() == ".sgf" != _suffix(env):
        raise UsageError(f"SGF does not cover {spec_of(env)}: save the games in a .txt file, or in a folder")
    if os.path.lexists(path) and (_is_collection(env, path) or not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists already: save the games somewhere new")
    nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if os.path.exists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write to {path}")


def save_games(result: MatchResult, path: str | os.PathLike[str]) -> None:
    """Into one file if the path has the format's suffix, and otherwise into a folder, with one for each."""
    path = as_path(path)
    check_target(result.env, path)
    suffix = _suffix(result.env)
    games = [_WRITERS[suffix](result.game(number)).encode() for number in range(result.games)]
    if _is_collection(result.env, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(games))
        return
    path.mkdir(parents=True, exist_ok=True)
    for number, game in enumerate(games, 1):
        (path / f"{number:0{len(str(len(games)))}}{suffix}").write_bytes(game)


def _suffix(env: Env) -> str:
    return ".sgf" if tools_of(env).sgf_root else ".txt"


def _is_collection(env: Env, path: Path) -> bool:
    return path.suffix.lower() == _suffix(env)
