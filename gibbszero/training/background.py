"""The threads by which the devices run ahead of the host's work."""

import collections
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Self, TypeVar

import jax

from gibbszero.hardware import memory
from gibbszero.hardware.devices import own_cores

_Item = TypeVar("_Item")
_MOST_AHEAD = 64
_MOST_BYTES = 2**32
_MOST_BYTES_ON_CPU = 2**28
_MOST_ATTACKERS = 8


def room_ahead(state_bytes: int, runs: int, platform: str) -> int:
    """How many generations may wait to be saved. On a CPU, a sweep may have a worker on every core."""
    room = min(memory.host_memory() // 8, _MOST_BYTES)
    if platform == "cpu":
        room = min(room, runs * _MOST_BYTES_ON_CPU)
    return max(1, min(room // (runs * state_bytes), _MOST_AHEAD))


class Background:
    """Leaving it drops whatever has not begun. Ctrl-C does not wait for what has.

    Attributes:
      attackers: attack several members at once.
    """

    def __init__(self) -> None:
        self._devices = _threads("generation", 1)
        self._waiting: collections.deque[Future[Any]] = collections.deque()
        self._copier = _threads("copy", 1)
        self._copying: Future[Any] | None = None
        self.attackers = _threads("attack", min(len(own_cores()), _MOST_ATTACKERS))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for threads in (self._devices, self.attackers, self._copier):
            threads.shutdown(wait=False, cancel_futures=True)
        if kind is not KeyboardInterrupt:
            for threads in (self._devices, self.attackers, self._copier):
                threads.shutdown()

    def prefetch(self, items: Iterator[_Item], count: int) -> Iterator[_Item]:
        """The same items and errors, made on another thread up to `count` ahead of the one in use."""
        for _ in range(count):
            self._waiting.append(self._devices.submit(next, items, None))
        while (item := self._waiting.popleft().result()) is not None:
            self._waiting.append(self._devices.submit(next, items, None))
            yield item

    def copy(self, to_host: Callable[[Any], _Item], state: Any) -> Future[_Item]:
        """Starts to bring a state to the host, once the last is there: the devices have room for only two."""
        if self._copying:
            self._copying.result()
        self._copying = self._copier.submit(to_host, state)
        return self._copying

    def pause(self) -> None:
        """Waits until the thread of `prefetch` is idle, as it then stays until the next item is taken."""
        wait(self._waiting)


def _threads(name: str, count: int) -> ThreadPoolExecutor:
    """JAX's contexts belong to a thread, so these take over the caller's."""
    names = ("default_device", "default_matmul_precision", "enable_x64", "debug_nans", "debug_infs")
    values = {name: getattr(jax.config, f"jax_{name}") for name in names}

    def take_over() -> None:
        for name, value in values.items():
            getattr(jax, name)(value).__enter__()  # For as long as the thread lasts.

    return ThreadPoolExecutor(count, name, take_over)
