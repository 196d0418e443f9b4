"""Reading and writing records, in whichever format they come."""

import os
from collections.abc import Callable
from pathlib import Path

from envs import Env, GameError, from_spec
from gibbszero.config.files import load_config
from gibbszero.decoding import plain_line_ends, read_bytes
from gibbszero.errors import UsageError, as_usage_error
from gibbszero.files import as_path, write_text
from gibbszero.layout import CONFIG, GAMES, JOINED_GAMES
from gibbszero.records import move_lists, sgf
from gibbszero.records.charsets import text_of
from gibbszero.records.formats import Games, games_of_file, games_of_text, own_format
from gibbszero.records.game import GameRecord

LARGEST = 2**22
_LARGEST_OF_A_RUN = 2**28
_Path = str | os.PathLike[str]


def read_records(path: _Path, env: Env | str | None = None) -> list[GameRecord]:
    """Every game in a file. `env` is for lists of moves that do not name their game."""
    return _read_file(path, env)


def read_record(path: _Path, env: Env | str | None = None, number: int = 1) -> GameRecord:
    """One game of a file, counted from 1. The others are not checked."""
    return _read_file(path, env, number)[0]


def read_sgf_start(path: _Path, env: Env, moves: int) -> GameRecord:
    """An SGF file's first game, up to so many moves."""
    data = read_bytes(as_path(path), LARGEST)
    return sgf.read(sgf.split(text_of(data))[0], env, moves)


def parse_record(text: str, env: Env | str | None = None) -> GameRecord:
    """The first game in a text."""
    if len(text) > LARGEST:
        raise UsageError(f"the record is too large: the limit is {LARGEST >> 20} MiB")
    text = plain_line_ends(text)
    return _read(lambda given: games_of_text(text, given), env, "the record", 1)[0]


def write_record(record: GameRecord, path: _Path, overwrite: bool = False) -> None:
    """By the name's suffix: in the game's own format, as SGF, or else as a list of moves."""
    text = check_writable(record, path, overwrite)
    try:
        write_text(as_path(path), text.encode(errors="replace").decode())
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from None


def check_writable(record: GameRecord, path: _Path, overwrite: bool = False) -> str:
    """Refuses what `write_record` would, and gives the text that it would write."""
    path = as_path(path)
    if os.path.lexists(path) and not overwrite:
        raise UsageError(f"{path} exists already: choose another name")
    if not os.path.isdir(path.parent):
        raise UsageError(f"cannot write {path}: its folder does not exist")
    if not os.access(path.parent, os.W_OK):
        raise UsageError(f"cannot write {path}: its folder is read-only")
    with as_usage_error(f"cannot write {path}: "):
        return record_text(record, path)


def record_text(record: GameRecord, path: Path) -> str:
    """In the format that the path's suffix names."""
    if write := own_format(record.env, path.name).write_moves:
        return write(record.env, record.moves)
    return sgf.write(record) if path.suffix.lower() == ".sgf" else move_lists.write(record)


def _runs_game(path: _Path) -> Env | None:
    """The game of the run whose saved games these are, if they are a run's."""
    file = Path(os.path.abspath(as_path(path)))
    by_generation = (file.parent.name, file.suffix) == (GAMES, ".jsonl")
    config = (file.parent.parent if by_generation else file.parent) / CONFIG
    is_saved = (by_generation or file.name == JOINED_GAMES) and os.path.isfile(config)
    return load_config(config).game if is_saved else None


def _read_file(path: _Path, env: Env | str | None, number: int | None = None) -> list[GameRecord]:
    file, own = as_path(path), _runs_game(path)
    data = read_bytes(file, _LARGEST_OF_A_RUN if own else LARGEST)
    return _read(lambda given: games_of_file(data, given, file), own or env, os.fspath(path), number)


def _read(
    split: Callable[[Env | None], Games], env: Env | str | None, source: str, number: int | None
) -> list[GameRecord]:
    where = source
    try:
        games = split(from_spec(env) if isinstance(env, str) else env)
        if not games:
            raise GameError("it holds no games")
        if number is not None and not 1 <= number <= len(games):
            raise GameError(f"it has no game {number}, only 1 to {len(games)}")
        records = []
        for place in range(1, len(games) + 1) if number is None else [number]:
            where = f"{source}, game {place}" if len(games) > 1 else source
            records.append(games[place - 1]())
        return records
    except GameError as error:
        raise UsageError(f"{where}: {error}") from None
