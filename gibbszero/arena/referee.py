"""One game between two Players, on the host."""

from collections.abc import Sequence

from envs import GameError
from gibbszero.arena.result import Record
from gibbszero.players.player import Forfeit, Player, Resignation


def referee(black: Player, white: Player, opening: Sequence[int] = ()) -> Record:
    """A player that resigns, fails or moves illegally loses the game."""
    env, players = black.env, (black, white)
    state, seat = env.play([]), 0
    moves: list[int] = []
    try:
        for seat in (0, 1):
            players[seat].new_game()
        while not env.is_terminal(state):
            mover = seat = int(env.current_player(state))
            given = len(moves) < len(opening)
            move = opening[len(moves)] if given else players[seat].genmove(None)
            try:
                state = env.play([move], start=state)
            except GameError as error:
                raise Forfeit(str(error).replace("move 1,", f"move {len(moves) + 1},", 1)) from None
            moves.append(env.parse_move(move) if isinstance(move, str) else int(move))
            for seat in (0, 1) if given else (1 - mover,):
                if not env.is_terminal(state):
                    players[seat].play(moves[-1])
    except (Forfeit, Resignation) as stop:
        ending = f"forfeit: {stop}" if isinstance(stop, Forfeit) else "resignation"
        return Record(tuple(moves), min(len(opening), len(moves)), 2.0 * seat - 1, ending=ending)
    return Record(tuple(moves), len(opening), float(env.rewards(state)[0]), float(env.score(state)[0]))
