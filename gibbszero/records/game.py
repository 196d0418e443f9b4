"""One game, as any record format holds it."""

import dataclasses
from collections.abc import Iterable, Sized
from typing import Any, NamedTuple

import jax

from agents.games import dealt
from envs import BoardEnv, Env, GameError, State, tools_of
from envs.base import PLAYERS

MOST_MOVES = 10_000


class Setup(NamedTuple):
    """Stones that are on the board before the first move."""

    black: tuple[int, ...]
    white: tuple[int, ...]
    to_play: int


@dataclasses.dataclass(frozen=True)
class GameRecord:
    """A game that may be unfinished. `result` is text such as `B+R`, and `deal` is for a game of chance."""

    env: Env
    moves: tuple[int, ...] = ()
    black: str = ""
    white: str = ""
    result: str = ""
    comment: str = ""
    setup: Setup | None = None
    deal: int | None = None

    def start(self) -> State:
        if self.setup is None:
            return dealt(self.env, self.deal)
        assert isinstance(self.env, BoardEnv)
        return self.env.setup(*self.setup)

    def states(self) -> list[State]:
        """The position before each move, and then the last."""
        states = [self.start()]
        for number, move in enumerate(self.moves, 1):
            states.append(self.env.play([move], start=states[-1], first_number=number))
        return jax.device_get(states)

    def move_names(self) -> list[str]:
        return [self.env.format_move(move) for move in self.moves]

    def played(self, moves: Iterable[tuple[int | None, Any]]) -> "GameRecord":
        """This record with these moves in place of its own, each as (its player if known, a name or action).

        A pass that the game's records leave out is put in, and passes after the end are dropped. Errors
        count the moves as they are given.
        """
        env, state, actions = self.env, self.start(), []
        passing = tools_of(env).pass_action(env)
        for number, (player, move) in enumerate(moves, 1):
            try:
                action = env.parse_move(move) if isinstance(move, str) else env.check_action(move)
            except GameError as error:
                raise GameError(f"move {number}: {error}") from None
            if action == passing and env.is_terminal(state):
                continue
            if action != passing and must_pass(env, state):
                state = env.play([passing], start=state)
                actions.append(passing)
            if player not in (None, mover := int(env.current_player(state))) and not env.is_terminal(state):
                raise GameError(
                    f"move {number}, {env.format_move(action)}, is illegal: it is {PLAYERS[mover]}'s turn"
                )
            state = env.play([action], start=state, first_number=number)
            actions.append(action)
        return dataclasses.replace(self, moves=tuple(actions))


def check_length(moves: Sized) -> None:
    if len(moves) >= MOST_MOVES:
        raise GameError(f"it has {len(moves):,} moves, and the limit is {MOST_MOVES - 1:,}")


def must_pass(env: Env, state: State) -> bool:
    """Whether a pass is due that records and protocols do not mention."""
    known = tools_of(env)
    return known.gtp_off_board is None and bool(env.legal_action_mask(state)[known.pass_action(env)])


def result_text(env: Env, reward: float, margin: float | None, how: str = "") -> str:
    """As SGF has it, from Black's reward. `how` is R, T or F for a game that was not played out."""
    if reward == 0:
        return "0"
    has_margin = margin is not None and type(env).score is not Env.score
    return f"{'BW'[reward < 0]}+{how or (f'{abs(margin or 0):g}' if has_margin else '')}"
