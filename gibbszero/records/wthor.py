"""WTHOR, the French Othello federation's archive: games in .wtb files, and names in two files beside them."""

import contextlib
import functools
import struct
from collections.abc import Callable
from pathlib import Path

from envs import GameError, Othello
from gibbszero.decoding import read_bytes
from gibbszero.records.game import GameRecord, result_text

_HEADER = struct.Struct("<4xIHHBB2x")  # After a date: games, names, year, board size, whether puzzles.
_GAME = struct.Struct("<HHHBx60s")  # Tournament, Black, White, Black's discs, and moves as 10 * row + column.
_LARGEST_LIST = 2**21  # Room for 65,535 names.


def is_wthor(data: bytes, path: Path) -> bool:
    """It starts with its century, as a byte that starts no text. Some programs leave the date out."""
    return b"\0" in data[: _HEADER.size] and (data[0] in (19, 20) or path.suffix.lower() == ".wtb")


def games(data: bytes, path: Path) -> list[Callable[[], GameRecord]]:
    if len(data) < _HEADER.size:
        raise GameError("it is a WTHOR file that is cut short within its header")
    count, names, year, size, puzzles = _HEADER.unpack_from(data)
    if names and not count:
        raise GameError("it is WTHOR's list of players or tournaments: give a .wtb file, which has the games")
    if puzzles or size not in (0, 8):
        raise GameError(f"it holds WTHOR's {'puzzles' if puzzles else f'{size}x{size} games'}, not 8x8 games")
    if len(data) != (length := _HEADER.size + count * _GAME.size):
        raise GameError(
            f"it is a damaged WTHOR file: {count:,} games take {length:,} bytes, not {len(data):,}"
        )
    if not count:
        raise GameError("it is a WTHOR file without games")
    players, tournaments = _names(path.parent, "wthor.jou", 20), _names(path.parent, "wthor.trn", 26)

    def read(tournament: int, black: int, white: int, discs: int, moves: bytes) -> GameRecord:
        env, margin = Othello(), 2 * discs - 64
        event = " ".join(filter(None, [tournaments.get(tournament), str(year or "")]))
        result = result_text(env, margin, margin) if discs <= 64 else ""
        record = GameRecord(env, (), players.get(black, ""), players.get(white, ""), result, event)
        return record.played((None, _square(move)) for move in moves.rstrip(b"\0"))

    return [functools.partial(read, *game) for game in _GAME.iter_unpack(data[_HEADER.size :])]


def _square(move: int) -> str:
    row, column = divmod(move, 10)
    return f"{Othello.columns[column - 1]}{row}" if 1 <= column <= 8 else str(move)


def _names(folder: Path, name: str, width: int) -> dict[int, str]:
    """By number. There are none without that file, whose name may be in any letter case."""
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            if path.name.lower() == name and path.is_file():
                data = read_bytes(path, _LARGEST_LIST)
                fields = (data[at : at + width] for at in range(_HEADER.size, len(data), width))
                return dict(
                    enumerate(field.partition(b"\0")[0].decode("latin-1").strip() for field in fields)
                )
    return {}
