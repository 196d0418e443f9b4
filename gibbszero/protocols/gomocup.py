"""The Gomocup protocol, for Renju and Gomoku."""

import re
from collections.abc import Iterable, Iterator

from envs import BoardEnv, GameError, State
from envs.options import RENJU_RULES
from envs.renju.tools import NUMBERED_RULES
from gibbszero.players.player import Resignation
from gibbszero.protocols.clock import Clock
from gibbszero.protocols.lines import LONGEST_LINE, Say
from gibbszero.protocols.seat import REFUSALS, Seat, version

_WHOLE = r"\s*(-?[0-9]{1,12})\s*"


def serve(seat: Seat, lines: Iterable[str], say: Say) -> None:
    """Answers each command, until END or the end of the lines."""
    texts = (
        line.strip().upper() if len(line) <= LONGEST_LINE else "TOO-LONG" for line in lines if line.strip()
    )
    engine = _Engine(seat, texts)
    for text in texts:
        name, *rest = text.split(None, 1)
        if name == "END":
            return
        try:
            answer = engine.obey(name, "".join(rest))
        except (*REFUSALS, Resignation) as error:
            answer = f"ERROR {' '.join(str(error).split()) or 'the player gave up'}"
        if engine.ended:
            return
        if answer is not None:
            say(answer)


def _numbers(text: str, form: str) -> list[int]:
    if not (found := re.fullmatch(",".join([_WHOLE] * len(form.split(","))), text)):
        raise GameError(f"expected {form}, not {text[:40]!r}")
    return [int(number) for number in found.groups()]


def _rehearse(env: BoardEnv) -> None:
    """Does to a position all that a turn does."""
    state = env.play([1], start=env.setup([0], to_play=1))
    bool(env.legal_action_mask(state)[0] | env.is_terminal(state))


class _Engine:
    """The protocol names no colours: of two players with equally many stones, the one to move is Black."""

    def __init__(self, seat: Seat, texts: Iterator[str]) -> None:
        self._seat, self._texts = seat, texts
        self._own: list[int] = []
        self._other: list[int] = []
        self._clock = Clock()
        self._match_seconds: float | None = None
        self._turn_ms: int | None = None
        self._bad_rule = self._bad_size = ""
        self.ended = False

    def obey(self, name: str, rest: str) -> str | None:
        if name in ("START", "RECTSTART"):
            return self._start(set(_numbers(rest, "size" if name == "START" else "width,height")))
        if name == "RESTART":
            self._own, self._other, self._clock = [], [], Clock(self._match_seconds)
            return "OK"
        if name == "ABOUT":
            return f'name="GibbsZero", version="{version()}"'
        if name == "INFO":
            self._info(*[*rest.split(), "", ""][:2])
            return None
        if name == "BEGIN":
            if self._own or self._other:
                raise GameError("BEGIN needs an empty board")
            return self._move([], [])
        if name == "TURN":
            return self._move(self._own, [*self._other, self._legal(rest, self._other, self._own)])
        if name == "PLAY":
            self._own.append(self._legal(rest, self._own, self._other))
            return self._name(self._own[-1])
        if name == "BOARD":
            return self._board()
        if name == "TAKEBACK":
            point = self._point(*_numbers(rest, "x,y"))
            if point not in self._own + self._other:
                raise GameError(f"there is no stone at {self._name(point)}")
            (self._own if point in self._own else self._other).remove(point)
            return "OK"
        return f"UNKNOWN {name[:40]!r} is not a command"

    def _start(self, sides: set[int]) -> str:
        try:
            if len(sides) > 1:
                raise GameError("the board must be square")
            self._seat.change(size=sides.pop())
        except REFUSALS as error:
            self._bad_size = f"START was refused: {error}"
            raise
        self._own, self._other, self._bad_size, self._clock = [], [], "", Clock(self._match_seconds)
        self._seat.player.new_game()
        for rule in RENJU_RULES:  # INFO names the rule later, and the clock does not wait for it.
            self._seat.warm_up(_rehearse, rule=rule)
        return "OK"

    def _info(self, key: str, value: str) -> None:
        """INFO has no answer, so a rule that cannot be played is reported when a move is next asked for."""
        number = int(value) if re.fullmatch(_WHOLE, value) else None
        if key == "TIME_LEFT" and number is not None:
            self._clock.left = number / 1000
        elif key == "TIMEOUT_MATCH" and number is not None:
            self._clock.left = self._match_seconds = number / 1000 or None
        elif key == "TIMEOUT_TURN" and number is not None:
            self._turn_ms = max(number, 0)
        elif key == "RULE":
            try:
                if number is None or number not in NUMBERED_RULES:
                    raise GameError(f"rule {value[:20]} is not supported: choose 0, 1 or 4")
                self._seat.change(rule=NUMBERED_RULES[number])
                self._bad_rule = ""
            except REFUSALS as error:
                self._bad_rule = str(error)

    def _board(self) -> str | None:
        """Reads on to DONE before it judges any line, so that the dialogue stays in step."""
        rows: list[str] = []
        for text in self._texts:
            if text in ("DONE", "END"):
                break
            if len(rows) <= self._seat.env.grid.area:
                rows.append(text)
        else:
            text = "END"
        if text == "END":
            self.ended = True
            return None
        stones: dict[int, int] = {}
        for x, y, owner in (_numbers(row, "x,y,owner") for row in rows):
            if owner not in (1, 2) or self._point(x, y) in stones:
                raise GameError(f"{x},{y} must be given once, with the owner 1 or 2")
            stones[self._point(x, y)] = owner
        return self._move(*([point for point in stones if stones[point] == owner] for owner in (1, 2)))

    def _point(self, x: int, y: int) -> int:
        size = self._seat.env.size
        if not (0 <= x < size and 0 <= y < size):
            raise GameError(f"{x},{y} is off the board: x and y run from 0 to {size - 1}")
        return y * size + x

    def _name(self, point: int) -> str:
        return "{1},{0}".format(*divmod(point, self._seat.env.size))

    def _position(self, mover: list[int], other: list[int]) -> State:
        if problem := self._bad_size or self._bad_rule:
            raise GameError(problem)
        white = len(mover) < len(other)
        return self._seat.env.setup(*((other, mover) if white else (mover, other)), to_play=int(white))

    def _legal(self, text: str, mover: list[int], other: list[int]) -> int:
        env, point, state = self._seat.env, self._point(*_numbers(text, "x,y")), self._position(mover, other)
        if not env.legal_action_mask(state)[point]:
            reason = "the game is over" if env.is_terminal(state) else env.why_illegal(state, point)
            raise GameError(f"{self._name(point)} is illegal: {reason}")
        return point

    def _move(self, own: list[int], other: list[int]) -> str:
        with self._clock.running() as ms_left:
            limits = [limit for limit in (ms_left, self._turn_ms) if limit is not None]
            action = self._seat.show(self._position(own, other)).genmove(min(limits, default=None))
        self._own, self._other = [*own, action], other
        return self._name(action)
