"""SGF, as Go programs, HexGui and Little Golem write it. Only the main line is read."""

import itertools
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from envs import BoardEnv, Env, GameError, tools_of
from gibbszero.records.game import MOST_MOVES, GameRecord, Setup
from gibbszero.records.guessing import game_of_sgf

with warnings.catch_warnings(action="ignore"):  # Its docstrings have stray backslashes.
    from sgfmill import sgf_grammar

_Node = dict[str, list[str]]
_Moves = list[tuple[int, str]]
_VALUE_OR_NAME = re.compile(r"\[(?:[^\\\]]|\\.)*+\]|(?<![A-Za-z])([a-z]++)(?=\s*\[)", re.DOTALL)
_SWAPS = ("swap", "swap-pieces", "swap-sides")
_ENDINGS = {"resign": "R", "forfeit": "F"}


def check_covers(env: Env) -> None:
    if tools_of(env).sgf_root is None:
        raise GameError(f"SGF does not cover {env}")


def write(record: GameRecord) -> str:
    env, known = record.env, tools_of(record.env)
    check_covers(env)
    assert known.sgf_root and isinstance(env, BoardEnv)
    texts = {"PB": record.black, "PW": record.white, "RE": record.result, "GC": record.comment}
    root = {"FF": "4", "CA": "UTF-8", **known.sgf_root(env), **texts}
    if record.setup:
        black, white = (tuple(known.sgf_point(env, point) for point in side) for side in record.setup[:2])
        root |= {"AB": black, "AW": white, "PL": "BW"[record.setup.to_play]}
    nodes = [{name: value for name, value in root.items() if value}]
    for action, state in zip(record.moves, record.states(), strict=False):
        point = known.sgf_off_board if action == env.grid.area else known.sgf_point(env, action)
        nodes.append({"BW"[int(env.current_player(state))]: point})
    tree = sgf_grammar.Coarse_game_tree()
    tree.sequence = [
        {
            name: [sgf_grammar.escape_text(text.encode(errors="replace")) for text in _values(given)]
            for name, given in node.items()
        }
        for node in nodes
    ]
    return sgf_grammar.serialise_game_tree(tree).decode()


def _values(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given


def split(text: str) -> list[Any]:
    """The games of a collection, for `read`."""
    if text.count("[") > 1000 and text.rfind("[") > text.rfind("]"):  # Or each would be searched to the end.
        raise GameError("it is not valid SGF: a bracket is never closed")
    brackets = np.frombuffer(_VALUE_OR_NAME.sub("", text).encode(errors="replace"), "S1")
    if np.cumsum((brackets == b"(").astype(np.int32) - (brackets == b")")).max(initial=0) > MOST_MOVES:
        raise GameError(f"its variations are nested too deeply: the limit is {MOST_MOVES:,}")
    # sgfmill, as old SGF asks, drops the small letters from a property's name.
    text = _VALUE_OR_NAME.sub(lambda found: found[0].upper() if found[1] else found[0], text)
    try:
        return sgf_grammar.parse_sgf_collection(text.encode(errors="replace"))
    except ValueError as error:
        raise GameError(f"it is not valid SGF: {error}") from None


def read(tree: Any, given: Env | None = None) -> GameRecord:
    nodes = [
        {name: [sgf_grammar.text_value(value).decode() for value in values] for name, values in node.items()}
        for node in sgf_grammar.main_sequence_iter(tree)
    ]
    root = {name: values[0].strip() for name, values in nodes[0].items()}
    moves = [
        (player, node[tag][0].strip().lower())
        for node in nodes
        for player, tag in enumerate("BW")
        if tag in node
    ]
    if len(moves) >= MOST_MOVES:
        raise GameError(f"it has {len(moves):,} moves, and the limit is {MOST_MOVES - 1:,}")
    if (
        "littlegolem" in root.get("SO", "").lower()
        and root.get("GM", "11") == "11"
        and moves[:1] != []
        and moves[0][0]
    ):
        # Its Hex has no GM, and tags the first player, who is Black everywhere else, as W.
        root, moves = root | {"GM": "11"}, [(1 - player, word) for player, word in moves]
    result, comment = root.get("RE", ""), root.get("GC", "")
    if moves and moves[-1][1] in _ENDINGS:
        loser, ending = moves.pop()
        result = result if "+" in result else f"{'WB'[loser]}+{_ENDINGS[ending]}"
    if _changes_sides(moves):
        del moves[1]
        comment = f"{comment}\nThe players changed sides after the first move.".strip()

    env = game_of_sgf(root, swapped=any(word in _SWAPS for _, word in moves), moves=len(moves), given=given)
    setup = _setup(env, nodes, moves[0][0] if moves else None)
    record = GameRecord(env, (), root.get("PB", ""), root.get("PW", ""), result, comment, setup)
    return record.played((player, _move(env, word)) for player, word in moves)


def _changes_sides(moves: _Moves) -> bool:
    """Whether the swap leaves the stone where it is. Older programs show that only by White moving again."""
    word = moves[1][1] if len(moves) > 1 else ""
    return word == "swap-sides" or (word in _SWAPS and len(moves) > 2 and moves[2][0] == 1)


def _move(env: BoardEnv, word: str) -> str | int:
    if word in ("", "tt"):
        return "pass"
    if word in _SWAPS:
        return "swap"
    if re.fullmatch("[a-z]{2}", word):
        column, row = (ord(letter) - ord("a") for letter in word)
        return row * env.size + column if max(row, column) < env.size else word
    return word


def _points(env: BoardEnv, words: list[str]) -> Iterator[int]:
    """`aa:cc` is a rectangle."""
    for word in filter(None, (word.strip().lower() for word in words)):
        ends = (_move(env, end) for end in (word.partition(":")[0], word.rpartition(":")[2]))
        (top, left), (bottom, right) = (
            divmod(env.parse_move(end) if isinstance(end, str) else end, env.size) for end in ends
        )
        yield from (
            row * env.size + column for row in range(top, bottom + 1) for column in range(left, right + 1)
        )


def _setup(env: BoardEnv, nodes: list[_Node], first_player: int | None) -> Setup | None:
    early = list(itertools.takewhile(lambda node: not node.keys() & {"B", "W"}, nodes)) or nodes[:1]
    if any(node.keys() & {"AB", "AW", "AE"} for node in nodes[len(early) :]):
        raise GameError("it adds or removes stones in mid-game, which is not supported")
    black, white, empty = (
        {p for node in early for p in _points(env, node.get(tag, []))} for tag in ("AB", "AW", "AE")
    )
    if first_player is None:
        first_player = int(any(node.get("PL", [""])[0].strip().upper() == "W" for node in early))
    first = [tuple(np.flatnonzero(side).tolist()) for side in env.stones(env.play([]))]
    usual = Setup(first[0], first[1], 0)
    setup = Setup(tuple(sorted(black - empty)), tuple(sorted(white - empty)), first_player)
    setup = setup if black or white else usual._replace(to_play=first_player)
    return None if setup == usual else setup
