"""Bitboards as whole numbers, for the solvers' compiled searches."""

from collections.abc import Iterable
from typing import Any

import numba


def as_int(board: Iterable[Any]) -> int:
    """A bitboard's words as one number."""
    return sum(int(word) << 32 * index for index, word in enumerate(board))


@numba.njit
def bit_count(board: int) -> int:
    count = 0
    while board:
        board, count = board & board - 1, count + 1
    return count
