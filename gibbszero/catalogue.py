"""The one table of what is known about each game: solver, graded positions, openings and record format."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from agents.solvers import Solver, Unsolved
from envs import BoardEnv, Env, GameError, Go, Hex, Othello, Renju, spec_of
from envs.options import RENJU_RULES
from envs.registry import import_class
from envs.specs import parse_value

# Winning first moves without swap, by row from the top (Hayward, Henderson and others).
_HEX_OPENINGS = {
    3: "..W WWW W..",
    4: "...W ..W. .W.. W...",
    5: "....W .WWWW .WWW. WWWW. W....",
    6: ".....W .WWWWW WWWWWW WWWWWW WWWWW. W.....",
    7: "......W ..W.WWW .WWWWW. WWWWWWW .WWWWW. WWW.W.. W......",
    8: ".......W ......WW .WWWWWW. .WWWWWWW WWWWWWW. .WWWWWW. WW...... W.......",
}
# Black's margin after each first move, by rows and columns from the centre (van der Werf). Others lose all.
_GO_OPENINGS: dict[int, dict[tuple[int, ...], int]] = {
    3: {(0, 0): 9, (0, 1): 3},
    5: {(0, 0): 25, (0, 1): 3, (1, 1): -1},
}


def _hex_openings(env: Hex) -> np.ndarray | None:
    if env.swap or env.size not in _HEX_OPENINGS:  # With swap, every first move loses.
        return None
    return np.array([1.0 if cell == "W" else -1.0 for cell in _HEX_OPENINGS[env.size].replace(" ", "")])


def _go_openings(env: Go) -> np.ndarray | None:
    if env.size not in _GO_OPENINGS or env.max_steps < Go(env.size).max_steps:
        return None
    offsets = np.sort(abs(np.indices((env.size, env.size)).reshape(2, -1).T - env.size // 2)).tolist()
    margins = [_GO_OPENINGS[env.size].get(tuple(offset), -env.grid.area) for offset in offsets]
    return np.sign(np.array([*margins, -env.grid.area]) - env.komi)


def _letter_pair(env: Any, action: int) -> str:
    return "".join(chr(ord("a") + n) for n in divmod(action, env.size)[::-1])


class Entry(NamedTuple):
    """What the tools need to know of a game beyond its rules.

    Attributes:
      solver: module:Class, imported only when it is needed.
      tactics: whether its suites hold short tactics, for want of a solver.
      opening_values: each first move's value, where published.
      suite_game: the variant whose suites serve a game.
      suite_moves: the fewest and most random moves in a suite's positions, by default.
      handicap: what the rules add to Black's score, and a suite leaves out.
      pass_action: the pass, in a game that has one.
      record_suffix: of the game's usual record.
      sgf_root: the properties of an SGF record's root, or None if SGF does not cover the game.
      sgf_point: a move on the board in SGF.
      sgf_off_board: the pass or swap in SGF.
      gtp_setup: the commands that tell an engine the rules, or None.
      gtp_off_board: the pass or swap in GTP; None if engines pass without a word.
      resumes: for a game with a method `resumed`, whether a finished state was merely cut short.
      protocols: those by which `gibbszero engine` plays it.
    """

    solver: str | None = None
    tactics: bool = False
    opening_values: Callable[[Any], np.ndarray | None] = lambda env: None
    suite_game: Callable[[Any], Env] = lambda env: env
    suite_moves: Callable[[Any], tuple[int, int]] = lambda env: (2 + (env.size > 3), max(6, env.size**2 // 2))
    handicap: Callable[[Any], float] = lambda env: 0.0
    pass_action: Callable[[Any], Any] = lambda env: None
    record_suffix: str = ".txt"
    sgf_root: Callable[[Any], Mapping[str, str | tuple[str, ...]]] | None = None
    sgf_point: Callable[[Any, int], str] = lambda env, action: env.format_move(action)
    sgf_off_board: str = ""
    gtp_setup: Callable[[Any], list[str]] | None = None
    gtp_off_board: str | None = "pass"
    resumes: Callable[[Any], bool] | None = None
    protocols: tuple[str, ...] = ()


_ENTRIES: dict[type[Env], Entry] = {
    Hex: Entry(
        solver="agents.solvers.hex:HexSolver",
        opening_values=_hex_openings,
        suite_game=lambda env: Hex(env.size),
        sgf_root=lambda env: {"GM": "11", "SZ": str(env.size), "RU": "swap" * env.swap},
        record_suffix=".sgf",
        protocols=("gtp",),
        sgf_off_board="swap-pieces",
        gtp_setup=lambda env: [f"boardsize {env.size} {env.size}"],
        gtp_off_board="swap-pieces",
    ),
    Go: Entry(
        solver="agents.solvers.go:GoSolver",
        opening_values=_go_openings,
        suite_game=lambda env: Go(env.size, 0, env.max_steps),
        handicap=lambda env: -env.komi,
        sgf_root=lambda env: {"GM": "1", "SZ": str(env.size), "KM": f"{env.komi:g}", "RU": "Chinese"},
        sgf_point=_letter_pair,
        gtp_setup=lambda env: [f"boardsize {env.size}", f"komi {env.komi:g}"],
        pass_action=lambda env: env.grid.area,
        record_suffix=".sgf",
        resumes=lambda state: bool(state.passes < 2),
        protocols=("gtp",),
    ),
    Othello: Entry(
        solver="agents.solvers.othello:OthelloSolver",
        suite_moves=lambda env: (46, 54),
        sgf_root=lambda env: {"GM": "2", "SZ": "8", "AB": ("de", "ed"), "AW": ("dd", "ee")},
        sgf_point=_letter_pair,
        gtp_setup=lambda env: ["boardsize 8"],
        gtp_off_board=None,
        pass_action=lambda env: env.grid.area,
        protocols=("gtp", "cs2"),
    ),
    Renju: Entry(
        tactics=True,
        protocols=("gomocup",),
        suite_moves=lambda env: (8, 36),
        sgf_root=lambda env: {"GM": "4", "SZ": str(env.size), "RU": env.rule},
        sgf_point=_letter_pair,
    ),
}


def entry(env: Env) -> Entry:
    """A subclass of one of our games may have other rules, so it gets the empty entry."""
    return _ENTRIES.get(type(env), Entry())


def game_of_sgf(root: Mapping[str, str], swapped: bool, moves: int) -> BoardEnv:
    """The game of an SGF record, from its root's properties and what its moves need."""
    game, rules = root.get("GM") or "1", root.get("RU", "").lower()
    if len(sides := {parse_value(side) for side in root.get("SZ", "").split(":") if side}) > 1:
        raise GameError(f"its board, {root['SZ'][:20]}, is not square")
    size: dict[str, Any] = {"size": sides.pop()} if sides else {}
    if game == "1":
        komi: Any = parse_value(root.get("KM", "").replace(",", ".") or "0")
        go = Go(size.get("size", 19), komi)
        return go if moves <= go.max_steps else Go(go.size, komi, moves + 1)
    if game == "11":
        return Hex(**size, swap=swapped or rules == "swap")
    if game == "2":
        return Othello(**size)
    if game == "4":
        return Renju(**size, rule=rules if rules in RENJU_RULES else "renju")
    raise GameError(f"GM[{game[:20]}] is none of our games: 1 is Go, 2 Othello, 4 Renju and 11 Hex")


def is_transcript(moves: Sequence[Any], given: Env | None) -> bool:
    """Whether these moves open as Othello does. Renju's are run together too, so it must not be given."""
    return bool(moves) and str(moves[0]) in ("f5", "e6", "d3", "c4") and not isinstance(given, Renju)


def likely_game(moves: Sequence[Any], given: Env | None) -> Env:
    """The game of a list of moves that names none: the given one, unless they plainly belong elsewhere."""
    usual = [Othello(), Renju()] if is_transcript(moves, None) else [Renju()]
    others = usual if given is None else [env for env in usual if type(env) is type(given)]
    for env in filter(None, (given, *others)):
        with contextlib.suppress(GameError):
            for move in moves:
                env.parse_move(move)
            return env
    return given or usual[0]


@functools.lru_cache(maxsize=4)
def solver_for(env: Env, node_limit: int | None = None) -> Solver:
    """The game's exact solver. Raises Unsolved if it has none."""
    if not (path := entry(env).solver):
        raise Unsolved(f"there is no solver for {spec_of(env)}")
    return import_class(path)(env, node_limit)
