"""Keeping a run's local copy and its folder in a bucket in step.

Each file is one object, and they go up in the order in which a run writes them. So the bucket always holds
a folder as a kill could have left it, which resumes like any other.

A bucket may have been emptied, or be another store's. So a fetch discards only what the run has gone on from,
and sets the whole copy aside if anything else must give way.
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
from gibbszero.buckets import aside, history, lease
from gibbszero.buckets.history import CONFIG, METRICS, PROVENANCE, RECORDS
from gibbszero.buckets.places import MANIFEST, WRITING_LOCK, cause_of, named, reaching, store_of
from gibbszero.errors import TrainingError, UsageError

Depth = Literal["metrics", "params", "all"]
"""How much of a run is fetched: no checkpoints, those of its parameters, or its full states too."""
OUTAGE_SECONDS = 3600.0
_LEFT_OUT = {"metrics": ("checkpoints/", "games"), "params": ("checkpoints/state/",), "all": ()}
_MIRRORED = (*RECORDS, "games", "checkpoints")
"""What training writes. Whatever is worked out afterwards stays in the copy."""
_ORDER = (CONFIG, PROVENANCE, "checkpoints/params/", "", "checkpoints/state/")
_NOTES, _FETCHING = ".lock.notes", ".lock.fetching"
_THREADS = 8
_log = logging.getLogger("gibbszero")


class Gone(UsageError):
    """A bucket no longer holds what this machine has a copy of."""


def fetch_run(path: Path, depth: Depth, afresh: bool = False, shelf: Path | None = None) -> None:
    """Brings the copy up to date, unless a process of this machine is training in it.

    Args:
      afresh: whether a copy of what the bucket no longer holds is set aside. Otherwise it is left alone,
        and Gone is raised.
      shelf: where anything is set aside, by default in a new folder.
    """
    store = store_of(path)
    idle = filelock.FileLock(path / WRITING_LOCK, timeout=0)
    with _fetching(path), reaching(path), contextlib.suppress(filelock.Timeout), idle:
        _download(store, path, depth, lease.look(store).upload, afresh, shelf or aside.new_shelf())


def set_aside(path: Path, why: str) -> None:
    """Empties the copy, of a run or of a folder above runs."""
    with _fetching(path), _sole_writer(path):
        if aside.contents(path):
            _start_over(path, aside.new_shelf(), why)


def objects(store: Any) -> dict[str, str]:
    """The tag of each, by name. Leases are left out, since they may outlast the rest."""
    listed = {item["path"]: item["e_tag"] for item in store.list().collect()}
    return {name: tag for name, tag in listed.items() if name and not name.endswith(lease.OBJECT)}


@contextlib.contextmanager
def writing(path: Path) -> Iterator["Mirror"]:
    """Holds the run against writers on every machine, with the copy up to date."""
    store = store_of(path)
    with contextlib.ExitStack() as stack:
        with _fetching(path), reaching(path):
            stack.enter_context(_sole_writer(path))
            held = lease.Lease(store, named(path))
            stack.enter_context(held.held(_notes(path).get("writer")))
            _note(path, _notes(path) | {"writer": held.owner})
            notes = _download(store, path, "all", held.upload, afresh=True, shelf=aside.new_shelf())
            _note(path, notes | {"uploads": [held.upload]})
        yield Mirror(store, path, held, notes["files"])


class Mirror:
    def __init__(self, store: Any, path: Path, held: lease.Lease, there: dict[str, list]) -> None:
        self._store, self._path, self._lease, self._there = store, path, held, there

    def upload(self) -> None:
        """Returns once the bucket has all that the copy has. It waits out an outage."""
        from obstore.exceptions import BaseError, GenericError

        if CONFIG in self._there and not (self._path / CONFIG).exists():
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


def _download(
    store: Any, path: Path, depth: Depth, upload: str | None, afresh: bool, shelf: Path
) -> dict[str, Any]:
    """A copy that knows the bucket's last `upload` may be ahead of it, and only its gaps are filled.

    The notes have the name of the copy's last `writer`, the `uploads` that it is no older than, and for each
    object its tag and then the size and time of the local file that matched it.
    """
    listed = objects(store)
    if CONFIG not in listed:
        _check_vacant(path, listed, upload, afresh, shelf)
    listed = {name: tag for name, tag in listed.items() if _is_mirrored(name)}
    notes, here = _notes(path), _stamps(path)
    known, uploads = notes.get("files", {}), notes.get("uploads", [])
    changed = {name for name, tag in listed.items() if known.get(name, [None])[0] != tag}
    there = {name: [tag] if name in changed else known[name] for name, tag in listed.items()}
    stale = {name for name in here if there.get(name, [None])[1:] != here[name]}

    # The records tell how the bucket stands to the copy, so they are read before anything is changed.
    records = {name: bytes(store.get(name).bytes()) for name in RECORDS if name in stale and name in listed}
    # After an upload that is known to have ended, a change to them is somebody else's.
    ahead = upload in uploads and (len(uploads) > 1 or changed.isdisjoint((PROVENANCE, METRICS)))
    another = history.is_another_run(path, records) or (listed and (path / MANIFEST).exists())
    if another or not (ahead or history.goes_on(path, stale, listed, records)):
        _start_over(path, shelf, "now holds another run" if another else "no longer agrees with its copy")
        return _download(store, path, depth, upload, afresh, shelf)
    records, discarded = ({}, set()) if ahead else (records, history.pruned(path, here, listed))
    for name in discarded:
        (path / name).unlink()
    kept = here.keys() - discarded
    if lost := (kept & known.keys()) - listed.keys():
        _log.warning("%s has lost files, such as %s. They are still in %s", named(path), min(lost), path)

    def get(name: str) -> None:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):  # Its writer has pruned it since.
            chunks = [records[name]] if name in records else store.get(name).stream()
            with files.replacing(path / name) as file:
                file.writelines(chunks)
            there[name] = [listed[name], *_stamp(path / name)]

    wanted = {name for name in listed.keys() - kept if not name.startswith(_LEFT_OUT[depth])} | records.keys()
    notes |= {"files": there, "uploads": uploads if ahead else []}
    try:
        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(get, wanted & {CONFIG}))  # Without it, a fetch that is cut short leaves no run.
            list(threads.map(get, wanted - {CONFIG}))
    finally:
        _note(path, notes)  # Or what has arrived would next be taken for the copy's own.
    return notes


def _check_vacant(path: Path, listed: dict[str, str], upload: str | None, afresh: bool, shelf: Path) -> None:
    """Where the bucket has no run, it must have nothing, and the copy nothing that once came from there."""
    if listed:
        problem = f"{named(path)} is not a run folder and is not empty (it holds {min(listed)})"
        if (path / CONFIG).exists() or (path / MANIFEST).exists():
            problem += f". This machine's copy of what it held is in {path}"
        raise UsageError(problem)
    notes = _notes(path)
    never_uploaded = upload in notes.get("uploads", ()) and CONFIG not in notes.get("files", {})
    if not aside.contents(path) or (never_uploaded and not (path / MANIFEST).exists()):
        return
    if not afresh:
        raise Gone(
            f"{named(path)} is empty: it was deleted, or the endpoint is wrong. "
            f"This machine's copy of what it held is in {path}. To go on from there, first copy that folder "
            "into the bucket, or to another place: training at this URL starts again"
        )
    _start_over(path, shelf, "is empty")


def _start_over(path: Path, shelf: Path, why: str) -> None:
    aside.move(path, shelf, why)
    _note(path, {"writer": _notes(path).get("writer")})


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


def _sole_writer(path: Path) -> contextlib.AbstractContextManager[None]:
    return files.locked(path / WRITING_LOCK, "another process is training in it")


def _fetching(path: Path) -> contextlib.AbstractContextManager[None]:
    return files.locked(path / _FETCHING, "another process is fetching it", OUTAGE_SECONDS)
