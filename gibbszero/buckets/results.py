"""What is worked out from a run or a sweep afterwards, such as ratings and measures, kept in its bucket too.

These files need no lease, since each is written whole and can be computed again. The last writer's stays.
"""

import contextlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gibbszero import files
from gibbszero.buckets import notes
from gibbszero.buckets.places import cause_of, named, reaching, store_of, url_of
from gibbszero.errors import TrainingError
from gibbszero.layout import MEASURES, RATINGS_FOLDER, SWEEP_MATCHES

_FETCHED = tuple(f"{folder}/" for folder in (MEASURES, RATINGS_FOLDER, SWEEP_MATCHES))
_log = logging.getLogger("gibbszero")


def publish(path: Path) -> None:
    """Uploads a file, or replaces a folder of files, if it is in a bucket's copy.

    What the bucket has already is not sent again. Someone who may only read it keeps the results here.

    Raises:
      TrainingError: if the upload fails in any other way, as when the credentials no longer let one read.
    """
    if not url_of(path.parent):
        return
    store = store_of(path.parent)
    from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError

    found = [file for file in (path, *path.glob("*")) if file.is_file()]
    names = {file.relative_to(path.parent).as_posix(): file for file in found}
    try:
        new = [name for name, file in names.items() if not _holds(store, name, file)]
        there = {item["path"] for item in store.list(path.name).collect()} if path.is_dir() else set()
        try:
            for name in new:
                store.put(name, names[name])
            for name in there - names.keys():
                store.delete(name)
        except (PermissionDeniedError, UnauthenticatedError):
            _log.warning("You may only read %s, so %s is kept only on this machine", named(path.parent), path)
    except (BaseError, FileNotFoundError) as error:
        raise TrainingError(
            f"cannot write to {named(path)}: {cause_of(error)}. It is kept in {path}, "
            "and the same command on this machine uploads it"
        ) from None


def is_behind(folder: Path, file: Path) -> bool:
    """Whether the bucket has nothing in the folder that is as new as its version of the file beside it."""
    store = store_of(folder.parent)
    with reaching(folder.parent):
        written = store.head(file.name)["last_modified"]
        return all(item["last_modified"] < written for item in store.list(folder.name).collect())


def _holds(store: Any, name: str, file: Path) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return bytes(store.get(name).bytes()) == file.read_bytes()
    return False


def fetch(store: Any, path: Path, listed: Mapping[str, str]) -> None:
    """Fetches the measures and ratings among these objects, by name and tag, that are new to the copy."""
    tags = {name: tag for name, tag in listed.items() if name.startswith(_FETCHED)}
    known = notes.read(path).get("results", {})
    new = [name for name, tag in tags.items() if known.get(name) != tag or not (path / name).exists()]
    for name in new:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            data = store.get(name).bytes()
            with files.replacing(path / name) as file:
                file.write(data)
    if new:
        notes.write(path, notes.read(path) | {"results": tags})
