"""UCI's names, such as e2e4 and e7e8q, for the actions of pgx's two kinds of chess.

An action is a square and a way to move from it, both as the mover sees the board. A pawn that reaches the
last rank by an ordinary move becomes a queen. So a name depends on who moves and on where the pawns are.
"""

import dataclasses
import functools
import itertools
from collections.abc import Iterable
from typing import Self

import numpy as np

from envs.base import Env, State
from envs.errors import GameError
from envs.notation import Notation

_PAWN_PLANES = [0, 6]  # In an observation: the mover's, and the other's.
_JUMPS = ((-2, -1), (-2, 1), (-1, -2), (-1, 2), (2, -1), (2, 1), (1, -2), (1, 2))


@dataclasses.dataclass(frozen=True)
class Uci(Notation):
    """It reads action numbers too, and gives them for the actions that would leave the board.

    Attributes:
      pawns: their squares. One that was taken en passant stays until another piece arrives there.
    """

    size: int
    player: int
    pawns: frozenset[str]

    @classmethod
    def at(cls, env: Env, size: int, state: State) -> Self:
        """Without a state, at the start."""
        if state is None:
            player, places = 0, [(row, file) for row in (1, size - 2) for file in range(size)]
        else:
            player = int(env.current_player(state))
            has_pawn = np.asarray(env.observe(state))[..., _PAWN_PLANES].any(-1)
            places = [(row, file) for row, file in np.argwhere(has_pawn).tolist()]
        pawns = frozenset(_square(size, player, file, size - 1 - row) for row, file in places)
        return cls(env, size, player, pawns)

    def format(self, action: int) -> str:
        name = _names(self.size, self.player)[self.env.check_action(action)]
        queens = len(name) == 4 and name[:2] in self.pawns and name[3] in ("1", str(self.size))
        return f"{name}q" if queens else name

    def parse(self, move: str | int) -> int:
        if not isinstance(move, str) or move.strip().isdecimal():
            return super().parse(move)
        name = move.strip().lower()
        if (action := _actions(self.size, self.player).get(name.removesuffix("q"))) is None:
            raise GameError(f"{move[:40]!r} is not a move of {self.env} (moves are in UCI, such as 'b2b3')")
        if (right := self.format(action)) != name:
            raise GameError(f"{move[:40]!r} is not a move in this position: did you mean {right}?")
        return action

    def after(self, actions: Iterable[int]) -> Self:
        notation = self
        for action in actions:
            name, pawns = notation.format(action), notation.pawns
            start, end, promotion = name[:2], name[2:4], name[4:]
            arrived = {end} if start in pawns and not promotion else set()
            pawns = (pawns - {start, end}) | arrived
            notation = dataclasses.replace(notation, player=1 - notation.player, pawns=pawns)
        return notation


def _square(size: int, player: int, file: int, rank: int) -> str:
    """`rank` counts from the player's own side."""
    return f"{'abcdefgh'[file]}{size - rank if player else rank + 1}"


def _ways(size: int) -> list[tuple[int, int, str]]:
    """(files to the right, ranks ahead, the piece that a pawn becomes), in pgx's order."""
    promotions = [(right, 1, piece) for piece in "rbn" for right in (0, 1, -1)]
    distances = [distance for distance in range(1 - size, size) if distance]
    slides = [(right * n, ahead * n) for right, ahead in ((0, 1), (1, 0), (1, 1), (1, -1)) for n in distances]
    return promotions + [(right, ahead, "") for right, ahead in (*slides, *_JUMPS)]


@functools.cache
def _names(size: int, player: int) -> list[str]:
    """By action, and without a queen's q."""
    names: list[str] = []
    for file, rank, (right, ahead, piece) in itertools.product(range(size), range(size), _ways(size)):
        if 0 <= file + right < size and 0 <= rank + ahead < size and (not piece or rank == size - 2):
            start, end = _square(size, player, file, rank), _square(size, player, file + right, rank + ahead)
            names.append(start + end + piece)
        else:
            names.append(str(len(names)))
    return names


@functools.cache
def _actions(size: int, player: int) -> dict[str, int]:
    return {name: action for action, name in enumerate(_names(size, player))}
