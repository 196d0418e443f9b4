"""What a game brings beyond its rules: a solver, known openings, and the formats of its records."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


def _suite_moves(env: Any) -> tuple[int, int]:
    size = getattr(env, "size", None)
    return (2 + (size > 3), max(6, size**2 // 2)) if size else (2, env.max_steps // 2)


class Tools(NamedTuple):
    """A game's class registers them as its attribute `tools`. Each function gets the game first.

    A subclass may have other rules, so it has none until it says `tools = Parent.tools`.

    Attributes:
      solver: a subclass of `agents.solvers.Solver`, or its module:Class, to be imported when it is needed.
      tactics: whether its suites hold short tactics, for want of a solver.
      opening_values: each first move's value for Black, float[num_actions], where known.
      suite_game: the variant whose suites serve a game.
      suite_moves: the fewest and most random moves in a suite's positions, by default.
      suite_filter: (game, states [N]) to bool[N], whether each may enter a suite. By default all may.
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
      sgf_game: its number in SGF's GM.
      from_sgf: (class, what SZ gives as options, the root's properties, whether there is a swap, the number
        of moves) to the game of an SGF record.
      transcript_openings: first moves by which a list that names no game is known to be of this one.
      bare_lists: whether any other such list is taken to be of this one.
      write_moves: (game, actions) to the text of a file with `record_suffix`, for a format of its own.
      read_moves: (game, such a text) to its moves, as names or actions. It raises GameError for a bad one.
      fixed_handicap: (game, a number of stones) to their usual points, or None if it has none for so many.
    """

    solver: Any = None
    tactics: bool = False
    opening_values: Callable[[Any], np.ndarray | None] = lambda env: None
    suite_game: Callable[[Any], Any] = lambda env: env
    suite_moves: Callable[[Any], tuple[int, int]] = _suite_moves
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
    sgf_game: str = ""
    from_sgf: Callable[..., Any] = lambda game, size, root, swapped, moves: game(**size)
    transcript_openings: tuple[str, ...] = ()
    bare_lists: bool = False
    write_moves: Callable[[Any, Sequence[int]], str] | None = None
    read_moves: Callable[[Any, str], Sequence[str | int]] | None = None
    fixed_handicap: Callable[[Any, int], Sequence[int] | None] | None = None
    suite_filter: Callable[[Any, Any], np.ndarray] | None = None


def tools_of(env: Any) -> Tools:
    """Those of a game, or of its class."""
    found = vars(env if isinstance(env, type) else type(env)).get("tools")
    return found if isinstance(found, Tools) else Tools()


def letter_pair(env: Any, action: int) -> str:
    """A point as most SGF has it: a letter for the column, and one for the row."""
    return "".join(chr(ord("a") + n) for n in divmod(action, env.size)[::-1])
