"""The Go Text Protocol, version 2, for Go, Hex (as HexGui speaks it) and Othello."""

import dataclasses
import functools
import inspect
import logging
import re
from collections.abc import Callable, Iterable, Sequence

import jax
import numpy as np

from envs import BoardEnv, GameError, State, spec_of, tools_of
from gibbszero.choices import COLOURS
from gibbszero.players.player import AgentPlayer, Resignation
from gibbszero.protocols.clock import Clock
from gibbszero.protocols.handicap import free_handicap
from gibbszero.protocols.lines import LONGEST_LINE, Say
from gibbszero.protocols.seat import REFUSALS, Seat, version
from gibbszero.records.files import read_sgf_start
from gibbszero.records.game import MOST_MOVES, GameRecord, result_text

_COLOURS = {"b": 0, "black": 0, "w": 1, "white": 1}
_CONTROLS = re.compile("[\x00-\x08\x0a-\x1f\x7f]")
_BEFORE_THE_CLOCK = (
    *("boardsize", "clear_board", "komi", "loadsgf", "time_settings"),
    *("fixed_handicap", "place_free_handicap", "set_free_handicap"),
)


class _Failure(Exception):
    """Its message is the answer."""


def serve(seat: Seat, lines: Iterable[str], say: Say) -> None:
    """Answers each command, until `quit` or the end of the lines."""
    engine = _Engine(seat)
    for line in lines:
        if not (words := _CONTROLS.sub("", line).partition("#")[0].split()):
            continue
        number = words.pop(0) if re.fullmatch("[0-9]{1,20}", words[0]) else ""
        kept = 1 if words and words[0].lower() == "loadsgf" else None  # A file's name keeps its case.
        words = [word if place == kept else word.lower() for place, word in enumerate(words)]
        try:
            if len(line) > LONGEST_LINE:
                raise _Failure(f"syntax error: a line has at most {LONGEST_LINE:,} characters")
            sign, answer = "=", engine.obey(*words)
        except (_Failure, *REFUSALS) as error:
            sign, answer = "?", " ".join(str(error).split())
        say(f"{sign}{number} {answer or ''}\n")
        if words == ["quit"]:
            return


def warm_up(seat: Seat) -> None:
    """Compiles all that a game on the seat's board needs."""
    seat.warm_up(_rehearse)


def _rehearse(env: BoardEnv) -> None:
    """Does to a position all that `play` and `genmove` do, in turn and out of it."""
    start = env.play([])
    for state in (start, env.arranged(env.stones(start), 0)):
        state = env.play([int(env.legal_action_mask(state).argmax())], start=state)
        bool(env.legal_action_mask(state)[0] | env.is_terminal(state) | (env.current_player(state) == 0))
        _wins_by_passing(env, state)
    if tools_of(env).resumes:
        _wins_by_passing(env, env.play(["pass"], start=env.resumed(state)))  # type: ignore[attr-defined]


def _wins_by_passing(env: BoardEnv, state: State) -> bool:
    """Whether a pass ends the game in the mover's favour, and not merely at our move limit."""
    if not (cut_short := tools_of(env).resumes) or env.is_terminal(state):
        return False
    after = env.play([tools_of(env).pass_action(env)], start=state)
    return not cut_short(after) and bool(_rewards(env, after)[int(env.current_player(state))] > 0)


@functools.partial(jax.jit, static_argnums=0)
def _rewards(env: BoardEnv, state: State) -> jax.Array:
    return env.rewards(state)


def _refusal(answer: str, reason: object) -> _Failure:
    """Controllers compare the answer with the protocol's words, so the reason goes to standard error."""
    logging.getLogger("gibbszero").warning("%s: %s", answer, reason)
    return _Failure(answer)


def _colour(word: str) -> int:
    if word not in _COLOURS:
        raise _Failure(f"syntax error: {word[:20]!r} is not a colour")
    return _COLOURS[word]


def _number(word: str) -> float:
    if not re.fullmatch(r"[+-]?(?:[0-9]{1,10}(?:\.[0-9]*)?|\.[0-9]+)", word):
        raise _Failure(f"syntax error: {word[:20]!r} is not a number of at most ten digits")
    return float(word)


