"""Keeping what a copy has and its bucket no longer does, since there may be no other copy of it."""

import contextlib
import logging
import secrets
import shutil
import time
from pathlib import Path

from gibbszero import files
from gibbszero.buckets.places import MANIFEST, SWEEP_LOCK, WRITING_LOCK, named

_LOCKS = ".lock"  # How the names of a folder's locks and notes begin. They stay where they are.
_log = logging.getLogger("gibbszero")


def new_shelf() -> Path:
    """A name for a folder that takes whatever one fetch sets aside, laid out by URL."""
    return files.users_folder() / "set-aside" / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}"


def contents(path: Path) -> list[Path]:
    return [entry for entry in path.glob("*") if not entry.name.startswith(_LOCKS)]


def move(path: Path, shelf: Path, why: str) -> None:
    """Empties the copy, which must be held against its own writer."""
    with contextlib.ExitStack() as stack:
        for lock in path.glob(f"*/**/{WRITING_LOCK}"):
            stack.enter_context(files.locked(lock, "another process is training in it"))
        for lock in path.rglob(SWEEP_LOCK):
            stack.enter_context(files.locked(lock, "another sweep is running in it"))
        (place := shelf / named(path).replace("://", "/", 1)).mkdir(parents=True, exist_ok=True)
        if (manifest := path.parents[1] / MANIFEST).is_file():  # So the cells on the shelf are a sweep.
            shutil.copy2(manifest, place.parents[1])
        for entry in contents(path):
            shutil.move(entry, place / entry.name)
    _log.warning("%s %s. This machine's copy is moved to %s", named(path), why, place)
