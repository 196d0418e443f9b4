"""What games with stones on a square grid have in common: notation, set-up, symmetry and drawing."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.base import Env, GameError, State, Symmetry
from envs.boards import picture as board_picture
from envs.boards.bitboard import Grid
from envs.drawing.overlays import Notes
from envs.limits import Limit
from envs.options import settle, whole


@dataclasses.dataclass(frozen=True)
class BoardEnv(Env):
    """Action = row * size + column, with row 0 at the top. Action size * size, if any, is off the board."""

    size: int

    sizes: ClassVar[range]
    limits: ClassVar[Mapping[str, Limit]] = {}  # on its options; for the size, `sizes` overrides them
    directions: ClassVar[tuple[tuple[int, int], ...]]
    columns: ClassVar[str]
    rows_from_top: ClassVar[bool]
    off_board_move: ClassVar[str]
    slanted: ClassVar[bool] = False
    on_lines: ClassVar[bool] = False
    board_colour: ClassVar[str] = "#e3c27e"

    def __post_init__(self) -> None:
        settle(self, {**self.limits, "size": whole(self.sizes)})

    @property
    def grid(self) -> Grid:
        return Grid(self.size, self.directions)

    @abc.abstractmethod
    def stones(self, state: State) -> Array:
        """bool[2, size, size]: Black's stones, then White's."""

    @abc.abstractmethod
    def _position(self, black: Array, white: Array, to_play: int) -> State:
        """The state with these bitboards and no past."""

    def setup(
        self, black: Iterable[int | str] = (), white: Iterable[int | str] = (), to_play: int = 0
    ) -> State:
        """A position with these stones, in any numbers, given as actions or by name."""
        if to_play not in (0, 1):
            raise GameError(f"to_play must be 0 (Black) or 1 (White), not {to_play!r}")
        sides = [{self._point(stone) for stone in side} for side in (black, white)]
        if both := sides[0] & sides[1]:
            raise GameError(f"{self.format_move(min(both))} is given to both Black and White")
        boards = [jnp.asarray(self.grid.constant(np.array(list(side), int))) for side in sides]
        return self._position(boards[0], boards[1], int(to_play))

    def _point(self, stone: int | str) -> int:
        point = self.parse_move(stone) if isinstance(stone, str) else self.check_action(stone)
        if point >= self.grid.area:
            raise GameError(f"{self.off_board_move} is not a point of the board")
        return point

    def _symmetry(self, move_board: Callable[[np.ndarray], np.ndarray]) -> Symmetry:
        """The symmetry that moves the first two axes of an array in this way."""
        images = np.argsort(move_board(self.grid.points()).ravel())
        return Symmetry(np.append(images, np.arange(self.grid.area, self.num_actions)), move_board)

    def _rotations(self, quarter_turns: Iterable[int], mirrored: bool = False) -> tuple[Symmetry, ...]:
        return tuple(self._symmetry(functools.partial(_turn, turns, mirrored)) for turns in quarter_turns)

    def row_name(self, row: int) -> str:
        return str(row + 1 if self.rows_from_top else self.size - row)

    def format_move(self, action: int) -> str:
        row, column = divmod(self.check_action(action), self.size)
        return self.off_board_move if row == self.size else self.columns[column] + self.row_name(row)

    def why_illegal(self, state: State, action: int) -> str:
        if action < self.grid.area and self.stones(state).any(0).ravel()[action]:
            return "the point is occupied"
        return super().why_illegal(state, action)

    def barred(self, state: State) -> list[int]:
        """The empty points that drawings cross out."""
        return []

    @property
    def _drawn_actions(self) -> int:
        return self.grid.area

    def draw_svg(self, state: State, notes: Notes, last: int | None, lines: Sequence[str]) -> str:
        stones = np.asarray(_stones(self, state)).reshape(2, -1)
        return board_picture.draw(self, stones, self.barred(state), notes, last, list(lines))

    def draw_text(self, state: State, notes: Notes) -> str:
        """X is Black, O is White, and # is barred."""
        black, white = np.asarray(_stones(self, state)).reshape(2, -1)
        marks = dict.fromkeys(self.barred(state), "#") | {point: note.label for point, note in notes.items()}
        cells = [marks.get(p, "X" if black[p] else "O" if white[p] else ".") for p in range(len(black))]
        width = max(map(len, cells)) + 1
        width += width % 2 * self.slanted
        lines = ["  " + "".join(name.rjust(width) for name in self.columns[: self.size])]
        for row in range(self.size):
            indent = " " * (row * width // 2) if self.slanted else ""
            text = "".join(cell.rjust(width) for cell in cells[row * self.size : (row + 1) * self.size])
            lines.append(f"{indent}{self.row_name(row):>2}{text}")
        return "\n".join(lines)

    def arranged(self, stones: Array | np.ndarray, to_play: int) -> State:
        """`setup` from what `stones` gives, perhaps in another game of this size."""
        black, white = (np.flatnonzero(side).tolist() for side in np.asarray(stones))
        return self.setup(black, white, to_play)


@functools.partial(jax.jit, static_argnums=0)
def _stones(env: BoardEnv, state: State) -> Array:
    return env.stones(state)


def _turn(quarter_turns: int, mirrored: bool, board: np.ndarray) -> np.ndarray:
    return np.rot90(board[:, ::-1] if mirrored else board, quarter_turns)
