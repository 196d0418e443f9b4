"""A transposition table that numbers 128-bit keys, a batch at a time."""

import numba
import numpy as np

_EMPTY = -1


class Index:
    """Keys are uint32[N, 4], already well mixed. They are numbered from 0, in the order of first sight."""

    def __init__(self) -> None:
        self._keys, self._count = np.zeros((0, 2), np.uint64), 0
        self._rebuild(256)

    def __len__(self) -> int:
        return self._count

    @property
    def keys(self) -> np.ndarray:
        """By number."""
        return self._keys[: self._count].view(np.uint32)

    def add(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's number, and the rows at which a new key first stands."""
        if self._count + len(keys) > len(self._keys):
            self._rebuild(self._count + len(keys))
        numbers, fresh = _add(_pairs(keys), self._slots, self._keys, self._count)
        rows = np.flatnonzero(fresh)
        self._count += len(rows)
        return numbers, rows

    def truncate(self, count: int) -> None:
        """Forgets all but the first keys."""
        self._count = count
        self._rebuild(max(count, 256))

    def _rebuild(self, needed: int) -> None:
        """The slots are never more than half full."""
        room, kept = 1 << (needed - 1).bit_length(), self._keys[: self._count]
        self._keys, self._slots = np.empty((room, 2), np.uint64), np.full(2 * room, _EMPTY, np.int32)
        _add(kept, self._slots, self._keys, 0)


def tagged(keys: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """Keys that are equal only where the small whole numbers `tags` are equal too."""
    return keys + tags.astype(np.uint32)[:, None] * np.uint32(0x9E3779B1)


def _pairs(keys: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(keys).view(np.uint64)


@numba.njit
def _add(keys: np.ndarray, slots: np.ndarray, known: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    numbers, fresh, last = np.empty(len(keys), np.int32), np.zeros(len(keys), np.bool_), len(slots) - 1
    for row in range(len(keys)):
        low, high = keys[row, 0], keys[row, 1]
        slot = np.int64(low) & last
        while slots[slot] != _EMPTY and (known[slots[slot], 0] != low or known[slots[slot], 1] != high):
            slot = slot + 1 & last
        if slots[slot] == _EMPTY:
            slots[slot], known[count, 0], known[count, 1], fresh[row] = count, low, high, True
            count += 1
        numbers[row] = slots[slot]
    return numbers, fresh
