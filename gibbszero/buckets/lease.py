"""One writer for a run in a bucket: whoever keeps replacing an object there, by conditional writes.

No clock is compared with another machine's. A lease has lapsed if it is watched for long enough and stays
the same.
"""

import contextlib
import itertools
import json
import logging
import secrets
import threading
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from gibbszero import files
from gibbszero.errors import TrainingError, UsageError

OBJECT = ".lock.bucket"
_RENEWALS = 6  # In the time after which a lease lapses.


class Seen(NamedTuple):
    """The last writer's name, whether it has let go, and the condition on which to replace its lease.

    `upload` names the last upload that any writer began.
    """

    owner: str | None
    released: bool
    mode: Any
    upload: str | None = None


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

    @contextlib.contextmanager
    def held(self, dead: str | None) -> Iterator[None]:
        """The lease of `dead` is known to have no process behind it."""
        seen, deadline = look(self._store), time.monotonic() + files.LEASE_SECONDS
        taken = UsageError(f"{self._name} is in use: another process is training in it")
        if not seen.released and seen.owner != dead:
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
        stop = threading.Event()
        keeper = threading.Thread(target=self._keep, args=(stop,), daemon=True)
        keeper.start()
        try:
            yield
        finally:
            stop.set()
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

    def _keep(self, stop: threading.Event) -> None:
        while not stop.wait(files.LEASE_SECONDS / _RENEWALS):
            with contextlib.suppress(Exception):  # The next upload meets the same fault, and reports it.
                self._write(released=False, unless=stop)

    def _write(self, released: bool, unless: threading.Event | None = None) -> bool:
        """Whether the lease is ours. A write may have landed though its answer was lost."""
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        with self._lock:
            while not (unless and unless.is_set()):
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
