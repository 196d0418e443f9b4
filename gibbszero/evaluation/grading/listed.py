"""Lists of solved positions that name no game, as Connect Four's test sets come. See docs/evaluation.md."""

import json
import re
from typing import Any, NamedTuple

import numpy as np

from envs import Env
from gibbszero.errors import UsageError


class Listed(NamedTuple):
    """One line. It has each action's `scores`, with NaN for an illegal one, or else only the `best`."""

    record: list[int]
    scores: np.ndarray
    best: float | None = None
    set: str | None = None


def from_text(game: Env, line: str) -> Listed:
    """The moves as one word, and the position's score. In more words, a last move might pass for a score."""
    *moves, score = line.split()
    if len(moves) != 1 or not re.fullmatch(r"[-+]?[0-9]{1,9}", score):
        raise UsageError(
            f"it must be a JSON object, or the moves as one word and then a whole score, not {line[:80]!r}"
        )
    return Listed(record_of(game, moves[0]), np.full(game.num_actions, np.nan, np.float32), int(score))


def from_row(game: Env, row: dict[str, Any]) -> Listed:
    scores = row["scores"]
    if not isinstance(scores, list) or len(scores) != game.num_actions:
        raise UsageError(
            f"without a first line that names the game, scores must be a list for the {game.num_actions} "
            f"actions of {game}"
        )
    if any(
        type(score) not in (int, float) or not np.isfinite(score) for score in scores if score is not None
    ):
        raise UsageError(f"each score must be a number or null, unlike {json.dumps(scores)[:80]}")
    name = re.sub(r"\W+", "_", "" if row.get("set") is None else str(row["set"])).strip("_").lower()
    return Listed(record_of(game, row["moves"]), np.array(scores, np.float32), set=name or None)


def record_of(game: Env, moves: str | list[str]) -> list[int]:
    return list(game.notation_at().parse_line(move_names(game, moves)))


def move_names(game: Env, moves: str | list[str]) -> list[str]:
    if not isinstance(moves, str | list):
        raise UsageError(f"moves must be a text or a list, not {json.dumps(moves)[:40]}")
    return game.split_moves(moves) if isinstance(moves, str) else [str(move) for move in moves]
