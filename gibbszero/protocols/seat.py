"""The player behind an engine, through changes of board and rules."""

import contextlib
import importlib.metadata
from collections.abc import Callable
from typing import Any, Self

from envs import BoardEnv, Env, State
from envs.registry import with_options
from gibbszero.errors import MISTAKES
from gibbszero.players.player import Follower, Forfeit

REFUSALS = (*MISTAKES, Forfeit)
"""What an engine answers with its protocol's error, and then carries on."""


class Seat:
    """Loads a player for whichever variant of the game is asked for."""

    def __init__(self, player: Follower, load: Callable[[Env], Follower]) -> None:
        self.player, self._load = player, load
        self._spares: dict[Env, Follower] = {}
        self._warm: set[Env] = set()

    @property
    def env(self) -> BoardEnv:
        assert isinstance(self.player.env, BoardEnv)
        return self.player.env

    def change(self, **options: Any) -> None:
        """Raises one of MISTAKES, and changes nothing, if the player cannot play that."""
        wanted = with_options(self.env, **options)
        if wanted != self.env:
            player = self._spares.pop(wanted) if wanted in self._spares else self._load(wanted)
            earlier, self.player = self.player, player
            earlier.close()

    def warm_up(self, rehearse: Callable[[BoardEnv], object], **options: Any) -> None:
        """Compiles, once, what the player and `rehearse` need in the variant with these options.

        The player is taken back to a game's start. A variant that it cannot play is refused only by `change`.
        """
        wanted = with_options(self.env, **options)
        if wanted in self._warm:
            return
        self._warm.add(wanted)
        with contextlib.suppress(*REFUSALS):
            if wanted != self.env:
                self._spares[wanted] = self._load(wanted)
            player = self._spares.get(wanted, self.player)
            if player.moves:
                player.new_game()
            player.warm_up()
            assert isinstance(wanted, BoardEnv)
            rehearse(wanted)

    def show(self, state: State) -> Follower:
        """The player, at this position."""
        if self.player.state is not state:
            self.player.new_game(state)
        return self.player

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for player in (self.player, *self._spares.values()):
            player.close()


def version() -> str:
    try:
        return importlib.metadata.version("gibbszero")
    except importlib.metadata.PackageNotFoundError:
        return ""
