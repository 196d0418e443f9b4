"""One game between two Players, on the host."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from agents.games import dealt
from envs import Env, GameError, State
from gibbszero.evaluation.arena.result import Record
from gibbszero.players.player import FlagFall, Forfeit, Player, Resignation


def referee(
    black: Player,
    white: Player,
    opening: Sequence[int] = (),
    clock: float | None = None,
    now: Callable[[], float] = time.monotonic,
    deal: int | None = None,
) -> Record:
    """A player that resigns, fails, moves illegally or uses more than `clock` seconds loses the game.

    After the opening, a player's clock runs both while it chooses a move and while it hears one.
    """
    env, players, used = black.env, (black, white), [0.0, 0.0]
    state, seat = dealt(env, deal), 0
    moves: list[int] = []

    @contextlib.contextmanager
    def running(seat: int) -> Iterator[int | None]:
        started = now()
        try:
            yield None if clock is None else int(1000 * (clock - used[seat]))
        finally:
            used[seat] += now() - started
        if clock is not None and used[seat] > clock:
            raise FlagFall

    def record(result: float, margin: float | None = None, ending: str = "") -> Record:
        seconds = None if clock is None else (used[0], used[1])
        return Record(tuple(moves), min(len(opening), len(moves)), result, margin, ending, seconds=seconds)

    try:
        for seat in (0, 1):
            players[seat].new_game(*([] if deal is None else [state]))
        while not env.is_terminal(state):
            mover = seat = int(env.current_player(state))
            if given := len(moves) < len(opening):
                move = opening[len(moves)]
            else:
                with running(seat) as ms_left:
                    move = players[seat].genmove(ms_left)
            notation, state = env.notation_at(state), _checked(env, state, move, len(moves) + 1)
            moves.append(notation.parse(move))
            for seat in (0, 1) if given else (1 - mover,):
                if not env.is_terminal(state):
                    with contextlib.nullcontext() if given else running(seat):
                        players[seat].play(moves[-1])
    except FlagFall:
        return record(2.0 * seat - 1, ending="time")
    except (Forfeit, Resignation) as stop:
        return record(
            2.0 * seat - 1, ending=f"forfeit: {stop}" if isinstance(stop, Forfeit) else "resignation"
        )
    return record(float(env.rewards(state)[0]), float(env.score(state)[0]))


def _checked(env: Env, state: State, move: int, number: int) -> State:
    try:
        return env.play([move], start=state, first_number=number)
    except GameError as error:
        raise Forfeit(str(error)) from None
