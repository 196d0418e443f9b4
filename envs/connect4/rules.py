"""Connect Four."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.base import Env, Symmetry, choose
from envs.boards.squares import Squares, constant
from envs.compiler.kernels import stored
from envs.connect4 import features, picture
from envs.connect4.features import COLUMNS, ROWS
from envs.connect4.tools import TOOLS
from envs.drawing.overlays import Notes

# The board is the top left of an 8x8 one. Its eighth column stays empty, so that no line wraps round.
_FLOOR = constant(0x7F << 8 * (ROWS - 1))
_FIRST_COLUMN = np.uint32(0x01010101)
_SQUARES = np.repeat([8 * row + column for row in range(ROWS) for column in range(COLUMNS)], 2)


class Connect4State(NamedTuple):
    """`own` is the mover's."""

    own: Squares
    other: Squares
    player: Array
    over: Array
    reward: Array  # Black's


@dataclasses.dataclass(frozen=True)
class Connect4(Env):
    """Action a drops a disc into column a + 1 of 7. Four in a line win, and a full board is a draw.

    Observation planes, with row 0 at the top: own discs, opposing discs.
    """

    tools = TOOLS

    num_actions = COLUMNS
    max_steps = ROWS * COLUMNS

    @property
    def symmetries(self) -> tuple[Symmetry, ...]:
        return Symmetry(np.arange(COLUMNS), np.asarray), Symmetry(np.arange(COLUMNS)[::-1], np.fliplr)

    def init(self, key: Array) -> Connect4State:
        empty = Squares(jnp.uint32(0), jnp.uint32(0))
        return Connect4State(empty, empty, jnp.int32(0), jnp.bool(False), jnp.int32(0))

    def step(self, state: Connect4State, action: ArrayLike) -> Connect4State:
        index = jnp.asarray(action).astype(jnp.uint32)
        column = jnp.where(index < COLUMNS, _FIRST_COLUMN << index, 0)
        filled = state.own | state.other
        disc = (filled.shifted(-8) | _FLOOR) & ~filled & Squares(column, column)
        discs = state.own | disc
        is_full = (filled | disc).top & 0x7F == 0x7F
        reward = jnp.where(disc.any(), _has_four(discs).astype(jnp.int32), -1) * (1 - 2 * state.player)
        after = Connect4State(state.other, discs, 1 - state.player, is_full | (reward != 0), reward)
        return choose(state.over, state, after)

    def observe(self, state: Connect4State) -> Array:
        is_own = np.arange(len(_SQUARES)) % 2 == 0
        top, bottom = (jnp.where(is_own, *words) for words in zip(state.own, state.other, strict=True))
        bits = jnp.where(_SQUARES < 32, top, bottom) & (1 << _SQUARES % 32).astype(np.uint32)
        return stored(bits != 0).reshape(ROWS, COLUMNS, 2)

    def extra_planes(self, views: Array) -> Array:
        return features.planes(views)

    def legal_action_mask(self, state: Connect4State) -> Array:
        closed = jnp.where(state.over, 0x7F, state.own.top | state.other.top)
        return closed & (1 << np.arange(COLUMNS, dtype=np.uint32)) == 0

    def current_player(self, state: Connect4State) -> Array:
        return state.player

    def is_terminal(self, state: Connect4State) -> Array:
        return state.over

    def rewards(self, state: Connect4State) -> Array:
        return (state.reward * np.array([1, -1], np.int32)).astype(jnp.float32)

    def format_move(self, action: int) -> str:
        return str(self.check_action(action) + 1)

    def split_moves(self, text: str) -> list[str]:
        """Columns may be run together, as in 4453."""
        return [move for word in text.split() for move in (word if word.isdecimal() else [word])]

    def why_illegal(self, state: Connect4State, action: int) -> str:
        return "the column is full"

    @property
    def _drawn_actions(self) -> int:
        return COLUMNS

    def draw_text(self, state: Connect4State, notes: Notes) -> str:
        return picture.text(self._discs(state), notes)

    def draw_svg(self, state: Connect4State, notes: Notes, last: int | None, lines: Sequence[str]) -> str:
        return picture.draw(self._discs(state), notes, last, lines)

    def _discs(self, state: Connect4State) -> np.ndarray:
        """bool[ROWS, COLUMNS, 2]: Black's, then White's."""
        return np.roll(self.observe(state), int(state.player), -1)


def _has_four(discs: Squares) -> Array:
    fours = constant(0)
    for step in 1, 7, 8, 9:
        pairs = discs & discs.shifted(step)
        fours |= pairs & pairs.shifted(2 * step)
    return fours.any()
