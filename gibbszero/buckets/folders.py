"""Opening whatever a URL holds, a run or a sweep, as a local folder."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gibbszero import files
from gibbszero.buckets import aside, results
from gibbszero.buckets.mirror import Depth, fetch_run, objects, set_aside
from gibbszero.buckets.places import MANIFEST, is_url, local, may_pass, reaching, store_of, url_of
from gibbszero.layout import CONFIG, SWEEP_MATCHES

_MANIFEST_SECONDS = 60


def fetched(name: str | os.PathLike[str], depth: Depth = "params") -> Path:
    """A local path as it is, or the copy of a URL's folder, brought up to date.

    Raises:
      Gone: if the URL no longer holds anything. The copy is then left as it is.
    """
    path = local(name)
    if is_url(name):
        if _manifest(path) is None:
            fetch_run(path, depth)
        else:
            _fetch_sweep(path, depth)
    return path


def fetched_to_train(name: str | os.PathLike[str]) -> Path:
    """The same for a sweep that is to run, which starts afresh where the URL no longer holds anything."""
    path = local(name)
    if is_url(name):
        with manifest_lock(path):  # Under it, the copy has no manifest that is still on its way up.
            if _manifest(path) is None:
                fetch_run(path, "metrics", afresh=True)
                return path
        _fetch_sweep(path, "metrics")
    return path


def set_aside_if_gone(path: Path) -> None:
    """For the folder above a tuning's sweeps."""
    if url_of(path) and aside.contents(path):
        store = store_of(path)
        with reaching(path):
            if not objects(store):
                set_aside(path, "is empty")


def fetch_manifest(path: Path) -> bool:
    """Whether the bucket has a sweep there."""
    if (text := _manifest(path)) is None:
        return False
    with manifest_lock(path), files.replacing(path / MANIFEST) as file:
        file.write(text)
    return True


def manifest_lock(path: Path) -> contextlib.AbstractContextManager[None]:
    """A job array's cells all come to it at once."""
    return files.locked(path / ".lock.manifest", f"another process is writing {MANIFEST}", timeout=300)


def upload_manifest(path: Path) -> None:
    """Only if it has changed: all a job array's tasks come here, and GCS allows a write a second."""
    if not url_of(path):
        return
    from obstore.exceptions import BaseError

    store, text = store_of(path), (path / MANIFEST).read_bytes()
    deadline = time.monotonic() + _MANIFEST_SECONDS
    while _manifest(path) != text:
        with reaching(path):
            try:
                store.put(MANIFEST, text)
                return
            except BaseError as error:
                if not may_pass(error) or time.monotonic() > deadline:
                    raise
        time.sleep(1)


def _manifest(path: Path) -> bytes | None:
    store = store_of(path)
    with reaching(path), contextlib.suppress(FileNotFoundError):
        return bytes(store.get(MANIFEST).bytes())
    return None


def _fetch_sweep(path: Path, depth: Depth) -> None:
    if (path / CONFIG).exists():
        set_aside(path, "now holds a sweep")
    _fetch_cells(path, depth)  # First, so that a cell is set aside with the manifest that it had.
    fetch_manifest(path)
    store = store_of(path)
    with reaching(path), manifest_lock(path):
        results.fetch(store, path, objects(store, SWEEP_MATCHES))


def _fetch_cells(path: Path, depth: Depth) -> None:
    """A cell that has left the bucket leaves the results too."""
    store, shelf = store_of(path), aside.new_shelf()
    with reaching(path), ThreadPoolExecutor(8) as threads:
        arms = store.list_with_delimiter()["common_prefixes"]
        there = {
            cell
            for found in threads.map(store.list_with_delimiter, arms)
            for cell in found["common_prefixes"]
        }
        cells = {path / cell for cell in there} | set(path.glob("*/seed-*"))
        seeds = [cell for cell in cells if cell.match("seed-*")]
        list(threads.map(lambda cell: fetch_run(cell, depth, afresh=True, shelf=shelf), seeds))
