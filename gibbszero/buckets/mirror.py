"""Bringing a run's local copy up to date with its folder in a bucket, to read it or to train in it.

A bucket may have been emptied, or be another store's. So a fetch discards only what the run has gone on from,
and sets the whole copy aside if anything else must give way.
"""

import contextlib
import logging
import shutil
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import filelock

from gibbszero import files
from gibbszero.buckets import aside, history, lease, notes, results
from gibbszero.buckets.places import MANIFEST, WRITING_LOCK, named, reaching, store_of
from gibbszero.buckets.uploading import OUTAGE_SECONDS, Uploader
from gibbszero.errors import UsageError
from gibbszero.layout import CONFIG, GAMES, METRICS, ORBAX_INDEX, PARAMS, PROVENANCE, STATES

Depth = Literal["metrics", "params", "all"]
"""How much of a run is fetched: no checkpoints, those of its parameters, or its full states too."""
_LEFT_OUT = {"metrics": (PARAMS, STATES, GAMES), "params": (STATES,), "all": ()}
_FETCHING = ".lock.fetching"
_THREADS = 8
_log = logging.getLogger("gibbszero")


class Gone(UsageError):
    """A bucket no longer holds what this machine has a copy of."""


def fetch_run(path: Path, depth: Depth, afresh: bool = False, shelf: Path | None = None) -> lease.Seen | None:
    """Brings the copy up to date and gives the run's lease, unless a process here is training in it.

    Args:
      afresh: whether a copy of what the bucket no longer holds is set aside. Otherwise it is left alone,
        and Gone is raised.
      shelf: where anything is set aside, by default in a new folder.
    """
    store = store_of(path)
    idle = filelock.FileLock(path / WRITING_LOCK, timeout=0)
    with _fetching(path), reaching(path), contextlib.suppress(filelock.Timeout), idle:
        seen = lease.look(store)
        _download(store, path, depth, seen.upload, afresh, shelf or aside.new_shelf())
        return seen
    return None


def set_aside(path: Path, why: str) -> None:
    """Empties the copy, of a run or of a folder above runs."""
    with _fetching(path), _sole_writer(path):
        if aside.contents(path):
            _start_over(path, aside.new_shelf(), why)


def objects(store: Any, prefix: str | None = None) -> dict[str, str]:
    """The tag of each, by name. Leases are left out, since they may outlast the rest."""
    listed = {item["path"]: item["e_tag"] for item in store.list(prefix).collect()}
    return {name: tag for name, tag in listed.items() if name and not name.endswith(lease.OBJECT)}


@contextlib.contextmanager
def writing(path: Path, earlier: lease.Seen | None = None) -> Iterator[Uploader]:
    """Holds the run against writers on every machine, with the copy up to date.

    What is saved reaches the bucket even if the block fails, unless Ctrl-C has ended it.
    """
    store = store_of(path)
    with contextlib.ExitStack() as stack:
        with _fetching(path), reaching(path):
            stack.enter_context(_sole_writer(path))
            held = lease.Lease(store, named(path))
            stack.enter_context(held.held(notes.read(path).get("writer"), earlier))
            notes.write(path, notes.read(path) | {"writer": held.owner})
            noted = _download(store, path, "all", held.upload, afresh=True, shelf=aside.new_shelf())
            notes.write(path, noted | {"uploads": [held.upload]})
        uploader = Uploader(store, path, held, noted["files"])
        lease.PARTINGS.add(uploader.give_up)
        stack.callback(lease.PARTINGS.remove, uploader.give_up)
        stack.push(lambda kind, *_: uploader.close(at_once=kind is KeyboardInterrupt))
        yield uploader


