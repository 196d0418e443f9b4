"""Where one list of moves ends and the next begins."""

import re
from typing import NamedTuple

from envs import BoardEnv, Env, GameError
from gibbszero.records import move_lists
from gibbszero.records.game import GameRecord

_FIRST_NUMBER = re.compile(r"1[.)](?!\.)")
_SURELY_WRAPPED = 10  # Two games of this many moves would share a point.


class _Line(NamedTuple):
    text: str
    header: str
    words: list[str]


def split(text: str, env: Env | None) -> list[str]:
    """A text for each game, for `move_lists.read`. A `# game:` line holds until the next."""
    games: list[str] = []
    named: list[_Line] = []
    for block in _blocks(text):
        named = [line for line in block if line.header == "game"] or named
        facts = [*named, *(line for line in block if line.header not in ("", "game"))]
        lines = [line for line in block if line.words]
        if len(lines) > 1 and _is_a_game_each(named, lines[0], lines[1], env):
            games += [_joined(*facts, lines[0]), *(_joined(*named, line) for line in lines[1:])]
        else:
            games.append(_joined(*facts, *(line for line in block if not line.header)))
    return games


def _joined(*lines: _Line) -> str:
    return "\n".join(line.text for line in lines)


def _blocks(text: str) -> list[list[_Line]]:
    """A game starts where headers come again after moves, or where the moves' numbers start again."""
    texts = filter(None, map(str.strip, text.split("\n")))
    lines = [_Line(text, move_lists.header_of(text)[0], move_lists.words_of(text)) for text in texts]
    last = max((number for number, line in enumerate(lines) if line.words), default=0)
    blocks: list[list[_Line]] = [[]]
    moved, headers = False, set[str]()
    for number, line in enumerate(lines):
        heads_a_game = line.header in headers or (line.header not in ("", "result") and number < last)
        if moved and ((heads_a_game and line.header != "comment") or _FIRST_NUMBER.match(line.text)):
            blocks.append([])
            moved, headers = False, set()
        blocks[-1].append(line)
        moved, headers = moved or bool(line.words), headers | {line.header} - {""}
    return blocks


def _is_a_game_each(named: list[_Line], first: _Line, second: _Line, env: Env | None) -> bool:
    """Whether a block has a game on each line, by its first two. Refuses a layout that reads both ways."""

    def legal(words: list[str]) -> GameRecord | None:
        try:
            return move_lists.read(f"{_joined(*named)}\n{' '.join(words)}", env)
        except GameError:
            return None

    moves = [
        [move for word in line.words for move in move_lists.split_word(word)] for line in (first, second)
    ]
    run_together = all(
        len(line.words) == 1 < len(own) for line, own in zip((first, second), moves, strict=True)
    )
    if (len(moves[0]) < 3 and not run_together) or not (alone := legal(second.words)):
        return False
    if not isinstance(alone.env, BoardEnv):
        return False
    if not legal(["".join(moves[0] + moves[1])] if run_together else moves[0] + moves[1]):
        return run_together or (legal(moves[0]) is not None and not legal([*moves[0], moves[1][0]]))
    looks_wrapped = not run_together and (named or len(moves[0]) >= _SURELY_WRAPPED)
    if looks_wrapped or second.text[0].isdigit() or min(map(len, moves)) < 3:
        return False
    raise GameError(
        "its lines could be one game or a game each: put one game's moves on one line, "
        "or start each game with `1.` or a `# game:` line"
    )
