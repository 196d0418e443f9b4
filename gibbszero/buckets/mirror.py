"""Keeping a run's local copy and its folder in a bucket in step.

Each file is one object, and they go up in the order in which a run writes them. So the bucket always holds
a folder as a kill could have left it, which resumes like any other.
"""

import contextlib
import json
import logging
import secrets
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import filelock

from gibbszero import files
from gibbszero.buckets import lease
from gibbszero.buckets.places import cause_of, named, reaching, store_of
from gibbszero.errors import TrainingError, UsageError

Depth = Literal["metrics", "params", "all"]
"""How much of a run is fetched: no checkpoints, those of its parameters, or its full states too."""
OUTAGE_SECONDS = 3600.0
_LEFT_OUT = {"metrics": ("checkpoints/", "games"), "params": ("checkpoints/state/",), "all": ()}
_CONFIG = "config.toml"
_MIRRORED = (
    _CONFIG,
    "provenance.jsonl",
    "metrics.jsonl",
    "suite.jsonl",
    "games.jsonl",
    "games",
    "checkpoints",
)
"""What training writes. Whatever is worked out afterwards stays in the copy."""
_ORDER = (_CONFIG, "provenance.jsonl", "checkpoints/params/", "", "checkpoints/state/")
_NOTES, _FETCHING, _WRITING = ".lock.notes", ".lock.fetching", ".lock.writing"
_THREADS = 8
_log = logging.getLogger("gibbszero")


def fetch_run(path: Path, depth: Depth) -> None:
    """Brings the copy up to date, unless a process of this machine is training in it."""
    store = store_of(path)
    idle = filelock.FileLock(path / _WRITING, timeout=0)
    with _fetching(path), reaching(path), contextlib.suppress(filelock.Timeout), idle:
        _download(store, path, depth, lease.look(store).upload)


@contextlib.contextmanager
def writing(path: Path) -> Iterator["Mirror"]:
    """Holds the run against writers on every machine, with the copy up to date."""
    store = store_of(path)
    with contextlib.ExitStack() as stack:
        with _fetching(path), reaching(path):
            stack.enter_context(files.locked(path / _WRITING, "another process is training in it"))
            held = lease.Lease(store, named(path))
            stack.enter_context(held.held(_notes(path).get("writer")))
            _note(path, _notes(path) | {"writer": held.owner})
            notes = _download(store, path, "all", held.upload)
            _note(path, notes | {"uploads": [held.upload]})
        yield Mirror(store, path, held, notes["files"])


class Mirror:
    def __init__(self, store: Any, path: Path, held: lease.Lease, there: dict[str, list]) -> None:
        self._store, self._path, self._lease, self._there = store, path, held, there

    def upload(self) -> None:
        """Returns once the bucket has all that the copy has. It waits out an outage."""
        from obstore.exceptions import BaseError, GenericError

        if _CONFIG in self._there and not (self._path / _CONFIG).exists():
            raise TrainingError(
                f"{self._path} was deleted during training: the same command resumes from {named(self._path)}"
            )
        started, pause, name = time.monotonic(), 1.0, secrets.token_hex(8)
        self._note(self._lease.upload, name)  # The bucket may have either, until the lease is written.
        while True:
            try:
                return self._upload(name)
            except BaseError as error:
                if not isinstance(error, GenericError) or time.monotonic() - started > OUTAGE_SECONDS:
                    raise TrainingError(
                        f"cannot write to {named(self._path)}: {cause_of(error)}. Every generation is in "
                        f"{self._path}, and the same command on this machine uploads them"
                    ) from None
                _log.warning("Trying %s again in %d s: %s", named(self._path), pause, cause_of(error))
            time.sleep(pause)
            pause = min(2 * pause, 60)

    def _upload(self, upload: str) -> None:
        here = _stamps(self._path)
        self._lease.begin(upload)
        for name in sorted(here, key=_turn):
            if self._there.get(name, [None])[1:] != here[name]:
                self._lease.confirm()
                self._there[name] = [self._store.put(name, self._path / name)["e_tag"], *here[name]]
        for name in self._there.keys() - here.keys():
            self._lease.confirm()
            with contextlib.suppress(FileNotFoundError):
                self._store.delete(name)
            del self._there[name]
        self._note(upload)

    def _note(self, *uploads: str | None) -> None:
        _note(self._path, {"writer": self._lease.owner, "uploads": uploads, "files": self._there})


def _turn(name: str) -> tuple[int, int, str]:
    place = next((n for n, start in enumerate(_ORDER) if start and name.startswith(start)), _ORDER.index(""))
    return place, len(name), name


def _download(store: Any, path: Path, depth: Depth, upload: str | None) -> dict[str, Any]:
    """A copy that knows the bucket's last `upload` may be ahead of it, and only its gaps are filled.

    The notes have the name of the copy's last `writer`, the `uploads` that it is no older than, and for each
    object its tag and then the size and time of the local file that matched it.
    """
    notes, here = _notes(path), _stamps(path)
    known, ahead = notes.get("files", {}), upload in notes.get("uploads", ())
    listed = {item["path"]: item["e_tag"] for item in store.list().collect()}
    if _CONFIG not in listed and (strangers := listed.keys() - {lease.OBJECT, ""}):
        raise UsageError(f"{named(path)} is not a run folder and is not empty (it holds {min(strangers)})")
    listed = {name: tag for name, tag in listed.items() if _is_mirrored(name)}
    there = {
        name: known[name] if known.get(name, [None])[0] == tag else [tag] for name, tag in listed.items()
    }

    def get(name: str) -> None:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):  # Its writer has pruned it since.
            found = store.get(name)
            with files.replacing(path / name) as file:
                file.writelines(found.stream())
            there[name] = [listed[name], *_stamp(path / name)]

    stale = set() if ahead else {name for name in here if there.get(name, [None])[1:] != here[name]}
    wanted = {name for name in there if name in stale or name not in here}
    wanted = {name for name in wanted if not name.startswith(_LEFT_OUT[depth])}
    for name in stale - wanted:  # The others are replaced whole, so another reader never misses them.
        (path / name).unlink()
    with ThreadPoolExecutor(_THREADS) as threads:
        list(threads.map(get, wanted & {_CONFIG}))  # Without it, a fetch that is cut short leaves no run.
        list(threads.map(get, wanted - {_CONFIG}))
    notes |= {"files": there, "uploads": notes["uploads"] if ahead else []}
    _note(path, notes)
    return notes


def _is_mirrored(name: str) -> bool:
    parts = name.split("/")
    return parts[0] in _MIRRORED and parts[-1][:1] != "." and files.PARTIAL not in name


def _stamps(path: Path) -> dict[str, list[int]]:
    names = {file.relative_to(path).as_posix(): file for file in path.rglob("*")}
    return {name: _stamp(file) for name, file in names.items() if _is_mirrored(name) and file.is_file()}


def _stamp(file: Path) -> list[int]:
    return [(found := file.stat()).st_size, found.st_mtime_ns]


def _notes(path: Path) -> dict[str, Any]:
    with contextlib.suppress(UsageError):
        return files.parse_row(files.read_text(path / _NOTES)) or {}
    return {}


def _note(path: Path, notes: dict[str, Any]) -> None:
    files.write_text(path / _NOTES, json.dumps(notes))


def _fetching(path: Path) -> contextlib.AbstractContextManager[None]:
    return files.locked(path / _FETCHING, "another process is fetching it", OUTAGE_SECONDS)