def _download(
    store: Any, path: Path, depth: Depth, upload: str | None, afresh: bool, shelf: Path
) -> dict[str, Any]:
    """Gives the new notes. A copy that knows the last `upload` may be ahead, and only its gaps are filled."""
    everything = objects(store)
    if CONFIG not in everything:
        _check_vacant(path, everything, upload, afresh, shelf)
    listed = {name: tag for name, tag in everything.items() if notes.is_mirrored(name)}
    noted, here = notes.read(path), notes.stamps(path)
    known, uploads = noted.get("files", {}), noted.get("uploads", [])
    changed = {name for name, tag in listed.items() if known.get(name, [None])[0] != tag}
    there = {name: [tag] if name in changed else known[name] for name, tag in listed.items()}
    stale = {name for name in here if there.get(name, [None])[1:] != here[name]}

    # The records tell how the bucket stands to the copy, so they are read before anything is changed.
    records = {
        name: bytes(store.get(name).bytes()) for name in notes.RECORDS if name in stale and name in listed
    }
    # After an upload that is known to have ended, a change to them is somebody else's.
    ahead = upload in uploads and (len(uploads) > 1 or changed.isdisjoint((PROVENANCE, METRICS)))
    another = history.is_another_run(path, records) or (listed and (path / MANIFEST).exists())
    if another or not (ahead or history.goes_on(path, stale, listed, records)):
        _start_over(path, shelf, "now holds another run" if another else "no longer agrees with its copy")
        return _download(store, path, depth, upload, afresh, shelf)

    whole, discarded = _whole(listed), set()
    if ahead:
        records = {}
    else:
        discarded = history.pruned(path, here, whole)
    for unit in set(map(notes.unit_of, discarded)):
        files.remove(path / unit)
    kept = here.keys() - discarded
    if lost := (kept & known.keys()) - listed.keys():
        _log.warning("%s has lost files, such as %s. They are still in %s", named(path), min(lost), path)

    wanted: dict[str, list[str]] = {}
    for name in {name for name in whole - kept if not name.startswith(_LEFT_OUT[depth])} | records.keys():
        wanted.setdefault(notes.unit_of(name), []).append(name)

    def get(unit: str) -> None:
        with contextlib.suppress(FileNotFoundError):  # Its writer has pruned it since.
            _get(store, path, wanted[unit], records)
            there.update({name: [listed[name], *notes.stamp(path / name)] for name in wanted[unit]})

    noted |= {"files": there, "uploads": uploads if ahead else []}
    try:
        if CONFIG in wanted:  # Without it, a fetch that is cut short leaves no run.
            get(CONFIG)
        with ThreadPoolExecutor(_THREADS) as threads:
            list(threads.map(get, wanted.keys() - {CONFIG}))
    finally:
        notes.write(path, noted)  # Or what has arrived would next be taken for the copy's own.
    results.fetch(store, path, everything)
    return notes.read(path)


def _whole(listed: Collection[str]) -> set[str]:
    """Without the parts of any Orbax folder that is only half uploaded or half deleted."""
    return {
        name
        for name in listed
        if notes.unit_of(name) == name or f"{notes.unit_of(name)}/{ORBAX_INDEX}" in listed
    }


def _get(store: Any, path: Path, names: list[str], at_hand: dict[str, bytes]) -> None:
    """Fetches a file, or the files of one Orbax folder. A new folder gets its name only when it is whole."""
    unit = notes.unit_of(names[0])
    is_new_folder = unit != names[0] and not (path / unit).exists()
    place = unit + files.PARTIAL if is_new_folder else unit
    if is_new_folder:
        shutil.rmtree(path / place, ignore_errors=True)
    for name in names:
        chunks = [at_hand[name]] if name in at_hand else store.get(name).stream()
        target = path / name.replace(unit, place, 1)
        target.parent.mkdir(parents=True, exist_ok=True)
        with files.replacing(target) as file:
            file.writelines(chunks)
    (path / place).rename(path / unit)


def _check_vacant(path: Path, listed: dict[str, str], upload: str | None, afresh: bool, shelf: Path) -> None:
    """Where the bucket has no run, it must have nothing, and the copy nothing that once came from there."""
    if listed:
        problem = f"{named(path)} is not a run folder and is not empty (it holds {min(listed)})"
        if (path / CONFIG).exists() or (path / MANIFEST).exists():
            problem += f". This machine's copy of what it held is in {path}"
        raise UsageError(problem)
    noted = notes.read(path)
    never_uploaded = upload in noted.get("uploads", ()) and CONFIG not in noted.get("files", {})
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
    notes.write(path, {"writer": notes.read(path).get("writer")})


def _sole_writer(path: Path) -> contextlib.AbstractContextManager[None]:
    return files.locked(path / WRITING_LOCK, "another process is training in it")


def _fetching(path: Path) -> contextlib.AbstractContextManager[None]:
    return files.locked(path / _FETCHING, "another process is fetching it", OUTAGE_SECONDS)
