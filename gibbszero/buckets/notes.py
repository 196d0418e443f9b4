"""Which of a copy's files belong in the bucket, and the copy's notes of how they stand to it.

The notes have the name of the copy's last `writer`, the `uploads` that it is no older than, and under `files`
each object's tag and then the size and time of the local file that matched it.
"""

import contextlib
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gibbszero import files
from gibbszero.errors import UsageError
from gibbszero.layout import (
    CONFIG,
    GAMES,
    JOINED_GAMES,
    METRICS,
    ORBAX_PARTIAL,
    PARAMS,
    PROVENANCE,
    STATES,
    SUITE,
)

RECORDS = (CONFIG, PROVENANCE, METRICS, SUITE, JOINED_GAMES)
"""The files of a run that belong to no one generation. Apart from the config, they only grow."""
_FOLDERS = (GAMES, PARAMS, STATES)
_NOTES = ".lock.notes"


def is_mirrored(name: str) -> bool:
    """Whether training writes it. What is worked out afterwards goes by way of `results`."""
    is_ours = name in RECORDS or name.startswith(tuple(f"{folder}/" for folder in _FOLDERS))
    is_partial = files.PARTIAL in name or ORBAX_PARTIAL in name
    return is_ours and not is_partial and not name.rpartition("/")[2].startswith(".")


def unit_of(name: str) -> str:
    """The Orbax folder that a file is part of, or else the file itself."""
    return "/".join(name.split("/")[:3])


def stamps(path: Path, but: Collection[str] = ()) -> dict[str, list[int]]:
    """By name, of each of the copy's files that belongs in the bucket, `but` for these files and folders."""
    names = [name for name in RECORDS if (path / name).is_file()]
    for top in _FOLDERS:
        for folder, inner, found in os.walk(path / top):
            prefix = Path(folder).relative_to(path).as_posix()
            inner[:] = [name for name in inner if f"{prefix}/{name}" not in but]
            names += [f"{prefix}/{name}" for name in found]
    return {name: stamp(path / name) for name in names if name not in but and is_mirrored(name)}


def stamp(file: Path) -> list[int]:
    found = os.stat(file)
    return [found.st_size, found.st_mtime_ns]


def read(path: Path) -> dict[str, Any]:
    with contextlib.suppress(UsageError):
        return files.parse_row(files.read_text(path / _NOTES)) or {}
    return {}


def write(path: Path, notes: dict[str, Any]) -> None:
    files.write_text(path / _NOTES, json.dumps(notes))


def is_uploaded(path: Path) -> bool:
    """Whether the copy's last generation is known to be in the bucket."""
    notes = read(path)
    known = notes.get("files", {}).get(METRICS, [])
    return len(notes.get("uploads", ())) < 2 and known[1:] == stamp(path / METRICS)
