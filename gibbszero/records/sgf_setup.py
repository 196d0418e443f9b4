"""SGF's points, and the stones that a game starts with."""

import functools
import re
from collections.abc import Iterator

import numpy as np

from envs import BoardEnv, GameError, tools_of
from gibbszero.records.game import Setup

Node = dict[str, list[str]]
Moves = list[tuple[int, str]]
SWAPS = ("swap", "swap-pieces", "swap-sides")
_EDITS = {"AB", "AW", "AE"}


def move_of(env: BoardEnv, word: str) -> str | int:
    """A move's value as a name or an action. `tt` is the old pass, on boards that have no such point."""
    if re.fullmatch("[a-z]{2}", word):
        column, row = (ord(letter) - ord("a") for letter in word)
        if max(row, column) < env.size:
            return row * env.size + column
    return "pass" if word in ("", "tt") else "swap" if word in SWAPS else word


def handicap_count(env: BoardEnv, text: str) -> int:
    """What HA says, in a game that has handicaps."""
    return int(text) if tools_of(env).fixed_handicap and re.fullmatch("[0-9]{1,9}", text) else 0


def start_of(env: BoardEnv, nodes: list[Node], handicap: str, moves: Moves) -> tuple[Setup | None, Moves]:
    """The stones of a main line if they are not the usual ones, and the moves that follow them."""
    opening = next((number for number, node in enumerate(nodes, 1) if node.keys() & {"B", "W"}), len(nodes))
    if any(node.keys() & _EDITS for node in nodes[opening:]):
        raise GameError("it adds or removes stones in mid-game, which is not supported")
    first = _usual_stones(env)
    black, white = _edited(env, nodes[:opening], first)
    count = handicap_count(env, handicap)
    if count > 1 and not black:
        black, moves = _handicap(env, count, moves)
    named = [node["PL"][0].strip().upper() for node in nodes[:opening] if "PL" in node]
    to_play = moves[0][0] if moves else int(named[-1] in ("W", "2") if named else bool(count and black))
    setup = Setup(tuple(sorted(black)), tuple(sorted(white)), to_play)
    return None if setup == (*first, 0) else setup, moves


@functools.lru_cache(maxsize=8)
def _usual_stones(env: BoardEnv) -> list[tuple[int, ...]]:
    return [tuple(np.flatnonzero(side).tolist()) for side in env.stones(env.play([]))]


def _edited(env: BoardEnv, nodes: list[Node], usual: list[tuple[int, ...]]) -> tuple[set[int], set[int]]:
    """Each node overrides those before it. A record that places stones places all of them."""
    places = any(node.keys() & {"AB", "AW"} for node in nodes)
    black, white = (set(() if places else side) for side in usual)
    for node in filter(_EDITS.intersection, nodes):
        new_black, new_white, empty = (set(_points(env, node.get(tag, []))) for tag in ("AB", "AW", "AE"))
        black, white = (black - new_white | new_black) - empty, (white - new_black | new_white) - empty
    return black, white


def _handicap(env: BoardEnv, count: int, moves: Moves) -> tuple[set[int], Moves]:
    """Without AB, the stones are Black's first moves, as Fox has them, or go without saying."""
    if moves and moves[0][0] == 0:
        if [player for player, _ in moves[:count]] != [0] * count:
            return set(), moves  # White answers each stone, if only with a pass.
        stones = set(_points(env, [word for _, word in moves[:count]]))
        if len(stones) != count:
            raise GameError(f"HA[{count}] needs its first {count} moves to be on different points")
        return stones, moves[count:]
    fixed = tools_of(env).fixed_handicap
    if not (points := fixed and fixed(env, count)):
        raise GameError(f"HA[{count}] has no usual points on this board: give the stones with AB")
    return set(points), moves


def _points(env: BoardEnv, words: list[str]) -> Iterator[int]:
    """`aa:cc` is a rectangle."""
    for word in {word.strip().lower(): None for word in words if word.strip()}:
        ends = (move_of(env, end) for end in (word.partition(":")[0], word.rpartition(":")[2]))
        corners = (divmod(env.parse_move(end) if isinstance(end, str) else end, env.size) for end in ends)
        rows, columns = (range(min(pair), max(pair) + 1) for pair in zip(*corners, strict=True))
        yield from (row * env.size + column for row in rows for column in columns)
