"""One writer for a run in a bucket: whoever keeps replacing an object there, by conditional writes.

No clock is compared with another machine's. A lease has lapsed if it is watched for long enough and stays
the same.
"""

import contextlib
import dataclasses
import itertools
import json
import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from gibbszero import files
from gibbszero.errors import TrainingError, UsageError

OBJECT = ".lock.bucket"
_RENEWALS = 6  # In the time after which a lease lapses.
_PARTING_SECONDS = 5
PARTINGS: set[Callable[[], None]] = set()
"""For each lease that this process holds, what lets go of it."""


def release_all() -> None:
    """For a process that is about to exit at once, so that its successor need not wait. It takes no lock."""
    threads = [threading.Thread(target=part, daemon=True) for part in PARTINGS.copy()]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + _PARTING_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))


@dataclasses.dataclass(frozen=True)
class Seen:
    """The last writer's name, whether it has let go, and the condition on which to replace its lease.

    `upload` names the last upload that any writer began, and `at` is when this was seen.
    """

    owner: str | None
    released: bool
    mode: Any
    upload: str | None = None
    at: float = dataclasses.field(default_factory=time.monotonic, compare=False)


def look(store: Any) -> Seen:
    try:
        found = store.get(OBJECT)
    except FileNotFoundError:
        return Seen(None, True, "create")
    mode, said = _mode(found.meta), files.parse_row(bytes(found.bytes()).decode(errors="replace")) or {}
    return Seen(said.get("owner"), bool(said.get("released")), mode, said.get("upload"))


class Lease:
    def __init__(self, store: Any, name: str) -> None:
        self._store, self._name, self.owner = store, name, secrets.token_hex(8)
        self._lock, self._count = threading.Lock(), itertools.count()
        self._mode: Any = None
        self.upload: str | None = None
        self._renewed = 0.0
        self._is_over = threading.Event()

    @contextlib.contextmanager
    def held(self, dead: str | None, earlier: Seen | None = None) -> Iterator[None]:
        """The lease of `dead` is known to have no process behind it.

        One that has stayed the same since an `earlier` look has been watched for so long already. So the
        members of a population wait once between them.
        """
        seen = look(self._store)
        deadline = (earlier if earlier and earlier == seen else seen).at + files.LEASE_SECONDS
        taken = UsageError(f"{self._name} is in use: another process is training in it")
        if not seen.released and seen.owner != dead and seen.at < deadline:
            logging.getLogger("gibbszero").info(
                "Waiting to see whether the last writer of %s is gone", self._name
            )
            while time.monotonic() < deadline:
                time.sleep(files.LEASE_SECONDS / _RENEWALS / 2)
                if look(self._store) != seen:
                    raise taken
        self._mode, self.upload = seen.mode, seen.upload
        if not self._write(released=False):
            raise taken
        threading.Thread(target=self._keep, daemon=True).start()
        try:
            yield
        finally:
            self.release()

    def release(self) -> None:
        self._is_over.set()
        with contextlib.suppress(Exception):  # It lapses by itself.
            self._write(released=True)

    def begin(self, upload: str) -> None:
        self.upload = upload
        self._renew()

    def confirm(self) -> None:
        """Renews a lease that may be about to lapse. The wall clock counts a suspension too."""
        if abs(time.time() - self._renewed) > files.LEASE_SECONDS / 2:
            self._renew()

    def _renew(self) -> None:
        if not self._write(released=False):
            raise TrainingError(f"another process has taken over {self._name}, so this one stops")

    def _keep(self) -> None:
        while not self._is_over.wait(files.LEASE_SECONDS / _RENEWALS):
            with contextlib.suppress(Exception):  # The next upload meets the same fault, and reports it.
                self._write(released=False)

    def _write(self, released: bool) -> bool:
        """Whether the lease is ours. A write may have landed though its answer was lost."""
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        with self._lock:
            while released or not self._is_over.is_set():
                said = {"owner": self.owner, "count": next(self._count), "released": released}
                said, sent = said | {"upload": self.upload}, time.time()
                try:
                    self._mode = _mode(self._store.put(OBJECT, json.dumps(said).encode(), mode=self._mode))
                    self._renewed = sent
                    return True
                except (AlreadyExistsError, PreconditionError, FileNotFoundError):
                    if (seen := look(self._store)).owner != self.owner:
                        break
                    self._mode = seen.mode
        return False


def _mode(meta: Any) -> dict[str, Any]:
    return {name: meta[name] for name in ("e_tag", "version") if meta[name] is not None}
