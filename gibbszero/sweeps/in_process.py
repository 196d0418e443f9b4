"""Running cells in a process that has already taken the accelerator, as a notebook may have.

JAX cannot give a device back, and no worker could have it meanwhile.
"""

import concurrent.futures
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax

from gibbszero.buckets.places import named
from gibbszero.hardware import backends
from gibbszero.sweeps import cells
from gibbszero.sweeps.study import Cell, Study


def holds_accelerator(platform: str | None) -> bool:
    """Whether this process has the TPU, or most of a GPU's memory, that a sweep on `platform` would use."""
    if not backends.started():
        return False
    taken = jax.default_backend()
    if taken == "cpu" or platform not in (None, taken):
        return False
    preallocates = os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE") not in ("false", "False", "0")
    return taken == "tpu" or preallocates


class _Stopped(BaseException):
    """Not an `Exception`, which would be logged as the cell's failure."""


class InProcessPool:
    """Trains one cell or population at a time, on a thread. A population is spread over the chips."""

    def __init__(self, out: Path, chips: int, options: dict[str, Any]) -> None:
        self._out, self._chips, self._options = out, chips, options
        self._thread = concurrent.futures.ThreadPoolExecutor(1)
        self._closed = threading.Event()

    def prepare(self, study: Study) -> None:
        """This process has the study's classes already."""

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    def submit_group(self, group: Sequence[Cell]) -> concurrent.futures.Future[dict[str, str]]:
        """One cell or a population. The result says why any of them failed."""
        options = self._options | {"on_progress": self._stop_if_closed}
        devices = min(len(group), self._chips)
        return self._thread.submit(cells.attempt_group, named(self._out), group, options, devices)

    def close(self) -> None:
        """Waits for the generation that is under way."""
        self._closed.set()
        self._thread.shutdown(cancel_futures=True)

    def _stop_if_closed(self, *_: object) -> None:
        if self._closed.is_set():
            raise _Stopped
