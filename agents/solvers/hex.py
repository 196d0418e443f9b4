"""Hex by depth-first search with proof sets.

A proof is a set of empty cells within which the winner wins even if every other cell goes to the
loser. So once a move is refuted, every move outside the refutation's proof is refuted too, and the
mover must play in the intersection of the proofs so far (Hayward et al.'s "must-play" region).
"""

import numba
import numpy as np

from agents.solvers.base import Solver
from agents.solvers.bits import as_int
from agents.solvers.hex_bits import ALL, SIZE, bridged, new_table, shape_of, slot, winning_cells
from agents.solvers.positions import Positions
from envs import GameError, Hex
from envs.hex.rules import HexState

_WON = 1 << 62  # Joined to a proof when it is the mover who wins.
_FEW_EMPTIES, _CHEAP_EMPTIES = 25, 20


class HexSolver(Solver):
    default_node_limit = 10_000_000
    largest_size = 7
    exploit_budget = 5_000_000

    def __init__(self, env: Hex, node_limit: int | None = None) -> None:
        super().__init__(env, node_limit)
        self._shape, self._table = shape_of(env), new_table()

    def scores(self, state: HexState) -> dict[int, float]:
        if as_int(state.own | state.other) & ~self._shape[ALL]:
            raise GameError(f"this is not a position of {self.env}")
        if state.winner >= 0:
            return {}
        return self._move_values(as_int(state.own), as_int(state.other), int(state.player))

    def is_quick(self, state: HexState) -> bool:
        return self.env.grid.area - as_int(state.own | state.other).bit_count() <= _FEW_EMPTIES

    def costly(self, positions: Positions) -> np.ndarray:
        stones = np.bitwise_count(positions.states.own | positions.states.other).sum(1)
        return stones < self.env.grid.area - _CHEAP_EMPTIES

    def outcomes(self, positions: Positions) -> np.ndarray:
        states = positions.states
        shifts = 32 * np.arange(states.own.shape[1])
        own, other = ((board.astype(np.int64) << shifts).sum(1) for board in (states.own, states.other))
        with_swap = (own == 0) & self.env.swap & ~positions.over
        plain, found = np.flatnonzero(~with_swap & ~positions.over), positions.reward.copy()
        found[with_swap] = super().outcomes(positions.take(np.flatnonzero(with_swap)))
        with self._lock:
            boards = own[plain], other[plain], positions.player[plain].astype(np.int64)
            found[plain] = _outcomes(*boards, self._shape, self._table, self.node_limit)
        return found

    def _move_values(self, own: int, other: int, player: int) -> dict[int, float]:
        area, values = self.env.grid.area, {}
        must_play = self._shape[ALL]
        for cell in (cell for cell in range(area) if not (own | other) >> cell & 1):
            if must_play >> cell & 1:
                reply = self._prove(other, own | 1 << cell, 1 - player)
                must_play &= reply if reply & _WON else must_play
            values[cell] = 1.0 if must_play >> cell & 1 else -1.0
        if self.env.swap and (player, own, other) == (0, 0, 0):
            return {cell: min(value, -self._swap_value(cell)) for cell, value in values.items()}
        if self.env.swap and (player, own, other.bit_count()) == (1, 0, 1):
            values[area] = self._swap_value(other.bit_length() - 1)
        return values

    def _swap_value(self, cell: int) -> float:
        """To White, of swapping Black's stone on this cell."""
        row, column = divmod(cell, self.env.size)
        return -1.0 if self._prove(0, 1 << column * self.env.size + row, 0) & _WON else 1.0

    def _prove(self, own: int, other: int, player: int) -> int:
        result = _prove(own, other, player, self._shape, self._table, self._nodes_left)
        self._check_limit()
        return result


@numba.njit
def _outcomes(
    own: np.ndarray,
    other: np.ndarray,
    players: np.ndarray,
    shape: tuple[int, ...],
    table: np.ndarray,
    limit: int,
) -> np.ndarray:
    found, nodes_left = np.empty(len(own), np.float32), np.zeros(1, np.int64)
    for row in range(len(own)):
        nodes_left[0] = limit
        mover_wins = _prove(own[row], other[row], players[row], shape, table, nodes_left) & _WON != 0
        found[row] = np.nan if nodes_left[0] < 0 else 1.0 if mover_wins == (players[row] == 0) else -1.0
    return found


@numba.njit
def _promise(own: int, empty: int, player: int, shape: tuple[int, ...]) -> np.ndarray:
    """For each cell, in how many random fillings of the board that cell alone decides the game.

    This only orders the moves. The fillings follow from the position, so the search is repeatable.
    """
    counts = np.zeros(64, np.int32)
    bits = np.uint64(own * 31 + empty * 1_000_003 + 1)
    for _ in range(48):
        bits ^= bits << np.uint64(13)
        bits ^= bits >> np.uint64(7)
        bits ^= bits << np.uint64(17)
        mine = own | empty & int(np.int64(bits >> np.uint64(8)))
        theirs = shape[ALL] & ~mine
        deciding = winning_cells(mine, empty & theirs, player, shape)
        if deciding < 0:
            deciding = winning_cells(theirs, empty & mine, 1 - player, shape)
        for cell in range(shape[SIZE] ** 2):
            counts[cell] += deciding >> cell & 1
    return counts


@numba.njit
def _prove(
    own: int, other: int, player: int, shape: tuple[int, ...], table: np.ndarray, nodes_left: np.ndarray
) -> int:
    """The winner's proof, with _WON if that is the mover. The table holds whole positions, not hashes."""
    empty = shape[ALL] & ~(own | other)
    threats = winning_cells(other, empty, 1 - player, shape)
    if threats < 0:
        return 0
    wins = winning_cells(own, empty, player, shape)
    if wins:
        return _WON | wins & -wins
    carrier = bridged(other, empty, 1 - player, shape)
    if carrier >= 0:
        return carrier
    spare = threats & threats - 1
    if spare:
        return threats & -threats | spare & -spare
    name = own | (1 + player) << 60
    entry = table[slot(name, other)]
    if entry[0] == name and entry[1] == other:
        return entry[2]

    nodes_left[0] -= 1
    untried = threats or empty
    while untried:
        stone, untried = untried & -untried, untried & untried - 1
        carrier = bridged(own | stone, empty & ~stone, player, shape)
        if carrier >= 0:
            return _WON | carrier | stone
    must_play, proof = threats or empty, threats
    promise = np.zeros(64, np.int32) if threats else _promise(own, empty, player, shape)
    while must_play:
        best = -1
        for cell in range(shape[SIZE] ** 2):
            if must_play >> cell & 1 and (best < 0 or promise[cell] > promise[best]):
                best = cell
        if nodes_left[0] < 0:
            return 0
        reply = _prove(other, own | 1 << best, 1 - player, shape, table, nodes_left)
        if nodes_left[0] < 0:
            return 0
        if not reply & _WON:
            proof = _WON | reply | 1 << best
            break
        must_play &= reply
        proof |= reply & ~_WON
    entry[0], entry[1], entry[2] = name, other, proof
    return proof
