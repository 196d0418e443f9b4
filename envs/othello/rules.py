"""Othello."""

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
from envs.boards.squares import Squares, constant
from envs.options import LIMITS, SIZES
from envs.othello import bits, features
from envs.othello.tools import TOOLS

PASS = 64
_BLACK_START, _WHITE_START = 1 << 28 | 1 << 35, 1 << 27 | 1 << 36  # e4 and d5; d4 and e5


class OthelloState(NamedTuple):
    """`own` is the mover's, and `legal` their moves on the board."""

    own: Squares
    other: Squares
    legal: Squares
    player: Array
    over: Array
    margin: Array  # Black's, once the game is over


@dataclasses.dataclass(frozen=True)
class Othello(BoardEnv):
    """A player with no move must pass, and the game ends as soon as neither has one.

    Observation planes: own discs, opposing discs, legal moves (none when a pass is due), empty squares.
    """

    size: int = 8

    tools = TOOLS

    sizes = SIZES["othello"]
    limits = LIMITS["othello"]
    directions = ()
    columns = "abcdefgh"
    rows_from_top = True
    off_board_move = "pass"
    board_colour = "#3f9b62"
    num_actions = PASS + 1
    max_steps = 120  # A pass is always followed by a disc.

    @property
    def symmetries(self) -> tuple[Symmetry, ...]:
        """The rules have all eight. Four of them move the starting position."""
        return self._rotations(range(4)) + self._rotations(range(4), mirrored=True)

    def init(self, key: Array) -> OthelloState:
        return _settled(constant(_BLACK_START), constant(_WHITE_START), jnp.int32(0))

    def step(self, state: OthelloState, action: ArrayLike) -> OthelloState:
        action = jnp.asarray(action, jnp.int32)
        move = bits.square(action) & state.legal
        allowed = move.any() | (action == PASS) & ~state.legal.any()
        after = _settled(*bits.play(state.own, state.other, move), 1 - state.player)
        lost = after._replace(
            legal=constant(0), over=jnp.bool(True), margin=jnp.where(state.player == 0, -64, 64)
        )
        return choose(state.over, state, choose(allowed, after, lost))

    def observe(self, state: OthelloState) -> Array:
        return self.grid.planes(
            *map(jnp.stack, (state.own, state.other, state.legal, ~(state.own | state.other)))
        )

    def extra_planes(self, views: Array) -> Array:
        return features.planes(views)

    def legal_action_mask(self, state: OthelloState) -> Array:
        must_pass = (~state.legal.any() & ~state.over).astype(jnp.uint32)
        actions = np.arange(self.num_actions, dtype=np.uint32)
        words = jnp.where(
            actions < 32, state.legal.top, jnp.where(actions < PASS, state.legal.bottom, must_pass)
        )
        return (words >> actions % 32 & 1).astype(bool)

    def current_player(self, state: OthelloState) -> Array:
        return state.player

    def is_terminal(self, state: OthelloState) -> Array:
        return state.over

    def rewards(self, state: OthelloState) -> Array:
        return jnp.sign(self.score(state))

    def score(self, state: OthelloState) -> Array:
        """The final lead in discs. As in tournaments, empty squares go to the winner."""
        return (state.margin * np.array([1, -1], np.int32)).astype(jnp.float32)

    def ownership(self, state: OthelloState) -> Array:
        black, white = self.stones(state).reshape(2, -1).astype(jnp.int8)
        return black - white

    def stones(self, state: OthelloState) -> Array:
        boards = choose(state.player == 0, (state.own, state.other), (state.other, state.own))
        return jnp.moveaxis(self.grid.planes(*map(jnp.stack, boards)), -1, 0)

    @functools.partial(jax.jit, static_argnums=0)
    def _position(self, black: Array, white: Array, to_play: int) -> OthelloState:
        own, other = choose(to_play == 0, (black, white), (white, black))
        return _settled(Squares(*own), Squares(*other), jnp.int32(to_play))

    def why_illegal(self, state: OthelloState, action: int) -> str:
        if action == PASS:
            return "a player may pass only when they have no move"
        return super().why_illegal(state, action) if self.ownership(state)[action] else "it turns no disc"


def _settled(own: Squares, other: Squares, player: Array) -> OthelloState:
    own, other = jax.lax.optimization_barrier((own, other))
    legal, replies = jax.lax.optimization_barrier(
        (bits.legal_moves(own, other), bits.legal_moves(other, own))
    )
    over = ~(legal | replies).any()
    margin = jnp.where(over, bits.margin(own, other) * (1 - 2 * player), 0)
    return OthelloState(own, other, legal, player, over, margin)
