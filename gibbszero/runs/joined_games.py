"""Reading the stored runs that have all their games in one file, with a row for each generation."""

import functools
from pathlib import Path
from typing import Any

from gibbszero.files import read_rows, write_rows
from gibbszero.layout import JOINED_GAMES


def of_generation(run: Path, generation: int) -> list[dict[str, Any]]:
    if not (run / JOINED_GAMES).exists():
        return []
    stamp = (run / JOINED_GAMES).stat()
    games = _by_generation(run / JOINED_GAMES, stamp.st_size, stamp.st_mtime_ns)
    return [dict(game) for game in games.get(generation, [])]


def rewind(run: Path, newest: int) -> None:
    """Drops the generations that are to be made again."""
    rows = read_rows(run / JOINED_GAMES)
    if rows and rows[-1]["generation"] > newest:
        write_rows(run / JOINED_GAMES, [row for row in rows if row["generation"] <= newest])


@functools.lru_cache(maxsize=2)
def _by_generation(file: Path, *stamp: int) -> dict[int, list[dict[str, Any]]]:
    return {row["generation"]: row["games"] for row in read_rows(file)}
