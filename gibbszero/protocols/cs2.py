"""The engine's side of the CS2 Othello tournament's protocol."""

import re
from collections.abc import Callable, Iterable

from envs import GameError
from envs.othello.rules import PASS
from gibbszero.errors import UsageError
from gibbszero.players.player import Follower, Forfeit, Resignation

LONGEST_LINE = 1000
_TURN = re.compile(r"\s+".join([r"([+-]?[0-9]{1,15})"] * 3))


def serve(player: Follower, colour: int, lines: Iterable[str], say: Callable[[str], object]) -> None:
    """Answers each `x y ms_left` with `x y`, until the lines end. Raises UsageError at a bad one."""
    player.new_game()
    player.warm_up()
    say("Init done")
    for number, line in enumerate(lines, 1):
        if not (text := line.strip("\ufeff \t\r\n")) and len(line) <= LONGEST_LINE:
            continue
        try:
            if len(line) > LONGEST_LINE:
                raise GameError(f"it is longer than {LONGEST_LINE:,} characters")
            action = _answer(player, colour, *_parse(text))
        except GameError as error:
            raise UsageError(f"line {number} from the referee, {text[:40]!r}: {error}") from None
        except (Forfeit, Resignation) as stop:
            raise UsageError(f"the player gave the game up: {str(stop) or 'it resigned'}") from None
        say("-1 -1" if action == PASS else f"{action % 8} {action // 8}")


def _parse(text: str) -> tuple[int, int | None]:
    if not (found := _TURN.fullmatch(text)):
        raise GameError("expected three whole numbers, `x y ms_left`")
    x, y, ms_left = map(int, found.groups())
    if (x, y) != (-1, -1) and not (0 <= x < 8 and 0 <= y < 8):
        raise GameError("x and y must be from 0 to 7, or both -1 for a pass")
    if ms_left < -1:
        raise GameError("ms_left must be at least 0, or -1 for an untimed game")
    return PASS if x < 0 else 8 * y + x, None if ms_left < 0 else ms_left


def _answer(player: Follower, colour: int, heard: int, ms_left: int | None) -> int:
    env = player.env
    if colour == 0 and not player.moves:
        if heard != PASS:
            raise GameError("Black moves first, so the first line must start with -1 -1")
    elif heard != PASS or not env.is_terminal(player.state):  # A referee may end a game with passes.
        player.play(heard)
    return PASS if env.is_terminal(player.state) else player.genmove(ms_left)
