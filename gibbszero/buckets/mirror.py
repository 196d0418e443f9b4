"""Keeping a run's local copy and its folder in a bucket in step.

Each file is one object, and they go up in the order in which a run writes them. So the bucket always holds
a folder as a kill could have left it, which resumes like any other.
"""

import contextlib
import json
import logging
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
_LOCAL_ONLY = ("set-aside", "tensorboard", "wandb")
_ORDER = ("config.toml", "provenance.jsonl", "checkpoints/params/", "", "checkpoints/state/")
_NOTES, _FETCHING, _WRITING = ".lock.notes", ".lock.fetching", ".lock.writing"
_THREADS = 8
_log = logging.getLogger("gibbszero")


def fetch_run(path: Path, depth: Depth) -> None:
    """Brings the copy up to date, unless a process of this machine is training in it."""
    store = store_of(path)
    idle = filelock.FileLock(path / _WRITING, timeout=0)
    with _fetching(path), reaching(path), contextlib.suppress(filelock.Timeout), idle:
        _download(store, path, depth, lease.look(store).owner)


@contextlib.contextmanager
def writing(path: Path) -> Iterator["Mirror"]:
    """Holds the run against writers on every machine, with the copy up to date."""
    store = store_of(path)
    with contextlib.ExitStack() as stack:
        with _fetching(path), reaching(path):
            stack.enter_context(files.locked(path / _WRITING, "another process is training in it"))
            held = lease.Lease(store, named(path))
            notes = _download(store, path, "all", stack.enter_context(held.held(_notes(path).get("writer"))))
            _note(path, notes | {"writer": held.owner})
        yield Mirror(store, path, held, notes["files"])


class Mirror:
    def __init__(self, store: Any, path: Path, held: lease.Lease, there: dict[str, list]) -> None:
        self._store, self._path, self._lease, self._there = store, path, held, there

    def upload(self) -> None:
        """Returns once the bucket has all that the copy has. It waits out an outage."""
        from obstore.exceptions import BaseError, GenericError

        started, pause = time.monotonic(), 1.0
        while True:
            try:
                return self._upload()
            except BaseError as error:
                if not isinstance(error, GenericError) or time.monotonic() - started > OUTAGE_SECONDS:
                    raise TrainingError(
                        f"cannot write to {named(self._path)}: {cause_of(error)}. Every generation is in "
                        f"{self._path}, and the same command on this machine uploads them"
                    ) from None
                _log.warning("Trying %s again in %d s: %s", named(self._path), pause, cause_of(error))
            time.sleep(pause)
            pause = min(2 * pause, 60)

    def _upload(self) -> None:
        here = _stamps(self._path)
        self._lease.renew()
        for name in sorted(here, key=_turn):
            if self._there.get(name, [None])[1:] != here[name]:
                self._there[name] = [self._store.put(name, self._path / name)["e_tag"], *here[name]]
        for name in self._there.keys() - here.keys():
            with contextlib.suppress(FileNotFoundError):
                self._store.delete(name)
            del self._there[name]
        _note(self._path, {"writer": self._lease.owner, "files": self._there})


def _turn(name: str) -> tuple[int, int, str]:
    place = next((n for n, start in enumerate(_ORDER) if start and name.startswith(start)), _ORDER.index(""))
    return place, len(name), name


def _download(store: Any, path: Path, depth: Depth, writer: str | None) -> dict[str, Any]:
    """If the last `writer` worked in this copy, it may be ahead of the bucket, and only gaps are filled.

    The notes have, for each object, its tag and then the size and time of the local file that matched it.
    """
    notes, here = _notes(path), _stamps(path)
    known, ahead = notes.get("files", {}), writer is not None and notes.get("writer") == writer
    listed = {item["path"]: item["e_tag"] for item in store.list().collect() if _is_mirrored(item["path"])}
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

    if not ahead:
        changed = {name for name in here if name in there and there[name][1:] != here[name]}
        gone = {name for name in here.keys() - there.keys() if name in known or "writer" in notes}
        for name in changed | gone:
            (path / name).unlink()
            del here[name]
    with ThreadPoolExecutor(_THREADS) as threads:
        list(
            threads.map(
                get, [name for name in there.keys() - here.keys() if not name.startswith(_LEFT_OUT[depth])]
            )
        )
    _note(path, notes := {"files": there} | ({"writer": writer} if ahead else {}))
    return notes


def _is_mirrored(name: str) -> bool:
    parts = name.split("/")
    return parts[0] not in _LOCAL_ONLY and not parts[-1].startswith(".lock") and files.PARTIAL not in name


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
