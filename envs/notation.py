"""Moves' names, in a game where they may depend on the position."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from envs.base import Env


@dataclasses.dataclass(frozen=True)
class Notation:
    """How moves are named in one position. This class names them alike in all, by the game's own methods."""

    env: "Env"

    def format(self, action: int) -> str:
        return self.env.format_move(action)

    def parse(self, move: str | int) -> int:
        """The action, from its name or itself."""
        return self.env.parse_move(move) if isinstance(move, str) else self.env.check_action(move)

    def after(self, actions: Iterable[int]) -> Self:
        """That of the position to which these lead."""
        return self

    def format_line(self, actions: Iterable[int]) -> list[str]:
        """For moves that follow one another."""
        names, notation = [], self
        for action in actions:
            names.append(notation.format(action))
            notation = notation.after([action])
        return names

    def parse_line(self, moves: Iterable[str | int]) -> tuple[int, ...]:
        actions, notation = [], self
        for move in moves:
            actions.append(notation.parse(move))
            notation = notation.after(actions[-1:])
        return tuple(actions)
