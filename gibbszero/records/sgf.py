"""SGF, as Go programs, HexGui and Little Golem write it. Only the main line is read."""

import dataclasses
import re
import warnings
from typing import Any

import numpy as np

from envs import BoardEnv, Env, GameError, tools_of
from gibbszero.records.game import MOST_MOVES, GameRecord, Setup, check_length
from gibbszero.records.guessing import game_of_sgf
from gibbszero.records.sgf_setup import SWAPS, Moves, Node, handicap_count, move_of, start_of

with warnings.catch_warnings(action="ignore"):  # Its docstrings have stray backslashes.
    from sgfmill import sgf_grammar

_VALUE = r"\[(?:[^\\\]]|\\.)*+\]"
_LAX = re.compile(
    rf"{_VALUE}|(?<![A-Za-z])(?P<name>[a-z]++)(?=\s*\[)|(?P<tree>\()(?=\s*+[A-Za-z]{{1,2}}\[)", re.DOTALL
)
_SWAPS_SIDES = re.compile(r"HexGui:0\.[0-9](?![0-9])|Hex-benzene", re.IGNORECASE)
_ENDINGS = {"resign": "R", "forfeit": "F"}


def write(record: GameRecord) -> str:
    env, known = record.env, tools_of(record.env)
    if known.sgf_root is None:
        raise GameError(f"SGF does not cover {env}")
    assert isinstance(env, BoardEnv)
    texts = {"PB": record.black, "PW": record.white, "RE": record.result, "GC": record.comment}
    rules = known.sgf_root(_with_more_komi(env, -record.handicap))
    root = {"FF": "4", "CA": "UTF-8", "AP": "GibbsZero", **rules, "HA": str(record.handicap or ""), **texts}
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


def _with_more_komi(env: Any, points: int) -> BoardEnv:
    return dataclasses.replace(env, komi=env.komi + points) if points else env


def _values(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given


def split(text: str) -> list[Any]:
    """The games of a collection, for `read`."""
    if text.count("[") > 1000 and text.rfind("[") > text.rfind("]"):  # Or each would be searched to the end.
        raise GameError("it is not valid SGF: a bracket is never closed")
    text = _LAX.sub(_strict, text)
    skeleton = re.sub(_VALUE, "[]", text, flags=re.DOTALL)
    brackets = np.frombuffer(skeleton.encode(errors="replace"), "S1")
    if np.cumsum((brackets == b"(").astype(np.int32) - (brackets == b")")).max(initial=0) > MOST_MOVES:
        raise GameError(f"its variations are nested too deeply: the limit is {MOST_MOVES:,}")
    try:
        trees = sgf_grammar.parse_sgf_collection(text.encode(errors="replace"))
    except ValueError as error:
        raise GameError(f"it is not valid SGF: {error}") from None
    if len(re.findall(r";\s*+[BW]\s*+\[", skeleton)) > _count_moves(trees):  # sgfmill passes over them.
        raise GameError("it is not valid SGF: some moves lie outside any game, so a `(` or `)` is misplaced")
    return trees


def _strict(found: re.Match[str]) -> str:
    """sgfmill drops the small letters from a property's name, as old SGF asks, and needs every `;`."""
    return "(;" if found["tree"] else found[0].upper() if found["name"] else found[0]


def _count_moves(trees: list[Any]) -> int:
    branches = list(trees)
    for branch in branches:
        branches += branch.children
    return sum("B" in node or "W" in node for branch in branches for node in branch.sequence)


def read(tree: Any, given: Env | None = None, most: int = MOST_MOVES) -> GameRecord:
    """`most` is how many of the file's moves are wanted. The rest are not checked."""
    nodes = [
        {name: [sgf_grammar.text_value(value).decode() for value in values] for name, values in node.items()}
        for node in sgf_grammar.main_sequence_iter(tree)
    ]
    root = {name: values[0].strip() for node in reversed(nodes) for name, values in node.items()}
    root["AP"] = " ".join(nodes[0].get("AP", []))  # Fox names itself second.
    moves = _moves(nodes)
    check_length(moves)
    if "littlegolem" in root.get("SO", "").lower():
        root, moves = _from_little_golem(root, moves)
    result, comment = root.get("RE", ""), root.get("GC", "")
    if moves and moves[-1][1] in _ENDINGS:
        loser, ending = moves.pop()
        result = result if "+" in result else f"{'WB'[loser]}+{_ENDINGS[ending]}"
    if _changes_sides(moves, root["AP"]):
        del moves[1]
        most -= most > 1
        comment = f"{comment}\nThe players changed sides after the first move.".strip()

    env = game_of_sgf(root, swapped=any(word in SWAPS for _, word in moves), moves=len(moves), given=given)
    unwanted = max(len(moves) - most, 0)
    setup, moves = start_of(env, nodes, root.get("HA", ""), moves)
    paid = _paid_handicap(env, root, setup)
    names = root.get("PB", ""), root.get("PW", "")
    record = GameRecord(_with_more_komi(env, paid), (), *names, result, comment, setup, handicap=paid)
    return record.played((player, move_of(env, word)) for player, word in moves[: -unwanted or None])


def _paid_handicap(env: BoardEnv, root: dict[str, str], setup: Setup | None) -> int:
    """Chinese rules give White a point for each handicap stone, which KM leaves out."""
    chinese = root.get("RU", "").lower() in ("chinese", "cn")
    count = handicap_count(env, root.get("HA", ""))
    return count if chinese and setup and count > 1 else 0


def _moves(nodes: list[Node]) -> Moves:
    """A node should hold one. With one of each colour their order is plain, and with more it is lost."""
    moves: Moves = []
    for node in nodes:
        for tag in filter(("B", "W").__contains__, node):
            first, *others = dict.fromkeys(value.strip().lower() for value in node[tag])
            if others:
                raise GameError(
                    f"it is not valid SGF: {tag}[{first[:20]}] and {tag}[{others[0][:20]}] share a node, "
                    "so put a `;` before each move"
                )
            moves.append(("BW".index(tag), first))
    return moves


def _from_little_golem(root: dict[str, str], moves: Moves) -> tuple[dict[str, str], Moves]:
    """Its records have no GM, and an event such as `go9.ch.1` names the game. A friendly game has none.

    Its Hex has no komi, and tags the first player, who is Black everywhere else, as W.
    """
    event = root.get("EV", "").lower()
    named = re.search(r"\b(go|hex)[0-9]*\.", event)
    if not (named or root.get("GM")) and (other := re.match(r"(\w{1,20})\.\w", event)):
        raise GameError(f"it is a game of {other[1]}, and of Little Golem's games only Go and Hex are read")
    black_starts = bool(moves) and moves[0][0] == 0
    is_go = named[1] == "go" if named else black_starts or bool(root.keys() & {"KM", "HA"})
    number = root.get("GM") or ("1" if is_go else "11")
    if number == "11" and not black_starts:
        moves = [(1 - player, word) for player, word in moves]
    return root | {"GM": number}, moves


def _changes_sides(moves: Moves, program: str) -> bool:
    """Whether the swap leaves the stone where it is.

    Older programs call that `swap-pieces` too. White then moves again, and if nobody does, their name tells.
    """
    word = moves[1][1] if len(moves) > 1 else ""
    stays = moves[2][0] == 1 if len(moves) > 2 else bool(_SWAPS_SIDES.match(program))
    return word == "swap-sides" or (word in SWAPS and stays)