class _Engine:
    """A method `do_NAME` is the command NAME, and its parameters are the command's."""

    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._commands = {name[3:]: getattr(self, name) for name in dir(self) if name.startswith("do_")}
        self._commands["hexgui-analyze_commands"] = lambda: ""
        if not tools_of(seat.env).fixed_handicap:
            del self._commands["fixed_handicap"], self._commands["place_free_handicap"]
        self._full_clock = Clock()
        self._komi: float | None = getattr(seat.env, "komi", None)
        self.do_clear_board()

    def obey(self, name: str = "", /, *arguments: str) -> str | None:
        if name not in self._commands:
            raise _Failure("unknown command")
        try:
            inspect.signature(self._commands[name]).bind(*arguments)
        except TypeError:
            raise _Failure(f"syntax error: the wrong number of arguments for {name}") from None
        answer = self._commands[name](*arguments)
        if name in _BEFORE_THE_CLOCK:
            warm_up(self._seat)
        return answer

    def do_protocol_version(self) -> str:
        return "2"

    def do_name(self) -> str:
        return "GibbsZero"

    def do_version(self) -> str:
        return version()

    def do_known_command(self, name: str) -> str:
        return str(name in self._commands).lower()

    def do_list_commands(self) -> str:
        return "\n".join(sorted(self._commands))

    def do_quit(self) -> None:
        pass

    def do_boardsize(self, width: str, height: str | None = None) -> None:
        sides = {_number(side) for side in (width, height or width)}
        if len(sides) > 1 or not (size := sides.pop()).is_integer():
            raise _Failure("unacceptable size")
        try:
            self._set_rules(self._komi, 0, size=int(size))
        except REFUSALS:
            raise _Failure("unacceptable size") from None
        self.do_clear_board()

    def do_clear_board(self) -> None:
        self._set_rules(self._komi, 0)
        self._seat.player.new_game()
        self._history: list[State] = [self._seat.player.state]
        self._wind_clocks()

    def do_komi(self, komi: str) -> None:
        """Controllers send it for every game, so one without komi takes no notice."""
        self._set_rules(_number(komi), self._handicap)

    def do_fixed_handicap(self, count: str) -> str:
        return self._place_handicap(tools_of(self._seat.env).fixed_handicap, count)

    def do_place_free_handicap(self, count: str) -> str:
        return self._place_handicap(free_handicap, count)

    def do_set_free_handicap(self, *points: str) -> None:
        self._require_empty_board()
        try:
            state = self._seat.env.setup(points, to_play=1)
        except GameError:
            raise _Failure("bad vertex list") from None
        if not 2 <= len(points) == self._seat.env.stones(state).sum():
            raise _Failure("bad vertex list")
        self._set_rules(self._komi, len(points))
        self._history = [state]

    def do_loadsgf(self, path: str, before: str = "0") -> str:
        """The position before the move of that number, or else the last. Answers whose turn it is."""
        number = int(_number(before))
        try:
            record = read_sgf_start(path, self._seat.env, number - 1 if number > 0 else MOST_MOVES)
            self._take_rules_of(record)
        except REFUSALS as error:
            raise _refusal("cannot load file", error) from None
        env = self._seat.env
        self._history = [env.setup(*record.setup) if record.setup else env.play([])]
        for state, move in zip(record.states(), record.move_names(), strict=False):
            self.do_play(COLOURS[int(record.env.current_player(state))], move.lower())
        return COLOURS[int(env.current_player(self._history[-1]))]

    def _take_rules_of(self, record: GameRecord) -> None:
        """Black's stones are a handicap if they are alone on the board, with White to play."""
        game, (black, white, to_play) = record.env, record.setup or ((), (), 0)
        if not isinstance(game, BoardEnv) or not isinstance(self._seat.env, type(game)):
            raise GameError(
                f"it is a game of {spec_of(game)}, and the engine plays {spec_of(self._seat.env)}"
            )
        handicap = record.handicap or (len(black) if len(black) > 1 and to_play and not white else 0)
        self._set_rules(getattr(game, "komi", 0) - record.handicap, handicap, size=game.size)

    def do_play(self, colour: str, move: str) -> None:
        env, player, state = self._seat.env, _colour(colour), self._history[-1]
        passes = tools_of(env).pass_action(env) is not None
        if move == "resign":  # It is no move, so there is nothing to undo.
            return
        if move == "pass" and passes and env.is_terminal(state):
            self._history.append(state)
        elif move in ("swap", "swap-pieces", "swap-sides") and not passes:
            self._history.append(self._swapped(player, move))
        else:
            try:
                action = env.parse_move(move)
            except GameError as error:
                raise _Failure(f"syntax error: {error}") from None
            state = self._turn_of(player, resume=True)
            if env.is_terminal(state) or not env.legal_action_mask(state)[action]:
                reason = "the game is over" if env.is_terminal(state) else env.why_illegal(state, action)
                raise _refusal("illegal move", reason)
            self._seat.show(state).play(action)
            self._history.append(self._seat.player.state)

    def do_genmove(self, colour: str) -> str:
        with self._clocks[_colour(colour)].running() as ms_left:
            return self._generate(colour, ms_left)

    def _generate(self, colour: str, ms_left: int | None) -> str:
        env, known, player = self._seat.env, tools_of(self._seat.env), _colour(colour)
        state = self._turn_of(player, resume=False)
        if env.is_terminal(state):
            if known.pass_action(env) is None:
                return "resign"
            self._history.append(self._history[-1])
            return "pass"
        if _wins_by_passing(env, state):
            self.do_play(colour, "pass")
            return "pass"
        try:
            action = self._seat.show(state).genmove(ms_left)
        except Resignation:
            return "resign"
        if action == env.grid.area and env.has_swap and self._sides_changed():
            action = self._best_stone(state)
        self._history.append(self._seat.player.state)
        return (known.gtp_off_board or "pass") if action == env.grid.area else env.format_move(action)

    def do_reg_genmove(self, colour: str) -> str:
        kept = len(self._history)
        with dataclasses.replace(self._clocks[_colour(colour)]).running() as ms_left:
            move = self._generate(colour, ms_left)
        del self._history[kept:]
        return move

    def do_undo(self) -> None:
        if len(self._history) < 2:
            raise _Failure("cannot undo")
        self._history.pop()

    def do_showboard(self) -> str:
        return "\n" + self._seat.env.render(self._history[-1])

    def do_final_score(self) -> str:
        env, state = self._seat.env, self._history[-1]
        if not env.is_terminal(state) and not tools_of(env).resumes:
            raise _Failure("cannot score")
        return result_text(env, margin := float(env.score(state)[0]), margin)

    def do_final_status_list(self, status: str) -> str:
        """The board is scored as it stands, so every stone is alive."""
        if status not in ("alive", "dead", "seki"):
            raise _Failure("syntax error: the status must be alive, dead or seki")
        env = self._seat.env
        points = np.flatnonzero(env.stones(self._history[-1]).any(0)).tolist() if status == "alive" else []
        return " ".join(map(env.format_move, points))

    def do_time_settings(self, main: str, period: str, stones: str) -> None:
        seconds, extra, count = map(_number, (main, period, stones))
        unlimited = not count if extra else not seconds
        self._full_clock = Clock() if unlimited else Clock(seconds, extra, int(count) if extra else 0)
        self._wind_clocks()

    def do_time_left(self, colour: str, seconds: str, stones: str = "0") -> None:
        clock = self._clocks[_colour(colour)]
        clock.left, clock.due = _number(seconds), int(_number(stones))

    def _set_rules(self, komi: float | None, handicap: int, **options: int) -> None:
        """By Chinese rules White gets a point for each handicap stone, so the game's komi includes those."""
        paid = {"komi": komi + handicap} if komi is not None and hasattr(self._seat.env, "komi") else {}
        self._seat.change(**paid, **options)
        self._komi, self._handicap = komi, handicap

    def _wind_clocks(self) -> None:
        self._clocks = [dataclasses.replace(self._full_clock) for _ in range(2)]

    def _require_empty_board(self) -> None:
        if self._seat.env.stones(self._history[-1]).any():
            raise _Failure("board not empty")

    def _place_handicap(self, placement: Callable[..., Sequence[int] | None] | None, count: str) -> str:
        env, number = self._seat.env, _number(count)
        self._require_empty_board()
        if not (placement and number.is_integer() and (points := placement(env, int(number)))):
            raise _Failure("invalid number of stones")
        self._set_rules(self._komi, len(points))
        self._history = [env.setup(points, to_play=1)]
        return " ".join(map(env.format_move, points))

    def _turn_of(self, player: int, resume: bool) -> State:
        """The position with this player to move. If that is out of turn, it has no past.

        Go's players may go on after two passes, or after our move limit, of which they know nothing.
        """
        env, state = self._seat.env, self._history[-1]
        if env.is_terminal(state):
            if not ((cut_short := tools_of(env).resumes) and (resume or cut_short(state))):
                return state
            state = env.resumed(state)  # type: ignore[attr-defined]
        return state if env.current_player(state) == player else env.arranged(env.stones(state), player)

    def _sides_changed(self) -> bool:
        """Whether the last move was `swap-sides`, after which our position still offers the swap."""
        return len(self._history) > 1 and self._history[-1] is self._history[-2]

    def _best_stone(self, state: State) -> int:
        env, player = self._seat.env, self._seat.show(state)
        found = player.agent.analyze(state) if isinstance(player, AgentPlayer) else None
        liking = 1 + (found.policy + found.prior / 100 if found else 0)
        player.play(action := int((liking * env.legal_action_mask(state))[:-1].argmax()))
        return action

    def _swapped(self, player: int, move: str) -> State:
        """Changing sides leaves the board as it is. The other swap gives White the stone, mirrored."""
        env, state = self._seat.env, self._history[-1]
        black, white = stones = np.asarray(env.stones(state))
        if player == 0 or black.sum() != 1 or white.any() or self._sides_changed():
            raise _refusal("illegal move", "only White's first move may be the swap")
        return state if move == "swap-sides" else env.arranged(stones[::-1].swapaxes(1, 2), 0)
