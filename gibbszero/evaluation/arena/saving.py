"""A match's games as SGF."""

import os
from pathlib import Path

from envs import Env
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.result import MatchResult
from gibbszero.files import as_path
from gibbszero.records import sgf


class UnsavedMatch(OSError):
    """A match whose games could not be written. It holds the `result`."""

    def __init__(self, result: MatchResult, message: str) -> None:
        super().__init__(message)
        self.result = result


def check_target(env: Env, path: Path) -> None:
    """Refuses, before a match is played, what could not be saved after it."""
    sgf.check_covers(env)
    if os.path.lexists(path) and (_is_collection(path) or not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists already: save the games somewhere new")
    nearest = next(folder for folder in (path.absolute(), *path.absolute().parents) if os.path.exists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise UsageError(f"cannot write to {path}")


def save_sgf(result: MatchResult, path: str | os.PathLike[str]) -> None:
    """Into one file if the path ends in `.sgf`, and otherwise into a folder, with a file for each game."""
    path = as_path(path)
    check_target(result.env, path)
    games = [sgf.write(result.game(number)).encode() for number in range(result.games)]
    if _is_collection(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(games))
        return
    path.mkdir(parents=True, exist_ok=True)
    for number, game in enumerate(games, 1):
        (path / f"{number:0{len(str(len(games)))}}.sgf").write_bytes(game)


def _is_collection(path: Path) -> bool:
    return path.suffix.lower() == ".sgf"
