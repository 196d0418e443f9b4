"""An outside engine that speaks the Go Text Protocol."""

import contextlib
import time

from envs import BoardEnv, Env, GameError, State, tools_of
from envs.limits import Rule, check_value
from gibbszero.choices import COLOURS, TIMEOUT
from gibbszero.errors import UsageError
from gibbszero.players.player import FlagFall, Follower, Forfeit, Resignation
from gibbszero.players.process import Hung, Process

_MOST_HANGS = 3


class GtpPlayer(Follower):
    """Any fault in a game raises Forfeit, and the engine is started afresh for the next.

    An engine that cannot be started or set up, or that hangs in three games running, raises UsageError.
    `timeout` is the seconds that any one answer may take, but a move under a clock has all the time left.
    """

    def __init__(self, command: str, env: Env, timeout: float = TIMEOUT) -> None:
        setup = tools_of(env).gtp_setup
        if setup is None or not isinstance(env, BoardEnv):
            raise UsageError(f"GTP does not cover {env}")
        super().__init__(env)
        self._command = command
        self._timeout = check_value("an engine's timeout", timeout, Rule(float, 0.01, 1e6), UsageError)
        self._setup = setup(env)
        self._off_board = env.grid.area
        self._process: Process | None = None
        self._hangs, self._on_clock = 0, False
        self._start()

    def new_game(self, start: State = None) -> None:
        if start is not None:
            raise UsageError("an outside engine can only follow a game from its usual start")
        super().new_game()
        if self._process:
            self._hangs = 0
            with contextlib.suppress(Forfeit):  # An engine that failed between games gets a fresh start.
                self._ask("clear_board")
        if not self._process:
            self._start()

    def play(self, move: int | str) -> None:
        colour, action = self._colour(), self.env.parse_move(move) if isinstance(move, str) else move
        super().play(action)
        name = tools_of(self.env).gtp_off_board if action == self._off_board else self.env.format_move(action)
        if name is not None:
            self._ask(f"play {colour} {name}")

    def genmove(self, ms_left: int | None = None) -> int:
        self._require_unfinished()
        if (
            tools_of(self.env).gtp_off_board is None
            and self.env.legal_action_mask(self.state)[self._off_board]
        ):
            super().play(self._off_board)
            return self._off_board
        if ms_left is not None:
            seconds = max(ms_left, 0) // 1000
            if not self._on_clock:
                self._ask(f"time_settings {max(seconds, 1)} 0 0", optional=True)
                self._on_clock = True
            self._ask(f"time_left {self._colour()} {seconds} 0", optional=True)
        answer = self._ask(f"genmove {self._colour()}", ms_left=ms_left).lower()
        if answer == "resign":
            raise Resignation
        try:
            action = (
                self._off_board if answer == tools_of(self.env).gtp_off_board else self.env.parse_move(answer)
            )
            super().play(action)
        except GameError as error:
            raise Forfeit(f"it played {answer[:40]!r}: {str(error).rpartition('is illegal: ')[2]}") from None
        return action

    def close(self) -> None:
        if self._process:
            with contextlib.suppress(Forfeit):
                self._process.send("quit")
            self._process.close(grace=1)
            self._process = None

    def _colour(self) -> str:
        return COLOURS[int(self.env.current_player(self.state))]

    def _start(self) -> None:
        if self._hangs >= _MOST_HANGS:
            raise UsageError(
                f"the engine {self._command!r} hung in {_MOST_HANGS} games running: "
                f"is {self._timeout:g} s too short?"
            )
        self._process, self._on_clock = Process(self._command), False
        try:
            for command in (*self._setup, "clear_board"):
                self._ask(command)
        except Forfeit as error:
            raise UsageError(f"cannot set up the engine {self._command!r}: {error}") from None

    def _ask(self, command: str, optional: bool = False, ms_left: int | None = None) -> str:
        """The answer's text. Lines before it, such as a banner, are passed over."""
        process = self._process
        deadline = time.monotonic() + (self._timeout if ms_left is None else ms_left / 1000)
        if process is None:
            raise Forfeit("it is not running")
        try:
            process.send(command)
            while not (first := process.read_line(deadline)).startswith(("=", "?")):
                pass
            while process.read_line(deadline):
                pass
            if first.startswith("?") and not optional:
                raise Forfeit(f"it refused {command!r} with {first[1:100].strip()!r}")
            return first[1:].strip()
        except BaseException as error:  # Ctrl-C too leaves the dialogue out of step.
            process.close()
            self._process = None
            if isinstance(error, Hung) and ms_left is not None:
                raise FlagFall("its time ran out") from None
            if isinstance(error, Hung):
                self._hangs += 1
                raise Forfeit(f"it did not answer {command!r} in {self._timeout:g} s") from None
            raise
