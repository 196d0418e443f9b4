"""The shortest forced win in Hex.

It deepens a search for "can the attacker connect within n stones?". As in `hex.py`, a yes comes with a
proof, and the defender must play inside every proof so far. The defender's own chain needs no watching,
since it would cut the attacker's.
"""

import itertools

import jax
import numba
import numpy as np

from agents.solvers.bits import as_int
from agents.solvers.hex import HexSolver
from agents.solvers.hex_bits import ALL, EDGES, flood, neighbours, new_table, slot, winning_cells
from envs import GameError, Hex
from envs.hex.rules import HexState

_YES = 1 << 62  # Joined to a proof, which may be empty. A no is 0.
_HORIZON = 5  # In the winner's stones. On 5x5, each further one costs over ten times as much.


class HexLengths(HexSolver):
    def __init__(self, env: Hex, node_limit: int | None = None) -> None:
        super().__init__(env, node_limit)
        self._bounded = new_table()

    def longest_defences(self, state: HexState) -> list[int] | None:
        """Of those that hold out beyond the horizon, it does not tell which holds out longest."""
        is_in_reach = self.is_quick(state) and not self._may_swap(state)
        return self._best_moves(state, _HORIZON)[0] if is_in_reach else None

    def _may_swap(self, state: HexState) -> bool:
        """Whether White can swap now, or after Black's move."""
        is_first_turn = not as_int(state.own) and (int(state.player) == 1 or not as_int(state.other))
        return self.env.swap and is_first_turn

    def best_line(self, state: HexState) -> tuple[int, int]:
        """The first move that wins soonest, or else holds out longest, and the plies left with it.

        The plies, which count that move, are odd for a win. Raises Unsolved at the node limit.
        """
        moves, plies = self._best_moves(state, self.env.num_actions)
        return moves[0], plies

    def _best_moves(self, state: HexState, horizon: int) -> tuple[list[int], int]:
        """The first of the quickest wins, or all the longest defences, looking so many stones ahead."""
        state, values = jax.device_get(state), self.solve(state).values
        if np.isnan(values).all():
            raise GameError("the game is over")
        if self._may_swap(state):
            raise GameError("lengths are solved only once the swap has been taken or declined")
        own, other, player = as_int(state.own), as_int(state.other), int(state.player)
        won, moves = np.nanmax(values) > 0, np.flatnonzero(values == np.nanmax(values)).tolist()
        tables = self._shape, self._bounded, self._nodes_left
        with self._lock:
            self._nodes_left[0] = self.node_limit
            for stones in range(horizon + 1):  # The winner's, after this move.
                if won:
                    done = (cell for cell in moves if _holds(own | 1 << cell, other, player, stones, *tables))
                    found = list(itertools.islice(done, 1))
                else:
                    left = [
                        c for c in moves if not _connects(other, own | 1 << c, 1 - player, stones, *tables)
                    ]
                    found, moves = [] if left else moves, left
                self._check_limit()
                if found:
                    return found, 2 * stones + int(won)
        return moves, 2 * horizon + 2


@numba.njit
def _useful(own: int, empty: int, player: int, stones: int, shape: tuple[int, ...]) -> int:
    """The empty cells on some path between the player's edges that needs no more than this many stones."""
    near = np.zeros((2, stones + 1), np.int64)  # near[edge, n]: cells that n stones, one on the cell, reach.
    for edge in range(2):
        touching = shape[EDGES + 2 * player + edge]
        for n in range(1, stones + 1):
            touching |= neighbours(flood(touching, own, shape), shape)
            near[edge, n] = touching & empty
            touching |= neighbours(near[edge, n], shape)
    useful = 0
    for n in range(1, stones + 1):
        useful |= near[0, n] & near[1, stones + 1 - n]
    return useful


@numba.njit
def _holds(
    own: int,
    other: int,
    player: int,
    stones: int,
    shape: tuple[int, ...],
    table: np.ndarray,
    left: np.ndarray,
) -> int:
    """A proof that `own` connects within this many more stones although `other` is to move."""
    must_play, proof = shape[ALL] & ~(own | other), _YES
    if winning_cells(own, must_play, player, shape) < 0:
        return _YES
    reply = _connects(own, other, player, stones, shape, table, left)  # As if the defender passed.
    while reply:
        must_play, proof = must_play & reply, proof | reply
        if not must_play:
            return proof
        reply = _connects(own, other | must_play & -must_play, player, stones, shape, table, left)
    return 0


@numba.njit
def _connects(
    own: int,
    other: int,
    player: int,
    stones: int,
    shape: tuple[int, ...],
    table: np.ndarray,
    left: np.ndarray,
) -> int:
    """A proof that `own`, to move, connects within this many stones."""
    empty = shape[ALL] & ~(own | other)
    moves = _useful(own, empty, player, stones, shape)
    if not moves or left[0] < 0:
        return 0
    wins = winning_cells(own, empty, player, shape)
    if wins:
        return _YES | wins & -wins
    name = own | (1 + player) << 60 | stones << 52
    entry = table[slot(name, other)]
    if entry[0] == name and entry[1] == other:
        return entry[2]

    left[0] -= 1
    proof = 0
    while moves and not proof:
        # This is `_holds` after the move, written out because Numba cannot compile mutual recursion.
        move = moves & -moves
        moves, must_play, proof = moves ^ move, empty ^ move, _YES | move
        block = 0
        while proof and must_play:
            reply = _connects(own | move, other | block, player, stones - 1, shape, table, left)
            must_play, proof = must_play & reply, proof | reply if reply else 0
            block = must_play & -must_play
    if left[0] >= 0:
        entry[0], entry[1], entry[2] = name, other, proof
    return proof
