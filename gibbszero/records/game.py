"""One game, as any record format holds it."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator, Sized
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.games import dealt
from envs import BoardEnv, Env, GameError, State, tools_of
from envs.base import PLAYERS

MOST_MOVES = 10_000
_AT_ONCE = 64  # Moves that one compiled call checks.
_ANYONE = -1
_PLAYED, _DROPPED, _AFTER_A_PASS = 1, 2, 4


class Setup(NamedTuple):
    """Stones that are on the board before the first move."""

    black: tuple[int, ...]
    white: tuple[int, ...]
    to_play: int


@dataclasses.dataclass(frozen=True)
class GameRecord:
    """A game that may be unfinished. `result` is text such as `B+R`, and `deal` is for a game of chance.

    `handicap` is the points of the game's komi that pay White for Black's handicap stones.
    """

    env: Env
    moves: tuple[int, ...] = ()
    black: str = ""
    white: str = ""
    result: str = ""
    comment: str = ""
    setup: Setup | None = None
    deal: int | None = None
    handicap: int = 0

    def start(self) -> State:
        if self.setup is None:
            return _dealt(self.env, self.deal)
        assert isinstance(self.env, BoardEnv)
        return self.env.setup(*self.setup)

    def states(self) -> list[State]:
        """The position before each move, and then the last."""
        states = [self.start()]
        for number, move in enumerate(self.moves, 1):
            states.append(self.env.play([move], start=states[-1], first_number=number))
        return jax.device_get(states)

    def move_names(self) -> list[str]:
        return self.env.notation_at().format_line(self.moves)

    def played(self, moves: Iterable[tuple[int | None, Any]]) -> "GameRecord":
        """This record with these moves in place of its own, each as (its player if known, a name or action).

        A pass that the game's records leave out is put in. Passes after the end are dropped, and so are two
        after which the game went on. Errors count the moves as they are given.
        """
        env, state, actions = self.env, self.start(), list[int]()
        given = _without_pauses(env, list(_parsed(env, moves)))
        for start in range(0, len(given), _AT_ONCE):
            part = given[start : start + _AT_ONCE]
            padded = np.array([*part, *[(0, 0, 0)] * (_AT_ONCE - len(part))], np.int32)
            state, outcome = _replay(env, state, padded[:, 1], padded[:, 2], len(part))
            for move, fate in zip(part, np.asarray(outcome).tolist(), strict=False):
                if fate & _AFTER_A_PASS:
                    actions.append(tools_of(env).pass_action(env))
                if fate & _PLAYED:
                    actions.append(move.action)
                elif not fate & _DROPPED:
                    _refuse(env, state, move)
        return dataclasses.replace(self, moves=tuple(actions))


class _Move(NamedTuple):
    number: int
    player: int
    action: int


def _parsed(env: Env, moves: Iterable[tuple[int | None, Any]]) -> Iterator[_Move]:
    notation = env.notation_at()
    for number, (player, move) in enumerate(moves, 1):
        try:
            action = notation.parse(move)
        except GameError as error:
            raise GameError(f"move {number}: {error}") from None
        yield _Move(number, _ANYONE if player is None else player, action)
        notation = notation.after([action])


def _without_pauses(env: Env, moves: list[_Move]) -> list[_Move]:
    """On a server, Go's players play on after two passes if they disagree about dead stones."""
    if not tools_of(env).resumes:
        return moves
    kept, passing = list[_Move](), tools_of(env).pass_action(env)
    for move in moves:
        while move.action != passing and [last.action for last in kept[-2:]] == [passing] * 2:
            del kept[-2:]
        kept.append(move)
    return kept


@functools.partial(jax.jit, static_argnums=0)
def _replay(env: Env, state: State, players: Array, actions: Array, count: int) -> tuple[State, Array]:
    """Plays `count` moves, or up to an illegal one. Gives the state there, and what became of each move."""
    known = tools_of(env)
    passing = known.pass_action(env)

    def fate(state: State, at: Array, fates: Array) -> Array:
        legal, over = env.legal_action_mask(state), env.is_terminal(state)
        in_turn = (players[at] == _ANYONE) | (players[at] == env.current_player(state))
        found = jnp.where(legal[actions[at]] & in_turn & ~over, _PLAYED, 0)
        if passing is not None:
            passes = actions[at] == passing
            found = jnp.where(passes & over, _DROPPED, found)
            if known.gtp_off_board is None:
                found = jnp.where(legal[passing] & ~passes & (fates[at] == 0), _AFTER_A_PASS, found)
        return jnp.where(at < count, found, 0)

    def step(carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        state, at, fates = carry
        now = fate(*carry)
        silent = now == _AFTER_A_PASS
        after = env.step(state, jnp.where(silent, passing or 0, actions[at]))
        return after, at + ~silent, fates.at[at].add(now)

    start = state, jnp.int32(0), jnp.zeros_like(actions)
    state, _, fates = jax.lax.while_loop(lambda carry: fate(*carry) > 0, step, start)
    return state, fates


def _refuse(env: Env, state: State, move: _Move) -> None:
    if move.player not in (_ANYONE, mover := int(env.current_player(state))) and not env.is_terminal(state):
        name = env.notation_at(state).format(move.action)
        raise GameError(f"move {move.number}, {name}, is illegal: it is {PLAYERS[mover]}'s turn")
    env.play([move.action], start=state, first_number=move.number)


_dealt = functools.lru_cache(maxsize=8)(dealt)


def check_length(moves: Sized) -> None:
    if len(moves) >= MOST_MOVES:
        raise GameError(f"it has {len(moves):,} moves, and the limit is {MOST_MOVES - 1:,}")


def result_text(env: Env, reward: float, margin: float | None, how: str = "") -> str:
    """As SGF has it, from Black's reward. `how` is R, T or F for a game that was not played out."""
    if reward == 0:
        return "0"
    has_margin = margin is not None and type(env).score is not Env.score
    return f"{'BW'[reward < 0]}+{how or (f'{abs(margin or 0):g}' if has_margin else '')}"
