"""Hex. Black joins top and bottom, White joins left and right."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.base import Symmetry, choose
from envs.boards.base import BoardEnv
from envs.boards.bitboard import count, is_empty, only_point
from envs.compiler.kernels import stored
from envs.hex import features
from envs.hex.tools import TOOLS
from envs.options import LIMITS, SIZES

_NOBODY = -1
_WHITE_PLANE = 2


class HexState(NamedTuple):
    """`own` is the mover's; a reach holds the stones joined to a player's first edge (top or left)."""

    own: Array  # uint32[words]
    other: Array
    own_reach: Array
    other_reach: Array
    player: Array
    winner: Array


@dataclasses.dataclass(frozen=True)
class Hex(BoardEnv):
    """With `swap`, White may answer the first stone by mirroring it in the long diagonal and owning it.

    Observation planes: own stones, opposing stones, White to move, swap available.
    """

    size: int = 11
    swap: bool = False

    tools = TOOLS

    sizes = SIZES["hex"]
    limits = LIMITS["hex"]
    directions = ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, 1), (1, -1))
    columns = "abcdefghijklmnopqrs"
    rows_from_top = True
    off_board_move = "swap"
    slanted = True

    @property
    def num_actions(self) -> int:
        return self.grid.area + self.swap

    @property
    def max_steps(self) -> int:
        return self.num_actions

    @property
    def symmetries(self) -> tuple[Symmetry, ...]:
        return self._rotations([0, 2])

    @property
    def has_swap(self) -> bool:
        return self.swap

    def init(self, key: Array) -> HexState:
        nothing = jnp.zeros(self.grid.words, jnp.uint32)
        return HexState(nothing, nothing, nothing, nothing, jnp.int32(0), jnp.int32(_NOBODY))

    def step(self, state: HexState, action: ArrayLike) -> HexState:
        action = jnp.asarray(action, jnp.int32)
        stone = self.grid.bit(action) & ~(state.own | state.other)
        before = state
        if self.swap:
            swapping = stored((action == self.grid.area) & self._may_swap(state))
            point = only_point(state.other).astype(jnp.uint32)
            mirrored = stored(point % self.size * self.size + point // self.size)
            stone = jnp.where(swapping, self.grid.bit(mirrored), stone)
            nothing = jnp.zeros_like(stone)
            before = choose(swapping, state._replace(other=nothing, other_reach=nothing), state)
        stone = stored(stone)
        own = before.own | stone
        reach, won = self._connect(own, before.own_reach, before.player)
        winner = jnp.where(is_empty(stone), 1 - state.player, jnp.where(won, state.player, _NOBODY))
        after = HexState(before.other, own, before.other_reach, reach, 1 - state.player, winner)
        return choose(self.is_terminal(state), state, after)

    def _connect(self, stones: Array, reach: Array, player: ArrayLike) -> tuple[Array, Array]:
        """Extends a reach through the player's stones, and says whether it meets the far edge."""
        points = self.grid.points()
        first, last = (
            jnp.where(player, self.grid.constant(points[:, line]), self.grid.constant(points[line]))
            for line in (0, -1)
        )
        reach = self.grid.flood(reach | first, stones)
        return reach, ~is_empty(reach & last)

    def _may_swap(self, state: HexState) -> Array:
        first_answer = (state.player == 1) & is_empty(state.own) & (count(state.other) == 1)
        return first_answer & ~self.is_terminal(state) & self.swap

    def observe(self, state: HexState) -> Array:
        flags = (self.grid.everywhere(flag) for flag in (state.player == 1, self._may_swap(state)))
        return self.grid.planes(state.own, state.other, *flags)

    def canonical(self, observation: Array) -> tuple[Array, Array]:
        """Transposes White's view, so that the mover always joins top and bottom.

        Colour then says nothing, and its plane is filled to mark where the board ends.
        """
        white = observation[0, 0, _WHITE_PLANE]
        view = jnp.where(white, observation.swapaxes(0, 1), observation) | (np.arange(4) == _WHITE_PLANE)
        return view, jnp.where(white, self._symmetry(np.transpose).actions, np.arange(self.num_actions))

    def extra_planes(self, views: Array) -> Array:
        return features.planes(views)

    def bordered(self, views: Array) -> Array:
        """Own and opposing stones, and any extra planes. Edges count as stones; corners stay empty."""
        edges = np.zeros((self.size + 2, self.size + 2, 2), bool)
        edges[[0, -1], 1:-1, 0] = edges[1:-1, [0, -1], 1] = True
        padded = jnp.pad(views, [(0, 0)] * (views.ndim - 3) + [(1, 1), (1, 1), (0, 0)])
        return jnp.concatenate([jnp.maximum(padded[..., :2], edges), padded[..., 4:]], -1)

    def legal_action_mask(self, state: HexState) -> Array:
        empty = self.grid.everywhere(~self.is_terminal(state)) & ~(state.own | state.other)
        return self.grid.unpack(stored(empty), stored(self._may_swap(state)) if self.swap else None)

    def current_player(self, state: HexState) -> Array:
        return state.player

    def is_terminal(self, state: HexState) -> Array:
        return state.winner != _NOBODY

    def rewards(self, state: HexState) -> Array:
        return jnp.where(self.is_terminal(state), jnp.where(np.arange(2) == state.winner, 1, -1), 0).astype(
            jnp.float32
        )

    def stones(self, state: HexState) -> Array:
        boards = choose(state.player == 0, (state.own, state.other), (state.other, state.own))
        return jnp.moveaxis(self.grid.planes(*boards), -1, 0)

    @functools.partial(jax.jit, static_argnums=0)
    def _position(self, black: Array, white: Array, to_play: int) -> HexState:
        black_reach, black_won = self._connect(black, jnp.zeros_like(black), 0)
        white_reach, white_won = self._connect(white, jnp.zeros_like(white), 1)
        boards = choose(
            to_play == 0, (black, white, black_reach, white_reach), (white, black, white_reach, black_reach)
        )
        winner = jnp.where(black_won, 0, jnp.where(white_won, 1, _NOBODY))
        return HexState._make((*boards, jnp.int32(to_play), jnp.int32(winner)))

    def why_illegal(self, state: HexState, action: int) -> str:
        if action == self.grid.area:
            return "only White's first move may be the swap"
        return super().why_illegal(state, action)
