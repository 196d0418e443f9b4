"""Reading text, and writing and removing so that a kill at any moment leaves either the old or the new."""

import contextlib
import errno
import json
import logging
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import filelock

from gibbszero.decoding import decode, read_bytes
from gibbszero.errors import UsageError

PARTIAL = ".partial"
"""The suffix of whatever is half written or half removed."""
LEASE_SECONDS = 30.0
"""How long a lock outlives its process on a file system without `flock`, such as Lustre can be."""
_LEASE_MARGIN_SECONDS = 5.0
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+]+:/")  # A Path keeps only one of the two slashes.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def as_path(name: str | os.PathLike[str]) -> Path:
    """A path as a user gave it. A `~` that names nobody stays as it is."""
    if "\0" in os.fspath(name):
        raise UsageError(f"{os.fspath(name)[:80]!r} is not a path: it holds a null character")
    if _URL.match(os.fspath(name)) and not os.path.exists(name):
        raise UsageError(
            f"{os.fspath(name)[:200]} is a URL, and only a run or a sweep can be one, as gs:// or s3://"
        )
    return Path(os.path.expanduser(name))


def users_folder() -> Path:
    """Where caches go."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gibbszero"


def is_writable(path: Path) -> bool:
    """Whether this process may write to it, or make it."""
    nearest = next(place for place in (path.absolute(), *path.absolute().parents) if os.path.exists(place))
    return os.access(nearest, os.W_OK)


def check_format(version: object, readable: int) -> None:
    if version != readable:
        raise UsageError(f"format_version is {version!r}, and this GibbsZero reads {readable}")


def read_text(path: Path, limit: int = 2**28, fallback: str | None = None) -> str:
    """A text file however it was saved, with plain line ends. The limit is in bytes.

    `fallback` is the encoding of a file that is neither UTF-8 nor UTF-16, which is otherwise refused.
    """
    try:
        return decode(read_bytes(path, limit), ["utf-8", fallback] if fallback else ["utf-8"])[0]
    except UnicodeError:
        raise UsageError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` once it is whole."""
    partial = path.with_name(path.name + PARTIAL)
    with partial.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_rows(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    """One JSON object a line."""
    write_text(path, "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows))


def append_row(path: Path, row: dict[str, Any]) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(row, allow_nan=False) + "\n")
        file.flush()
        os.fsync(file.fileno())


def read_rows(path: Path) -> list[dict[str, Any]]:
    """The objects of a JSON Lines file, without a last line that was cut short. No file has none."""
    rows = _lines_as_rows(path)
    for number in list(rows)[:-1]:
        if rows[number] is None:
            raise UsageError(f"{path} is damaged: line {number} is not a JSON object")
    return [row for row in rows.values() if row is not None]


def is_cut_short(path: Path) -> bool:
    return None in _lines_as_rows(path).values()


def _lines_as_rows(path: Path) -> dict[int, dict[str, Any] | None]:
    lines = read_text(path).split("\n") if path.exists() else []
    return {number: parse_row(line) for number, line in enumerate(lines, 1) if line.strip()}


def parse_row(line: str) -> dict[str, Any] | None:
    """None unless the line is a JSON object."""
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return row if isinstance(row, dict) else None


def remove(path: Path) -> None:
    """A file or a folder."""
    if path.is_dir():
        shutil.rmtree(path.rename(path.with_name(path.name + PARTIAL)))
    else:
        path.unlink()


@contextlib.contextmanager
def locked(file: Path, if_held: str, timeout: float = 0) -> Iterator[None]:
    """Holds a lock file against other processes. The system frees it however this one ends.

    Where the file system has no `flock` it is a lease, which lapses soon after this process does.
    The names of a lease's files begin with that of `file`.
    """
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock = _acquired(file, timeout)
    except filelock.Timeout:
        raise UsageError(f"{file.parent} is in use: {if_held}") from None
    except OSError as error:
        raise UsageError(f"cannot write to {file.parent}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def _acquired(file: Path, timeout: float) -> filelock.BaseFileLock:
    # filelock's own fallback is a marker that only a process on the same host can tell to be stale.
    lock: filelock.BaseFileLock = filelock.FileLock(file, fallback_to_soft=False)
    try:
        lock.acquire(timeout)
    except OSError as error:
        if error.errno not in _NO_FLOCK:
            raise
        lease = file.with_name(f"{file.name}.lease")  # `file` is there by now, so it would count as held.
        lock = filelock.SoftFileLease(lease, lease_duration=LEASE_SECONDS, on_compromise=_give_way)
        lock.acquire(timeout + LEASE_SECONDS + _LEASE_MARGIN_SECONDS)
    return lock


def _give_way(loss: "filelock.LeaseCompromise") -> None:
    """A process that was suspended for longer than its lease must not write beside its successor."""
    if loss.reason != "refresh-failed":
        logging.getLogger("gibbszero").error("%s is no longer ours, so this process stops", loss.lock_file)
        os._exit(1)  # A batch job ignores SIGINT, and a folder can be resumed from any instant.
