"""Opening whatever a URL holds, a run or a sweep, as a local folder."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gibbszero import files
from gibbszero.buckets.mirror import Depth, fetch_run
from gibbszero.buckets.places import is_url, local, reaching, store_of, url_of

MANIFEST = "sweep.json"


def fetched(name: str | os.PathLike[str], depth: Depth = "params") -> Path:
    """A local path as it is, or the copy of a URL's folder, brought up to date."""
    path = local(name)
    if is_url(name):
        if fetch_manifest(path):
            _fetch_cells(path, depth)
        else:
            fetch_run(path, depth)
    return path


def fetch_manifest(path: Path) -> bool:
    """Whether the bucket has a sweep there."""
    store = store_of(path)
    with reaching(path), contextlib.suppress(FileNotFoundError):
        text = bytes(store.get(MANIFEST).bytes())
        with manifest_lock(path), files.replacing(path / MANIFEST) as file:
            file.write(text)
        return True
    (path / MANIFEST).unlink(missing_ok=True)
    return False


def manifest_lock(path: Path) -> contextlib.AbstractContextManager[None]:
    """A job array's cells all come to it at once."""
    return files.locked(path / ".manifest.lock", f"another process is writing {MANIFEST}", timeout=300)


def upload_manifest(path: Path) -> None:
    if url_of(path):
        store = store_of(path)
        with reaching(path):
            store.put(MANIFEST, path / MANIFEST)


def _fetch_cells(path: Path, depth: Depth) -> None:
    store = store_of(path)
    with reaching(path), ThreadPoolExecutor(8) as threads:
        arms = store.list_with_delimiter()["common_prefixes"]
        there = {
            cell
            for found in threads.map(store.list_with_delimiter, arms)
            for cell in found["common_prefixes"]
        }
        cells = {path / cell for cell in there} | set(path.glob("*/seed-*"))
        list(
            threads.map(lambda cell: fetch_run(cell, depth), filter(lambda cell: cell.match("seed-*"), cells))
        )
