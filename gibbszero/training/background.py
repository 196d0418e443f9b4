"""The threads by which the devices run ahead of the host's work."""

import collections
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

import jax
import psutil

from gibbszero.hardware import memory

_Item = TypeVar("_Item")
_MOST_AHEAD = 64
_MOST_BYTES = 2**32
_MOST_ATTACKERS = 8


def room_ahead(generation_bytes: int) -> int:
    """How many generations may wait to be saved, in an eighth of the host's memory at most."""
    room = min(memory.host_memory() // 8, _MOST_BYTES)
    return max(1, min(room // generation_bytes, _MOST_AHEAD))


class Background:
    """Leaving it drops whatever has not begun. Ctrl-C does not wait for what has.

    Attributes:
      copier: brings each generation from the devices to the host.
      attackers: attack several members at once.
    """

    def __init__(self) -> None:
        self._devices = _threads("generation", 1)
        self._waiting: collections.deque[Future[Any]] = collections.deque()
        self.copier = _threads("copy", 1)
        self.attackers = _threads("attack", min(psutil.cpu_count() or 1, _MOST_ATTACKERS))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for threads in (self._devices, self.attackers, self.copier):
            threads.shutdown(wait=False, cancel_futures=True)
        if kind is not KeyboardInterrupt:
            for threads in (self._devices, self.attackers, self.copier):
                threads.shutdown()

    def prefetch(self, items: Iterator[_Item], count: int) -> Iterator[_Item]:
        """The same items and errors, made on another thread up to `count` ahead of the one in use."""
        for _ in range(count):
            self._waiting.append(self._devices.submit(next, items, None))
        while (item := self._waiting.popleft().result()) is not None:
            self._waiting.append(self._devices.submit(next, items, None))
            yield item

    def pause(self) -> None:
        """Waits until that thread is idle, as it then stays until the next item is taken."""
        wait(self._waiting)


def _threads(name: str, count: int) -> ThreadPoolExecutor:
    """JAX's contexts belong to a thread, so these take over the caller's."""
    names = ("default_device", "default_matmul_precision", "enable_x64", "debug_nans", "debug_infs")
    values = {name: getattr(jax.config, f"jax_{name}") for name in names}

    def take_over() -> None:
        for name, value in values.items():
            getattr(jax, name)(value).__enter__()  # For as long as the thread lasts.

    return ThreadPoolExecutor(count, name, take_over)
