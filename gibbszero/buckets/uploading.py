"""Uploading a run's copy in the background, while training goes on.

Each file is one object, and they go up in the order in which a run writes them. So the bucket always holds a
folder as a kill could have left it, which resumes like any other. An upload takes all that has changed since
the last one, so a slow bucket gets fewer full states, and never fewer generations.
"""

import collections
import concurrent.futures
import contextlib
import itertools
import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

from gibbszero.buckets import history, notes
from gibbszero.buckets.lease import Lease
from gibbszero.buckets.places import cause_of, may_pass, named
from gibbszero.errors import TrainingError
from gibbszero.layout import CONFIG, GAMES, ORBAX_INDEX, PARAMS, PROVENANCE, STATES

OUTAGE_SECONDS = 3600.0
MOST_BEHIND = 32
"""The generations that the bucket may lack before training waits for it."""
_REQUESTS = ThreadPoolExecutor(16, "request")  # For all the members of a population.
_log = logging.getLogger("gibbszero")


class Uploader:
    """`there` has what the notes say of each object in the bucket."""

    def __init__(self, store: Any, path: Path, lease: Lease, there: dict[str, list]) -> None:
        self._store = store
        self._path = path
        self._lease = lease
        self._there = there
        self._thread = ThreadPoolExecutor(1, "upload")
        self._waiting: collections.deque[Future[None]] = collections.deque()
        self._copy = threading.Lock()  # Held while the copy is changed or looked at.
        self._has_changed = False
        self._sent: set[str] = set()  # The games and parameters that are in the bucket, and never change.
        self._is_first = True
        self._closing = threading.Event()
        self._stopped = False
        self._requests: list[Future[None]] = []

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """An upload sees all that this block writes, or none of it. One is started when the block ends."""
        with self._copy:
            yield
            self._has_changed = True
        self._waiting.append(self._thread.submit(self._catch_up))

    def wait(self, behind: int = 0) -> None:
        """Until the bucket lacks no more than so many changes. Raises the failure of any upload so far."""
        while self._waiting and (len(self._waiting) > behind or self._waiting[0].done()):
            self._waiting.popleft().result()

    def keep_up(self) -> None:
        self.wait(MOST_BEHIND)

    def close(self, at_once: bool) -> None:
        """After a failure of training, what is saved gets one more try, unless this is to end `at_once`."""
        self._closing.set()
        try:
            if not at_once:
                self.wait()
        except (OSError, TrainingError) as error:
            _log.warning("The last generations were not uploaded: %s", error)
        finally:
            self._stopped = True
            self._thread.shutdown()

    def give_up(self) -> None:
        """Lets go of the lease as soon as no request is under way, whatever the other threads are doing."""
        self._stopped = True
        concurrent.futures.wait(self._requests)
        self._lease.release()

    def _catch_up(self) -> None:
        if self._has_changed and not self._stopped:
            try:
                self._upload_through_outages()
            except BaseException:
                self._stopped = True
                raise

    def _upload_through_outages(self) -> None:
        from obstore.exceptions import BaseError

        started, pause, name = time.monotonic(), 1.0, secrets.token_hex(8)
        self._refuse_deleted_copy()
        self._note(self._lease.upload, name)  # The bucket may have either, until the lease is written.
        while True:
            try:
                return self._upload(name)
            except (BaseError, FileNotFoundError) as error:
                self._refuse_deleted_copy()
                gives_up = self._closing.is_set() or time.monotonic() - started > OUTAGE_SECONDS
                if gives_up or not may_pass(error):
                    raise TrainingError(
                        f"cannot write to {named(self._path)}: {cause_of(error)}. Every generation is in "
                        f"{self._path}, and the same command on this machine uploads them"
                    ) from None
                _log.warning("Trying %s again in %d s: %s", named(self._path), pause, cause_of(error))
            self._closing.wait(pause)
            pause = min(2 * pause, 60)

    def _refuse_deleted_copy(self) -> None:
        if any(name in self._there and not (self._path / name).exists() for name in (CONFIG, PROVENANCE)):
            raise TrainingError(
                f"{self._path} was deleted during training: the same command resumes from {named(self._path)}"
            )

    def _upload(self, upload: str) -> None:
        with contextlib.ExitStack() as stack:
            with self._copy:
                self._has_changed = False
                here = notes.stamps(self._path, but=self._sent)
                changed = [name for name in here if self._there.get(name, [None])[1:] != here[name]]
                held = self._hold(changed, stack)
                self._refuse_deleted_copy()

            def put(name: str) -> None:
                try:
                    tag = self._store.put(name, held.get(name, self._path / name))["e_tag"]
                    self._there[name] = [tag, *here[name]]
                except FileNotFoundError:
                    was_pruned = (
                        name.startswith(STATES) and name not in held and not (self._path / name).exists()
                    )
                    if not was_pruned:
                        raise

            self._lease.begin(upload)
            for _, names in itertools.groupby(sorted(changed, key=_turn), _turn):
                self._request(put, names)

        gone = self._gone(here)
        indices = {name for name in gone if name.endswith(f"/{ORBAX_INDEX}")}
        self._request(self._delete, indices)
        self._request(self._delete, gone - indices)
        self._sent |= {notes.unit_of(name) for name in here if name.startswith((f"{GAMES}/", PARAMS))}
        self._is_first = False
        self._note(upload)

    def _gone(self, here: Collection[str]) -> set[str]:
        """A call begins by rewinding the run. After that, only a full state goes, for a later one."""
        gone = self._there.keys() - here
        if self._is_first:
            return gone
        newest = max(history.states(here).values(), default=0)
        return {name for name, generation in history.states(gone).items() if generation < newest}

    def _hold(self, names: list[str], stack: contextlib.ExitStack) -> dict[str, bytes | BinaryIO]:
        """Training goes on to add to the records and to prune the states, so these are read or opened now."""
        held: dict[str, bytes | BinaryIO] = {}
        states = history.states(names)
        newest = sorted(set(states.values()))[-2:]
        for name in names:
            if name in notes.RECORDS:
                held[name] = (self._path / name).read_bytes()
            elif states.get(name) in newest:
                held[name] = stack.enter_context((self._path / name).open("rb"))
        return held

    def _delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._store.delete(name)
        del self._there[name]

    def _request(self, request: Callable[[str], None], names: Iterable[str]) -> None:
        """Makes the request for each name, side by side, and returns when none is under way."""

        def make(name: str) -> None:
            if self._stopped:
                raise CancelledError
            self._lease.confirm()
            request(name)

        requests = self._requests = [_REQUESTS.submit(make, name) for name in names]
        concurrent.futures.wait(requests, return_when=concurrent.futures.FIRST_EXCEPTION)
        concurrent.futures.wait([one for one in requests if not one.cancel()])
        for one in requests:
            one.result()

    def _note(self, *uploads: str | None) -> None:
        notes.write(self._path, {"writer": self._lease.owner, "uploads": uploads, "files": self._there})


def _turn(name: str) -> tuple[int, bool]:
    """An Orbax folder counts as being in the bucket while its index is, so that comes last and goes first."""
    is_index = name.endswith(f"/{ORBAX_INDEX}")
    if name.startswith(STATES):
        return 4, is_index
    for turn, start in enumerate((CONFIG, PROVENANCE, PARAMS)):
        if name.startswith(start):
            return turn, is_index
    return 3, is_index
