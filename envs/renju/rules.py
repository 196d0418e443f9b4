"""Renju, and Gomoku with exactly five or with five or more."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.base import Symmetry, choose
from envs.boards.base import BoardEnv
from envs.options import LIMITS, SIZES
from envs.renju import lines
from envs.renju.bans import forbidden_points, plain_bans
from envs.renju.lines import Line
from envs.renju.tools import TOOLS

_NOBODY, _DRAW = -1, 2


class RenjuState(NamedTuple):
    black: Array  # uint32[size]; see envs.renju.lines
    white: Array
    forbidden: Array  # to Black, whoever is to move
    player: Array
    winner: Array


@dataclasses.dataclass(frozen=True)
class Renju(BoardEnv):
    """Five in a row wins, and a full board is a draw.

    Under `renju`, Black needs exactly five, may not play a forbidden point, and loses with no legal move.
    Under `standard` both need exactly five, and under `freestyle` neither does.
    Observation planes: own stones, opposing stones, empty points, Black's forbidden points, Black to move.
    """

    size: int = 15
    rule: str = "renju"

    tools = TOOLS

    sizes = SIZES["renju"]
    limits = LIMITS["renju"]
    directions = ()
    columns = "abcdefghijklmnopqrst"
    rows_from_top = False
    off_board_move = "pass"
    on_lines = True

    @property
    def num_actions(self) -> int:
        return self.grid.area

    @property
    def max_steps(self) -> int:
        return self.grid.area

    @property
    def symmetries(self) -> tuple[Symmetry, ...]:
        return self._rotations(range(4)) + self._rotations(range(4), mirrored=True)

    def init(self, key: Array) -> RenjuState:
        nothing = jnp.zeros(self.size, jnp.uint32)
        return RenjuState(nothing, nothing, nothing, jnp.int32(0), jnp.int32(_NOBODY))

    def step(self, state: RenjuState, action: ArrayLike) -> RenjuState:
        stone = lines.stone(self.size, jnp.asarray(action, jnp.int32)) & self._legal(state)
        black, white = choose(
            state.player == 0, (state.black | stone, state.white), (state.black, state.white | stone)
        )
        after = self._settled(black, white, 1 - state.player, self.is_terminal(state))
        after = after._replace(winner=jnp.where(stone.any(), after.winner, 1 - state.player))
        return choose(self.is_terminal(state), state, after)

    def _lines(self, stones: Array, empty: Array, player: int) -> list[Line]:
        return lines.lines_through(
            stones, empty, self.rule == "standard" or (self.rule, player) == ("renju", 0)
        )

    def _settled(self, black: Array, white: Array, player: Array, unused: ArrayLike = False) -> RenjuState:
        """With `unused`, the bans are not searched for."""
        empty, forbidden = lines.full(self.size) & ~(black | white), jnp.zeros_like(black)
        if self.rule == "renju":
            forbidden = forbidden_points(jnp.where(unused, 0, black), white)
        fives = [
            (side & lines.on_any(self._lines(side, empty, n), Line.five)).any()
            for n, side in enumerate((black, white))
        ]
        stuck = (player == 0) & ~(empty & ~forbidden).any()
        winner = jnp.select([*fives, ~empty.any(), stuck], [0, 1, _DRAW, 1], _NOBODY)
        return RenjuState(black, white, forbidden, player, winner.astype(jnp.int32))

    def _empty(self, state: RenjuState) -> Array:
        return lines.full(self.size) & ~(state.black | state.white)

    def _legal(self, state: RenjuState) -> Array:
        return jnp.where(
            self.is_terminal(state), 0, self._empty(state) & ~jnp.where(state.player, 0, state.forbidden)
        )

    def observe(self, state: RenjuState) -> Array:
        own, other = choose(state.player == 0, (state.black, state.white), (state.white, state.black))
        black_to_move = jnp.where(state.player == 0, lines.full(self.size), 0)
        boards = jnp.stack([own, other, self._empty(state), state.forbidden, black_to_move], -1)
        return jax.vmap(lines.unpack, -1, -1)(boards)

    def legal_action_mask(self, state: RenjuState) -> Array:
        return lines.unpack(self._legal(state)).ravel()

    def current_player(self, state: RenjuState) -> Array:
        return state.player

    def is_terminal(self, state: RenjuState) -> Array:
        return state.winner != _NOBODY

    def rewards(self, state: RenjuState) -> Array:
        return ((state.winner == 0).astype(jnp.float32) - (state.winner == 1)) * np.array([1, -1], np.float32)

    def stones(self, state: RenjuState) -> Array:
        return jnp.stack([lines.unpack(state.black), lines.unpack(state.white)])

    def forbidden(self, state: RenjuState) -> Array:
        """bool[num_actions]: Black's forbidden points, whoever is to move."""
        return lines.unpack(state.forbidden).ravel()

    def points_making(self, state: RenjuState, pattern: Callable[[Line], Array]) -> Array:
        """bool[2, num_actions]: by player, the empty points that make a `Line.five`, a `Line.four`, ..."""
        empty, sides = self._empty(state), (state.black, state.white)
        boards = (empty & lines.on_any(self._lines(side, empty, n), pattern) for n, side in enumerate(sides))
        return jnp.stack([lines.unpack(board).ravel() for board in boards])

    @functools.partial(jax.jit, static_argnums=0)
    def _position(self, black: Array, white: Array, to_play: int) -> RenjuState:
        boards = (lines.pack(self.grid.unpack(side).reshape(self.size, -1)) for side in (black, white))
        return self._settled(next(boards), next(boards), jnp.int32(to_play))

    def why_illegal(self, state: RenjuState, action: int) -> str:
        if not self.forbidden(state)[action]:
            return super().why_illegal(state, action)
        overline, fours, _ = (
            lines.unpack(x).ravel()[action] for x in jax.jit(plain_bans)(state.black, self._empty(state))
        )
        ban = "an overline" if overline else "a double four" if fours else "a double three"
        return f"Black may not make {ban}"

    def barred(self, state: RenjuState) -> list[int]:
        return np.flatnonzero(self.forbidden(state)).tolist()
