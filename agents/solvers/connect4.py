"""Connect Four by searches with a null window, which bisect the range of the score.

The score and the method are those of Pascal Pons's tutorial, http://blog.gamesolver.org. Allis's rule
Claimeven settles some positions without a search. A board is an int64 with 7 bits for each column, from the
bottom up. The seventh stays clear, so that no line wraps round.
"""

import contextlib

import numba
import numpy as np

from agents.errors import Unsolved
from agents.solvers.base import Solver
from agents.solvers.bits import as_int, bit_count
from agents.solvers.positions import Positions
from envs.connect4.features import COLUMNS, ROWS
from envs.connect4.rules import Connect4, Connect4State

_CELLS, _COLUMN = ROWS * COLUMNS, 2**ROWS - 1
_FLOOR = sum(1 << 7 * column for column in range(COLUMNS))
_BOARD, _ODD_ROWS, _EVEN_ROWS = _FLOOR * _COLUMN, _FLOOR * 0b010101, _FLOOR * 0b101010
_CENTRE_FIRST = (3, 2, 4, 1, 5, 0, 6)
_TABLE_BITS = 23
_BIAS = 32  # Added to a score, to store it in six bits.
_QUICK_DISCS = 20


class Connect4Solver(Solver):
    """A win scores 1 with the winner's 21st disc, and 1 more for each disc less. A loss is minus that."""

    default_node_limit = 200_000_000

    def __init__(self, env: Connect4, node_limit: int | None = None) -> None:
        super().__init__(env, node_limit)
        self._table = np.zeros(1 << _TABLE_BITS, np.int64)  # a position, and its lower and upper bounds
        self._scratch = np.zeros((_CELLS, COLUMNS), np.int64)

    def is_quick(self, state: Connect4State) -> bool:
        return _boards(state)[1].bit_count() >= _QUICK_DISCS

    def costly(self, positions: Positions) -> np.ndarray:
        filled = positions.states.own | positions.states.other
        return ~positions.over & (
            np.bitwise_count(filled.top) + np.bitwise_count(filled.bottom) < _QUICK_DISCS
        )

    def scores(self, state: Connect4State) -> dict[int, float]:
        if state.over:
            return {}
        own, filled = _boards(state)
        scores = {}
        for column in _CENTRE_FIRST:
            if disc := _playable(filled) & _COLUMN << 7 * column:
                if _has_four(own | disc):
                    scores[column] = float(_quickest(filled.bit_count()))
                else:
                    scores[column] = -float(self._score(own ^ filled, filled | disc))
        return scores

    def outcomes(self, positions: Positions) -> np.ndarray:
        found = np.where(positions.over, positions.reward, np.nan)
        for row in np.flatnonzero(~positions.over):
            with self._lock, contextlib.suppress(Unsolved):
                self._nodes_left[0] = self.node_limit
                result = np.sign(self._score(*_boards(positions.state(row)), sign_only=True))
                found[row] = -result if positions.player[row] else result
        return found

    def _score(self, own: int, filled: int, sign_only: bool = False) -> int:
        discs = filled.bit_count()
        if _threats(own, filled) & _playable(filled):
            return _quickest(discs)
        low, high = -_quickest(discs + 1), _quickest(discs)
        while low < high and not (sign_only and (low > 0 or high < 0)):
            # A question about a quick win or loss needs only a shallow search, so those come first.
            middle = (low + high) // 2
            bound = max(middle, high // 2) if middle > 0 else min(middle, -(-low // 2))
            if _exceeds(own, filled, discs, bound, self._table, self._scratch, self._nodes_left):
                low = bound + 1
            else:
                high = bound
            self._check_limit()
        return low


def _boards(state: Connect4State) -> tuple[int, int]:
    """The mover's discs, and all."""

    def by_column(squares: int) -> int:
        cells = np.ndindex(ROWS, COLUMNS)
        return sum((squares >> 8 * row + column & 1) << 7 * column + ROWS - 1 - row for row, column in cells)

    return by_column(as_int(state.own)), by_column(as_int(state.own) | as_int(state.other))


@numba.njit
def _quickest(discs: int) -> int:
    """The score of a win by the player who moves after so many."""
    return (_CELLS + 1 - discs) // 2


@numba.njit
def _playable(filled: int) -> int:
    return filled + _FLOOR & _BOARD


@numba.njit
def _has_four(discs: int) -> bool:
    fours = 0
    for step in (1, 6, 7, 8):
        pairs = discs & discs >> step
        fours |= pairs & pairs >> 2 * step
    return fours != 0


@numba.njit
def _threats(discs: int, filled: int) -> int:
    """The empty cells that would make four of these."""
    cells = discs << 1 & discs << 2 & discs << 3
    for step in (6, 7, 8):
        before, after = discs << step, discs >> step
        cells |= before & discs << 2 * step & (after | discs << 3 * step)
        cells |= after & discs >> 2 * step & (before | discs >> 3 * step)
    return cells & _BOARD & ~filled


@numba.njit
def _safe_moves(own: int, filled: int) -> int:
    """Those after which the opponent cannot win at once."""
    moves, threats = _playable(filled), _threats(own ^ filled, filled)
    forced = moves & threats
    if forced & forced - 1:
        return 0
    return (forced if forced else moves) & ~(threats >> 1)


@numba.njit
def _upper_bound(own: int, filled: int, discs: int) -> int:
    """If every column has an even number of empty cells, the opponent can answer each disc on top of it."""
    if not _playable(filled) & _EVEN_ROWS and not _has_four(own | _ODD_ROWS & ~filled):
        return -1 if _has_four(own ^ filled | _EVEN_ROWS & ~filled) else 0
    return _quickest(discs + 2)


@numba.njit
def _exceeds(
    own: int,
    filled: int,
    discs: int,
    bound: int,
    table: np.ndarray,
    scratch: np.ndarray,
    nodes_left: np.ndarray,
) -> bool:
    """Whether the score is above `bound`, for a mover who cannot win at once."""
    nodes_left[0] -= 1
    if nodes_left[0] < 0:
        return False
    moves = _safe_moves(own, filled)
    if not moves:
        return -_quickest(discs + 1) > bound
    if discs >= _CELLS - 2:
        return bound < 0
    lower, upper = -_quickest(discs + 3), _upper_bound(own, filled, discs)
    if lower > bound or upper <= bound:
        return lower > bound

    key = own + filled + _FLOOR
    slot = key * 0x2545F4914F6CDD1D >> 64 - _TABLE_BITS & (1 << _TABLE_BITS) - 1
    if table[slot] >> 12 == key:
        lower, upper = (table[slot] >> 6 & 63) - _BIAS, (table[slot] & 63) - _BIAS
        if lower > bound or upper <= bound:
            return lower > bound

    count = 0
    # An insertion sort, by the threats that each move leaves, which are kept in its top bits.
    for column in _CENTRE_FIRST:
        disc = moves & _COLUMN << 7 * column
        if disc:
            rank, place = bit_count(_threats(own | disc, filled | disc)), count
            while place and scratch[discs, place - 1] >> 56 < rank:
                scratch[discs, place] = scratch[discs, place - 1]
                place -= 1
            scratch[discs, place] = rank << 56 | disc
            count += 1

    found = False
    for place in range(count):
        after = filled | scratch[discs, place] & _BOARD
        if not _exceeds(own ^ filled, after, discs + 1, -bound - 1, table, scratch, nodes_left):
            found = True
            break
    if nodes_left[0] >= 0:
        lower, upper = (bound + 1, upper) if found else (lower, bound)
        table[slot] = key << 12 | lower + _BIAS << 6 | upper + _BIAS
    return found
