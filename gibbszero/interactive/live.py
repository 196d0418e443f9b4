"""A game in progress, in which people and players take turns. The terminal and the notebook share it."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from agents.search import Analysis
from envs import Env, GameError, Notation, State, spec_of
from envs.base import PLAYERS
from envs.drawing.svg import Drawing
from envs.limits import Rule, check_value
from gibbszero.choices import COLOURS
from gibbszero.errors import UsageError
from gibbszero.files import as_path
from gibbszero.interactive.scales import scale_of
from gibbszero.players.loading import load_sides
from gibbszero.players.player import AgentPlayer, Follower, Forfeit, Resignation, seeded_key
from gibbszero.records.files import write_record
from gibbszero.records.game import GameRecord, result_text


class Hint(NamedTuple):
    action: int
    analysis: Analysis | None  # if the adviser is an Agent
    opinion: str = ""  # a sentence on how the person stands, likewise


class LiveGame:
    """`seats` holds Black's player and White's, with None for a person."""

    def __init__(self, record: GameRecord, seats: Sequence[Follower | None]) -> None:
        self.env, self.seats = record.env, seats
        self._first, self.moves, self.states = record, list(record.moves), record.states()
        self._heard: dict[int, int] = {}  # How many of the moves each seat's player knows.
        self._given_up: int | None = None
        self._saved: set[str] = set()
        for player in filter(None, seats):  # So that one who cannot start here says so at once.
            self._restart(player)

    @property
    def state(self) -> State:
        return self.states[-1]

    @property
    def mover(self) -> int:
        return int(self.env.current_player(self.state))

    @property
    def over(self) -> bool:
        return self._given_up is not None or bool(self.env.is_terminal(self.state))

    def status(self) -> str:
        return self.env.status(self.state) if self._given_up is None else f"{PLAYERS[self._given_up]} resigns"

    def drawing(self, **overlay: Any) -> Drawing:
        """With no more than the person may see, if there is one."""
        viewer = self.seats.index(None) if None in self.seats else self.mover
        return self.env.render_for(viewer, self.state, last=self.moves[-1] if self.moves else None, **overlay)

    @property
    def notation(self) -> Notation:
        return self.env.notation_at(self.state)

    def legal_moves(self) -> list[int]:
        return [] if self.over else np.flatnonzero(self.env.legal_action_mask(self.state)).tolist()

    def play(self, move: int | str) -> str:
        """Makes a move, and says it in words. Raises GameError, and changes nothing, if it cannot be made."""
        action = self.notation.parse(move)
        if self._given_up is not None:
            raise GameError("the game is over")
        after = self.env.play([action], start=self.state, first_number=len(self.moves) + 1)
        public = None in self.seats and self.seats[self.mover] is not None
        words = f"{PLAYERS[self.mover]}: {self.env.describe_move(self.state, action, public)}"
        self.moves.append(action)
        self.states.append(after)
        return words

    def resign(self) -> None:
        if self.over:
            raise GameError("the game is over")
        self._given_up = self.mover

    def replies(self) -> Iterator[str]:
        """Lets the players move until it is a person's turn, or the end."""
        while not self.over and self.seats[seat := self.mover]:
            try:
                action = self._ask(seat)
            except (Forfeit, Resignation) as stop:
                self.resign()
                yield f"{PLAYERS[seat]} gives up{f': {stop}' if str(stop) else ''}"
            else:
                yield self.play(action)

    def hint(self) -> Hint:
        """What the opponent would play in the person's place, knowing only what the person knows."""
        if self.over:
            raise GameError("the game is over")
        seat = 1 - self.mover
        if isinstance(player := self.seats[seat], AgentPlayer):
            analysis = player.agent.analyze(self.state, moves=len(self.moves))
            scale = scale_of(player.agent)
            worth = format(scale.of(float(analysis.value)), scale.form)
            return Hint(int(analysis.action), analysis, f"It puts your {scale.title} at {worth}.")
        try:
            return Hint(self._ask(seat), None)
        except (Forfeit, Resignation):
            raise GameError("the opponent has no move to suggest") from None
        finally:
            self._heard.pop(seat, None)

    def undo(self) -> None:
        """Takes back a resignation; or the person's last real choice, and all that followed it."""
        if self._given_up is not None and self.seats[self._given_up] is None:
            self._given_up = None
            return
        for number, state in reversed(list(enumerate(self.states[:-1]))):
            if (
                self.seats[int(self.env.current_player(state))] is None
                and self.env.legal_action_mask(state).sum() > 1
            ):
                del self.moves[number:], self.states[number + 1 :]
                self._heard, self._given_up = {}, None
                return
        raise GameError("there is no move of yours to take back")

    def record(self) -> GameRecord:
        result = ""
        if self._given_up is not None:
            result = result_text(self.env, 2 * self._given_up - 1, None, "R")
        elif self.over:
            result = result_text(
                self.env, float(self.env.rewards(self.state)[0]), float(self.env.score(self.state)[0])
            )
        return dataclasses.replace(self._first, moves=tuple(self.moves), result=result)

    def save(self, path: str) -> None:
        """Overwrites only a file that this game wrote."""
        whole = os.path.realpath(as_path(path))
        write_record(self.record(), path, overwrite=whole in self._saved)
        self._saved.add(whole)

    def _restart(self, player: Follower) -> None:
        if self._first.setup or self.env.has_chance:
            player.new_game(self.states[0])
        else:
            player.new_game()

    def _ask(self, seat: int) -> int:
        player, known = self.seats[seat], self._heard.pop(seat, None)
        assert player
        if known is None or self.seats[0] is self.seats[1]:
            self._restart(player)
            known = 0
        for move in self.moves[known:]:
            player.play(move)
        action = player.genmove()
        self._heard[seat] = len(self.moves) + 1
        return action


@contextlib.contextmanager
def live_game(
    black: Any, white: Any, env: Env | str | None = None, seed: int = 0, record: GameRecord | None = None
) -> Iterator[LiveGame]:
    """Each side is an Agent, a Player, a name, or None for a person. `record` is a game to go on with."""
    given = [side for side in (black, white) if side is not None]
    with load_sides(given, record.env if record else env) as loaded:
        players = [
            side if hasattr(side, "genmove") else AgentPlayer(side, seeded_key(seed, n))
            for n, side in enumerate(loaded)
        ]
        game = players[0].env
        if record and record.env != game:
            raise UsageError(f"the record is of {spec_of(record.env)}, and the agent plays {spec_of(game)}")
        names = [
            "you" if side is None else os.fspath(side) if isinstance(side, str | os.PathLike) else "agent"
            for side in (black, white)
        ]
        record = record or GameRecord(game, deal=seed if game.has_chance else None)
        seats = [None if side is None else players.pop(0) for side in (black, white)]
        yield LiveGame(dataclasses.replace(record, black=names[0], white=names[1]), seats)


def person_and(agent: Any, colour: str) -> tuple[Any, Any]:
    """Black's side and White's, with the person in this colour."""
    colour = check_value("the colour", colour, Rule(str, choices=COLOURS), UsageError)
    return (None, agent) if colour == "black" else (agent, None)
