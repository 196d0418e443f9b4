"""Othello games in PGN, the notation that comes from chess."""

import re

from envs import GameError, Othello
from gibbszero.records.game import GameRecord, check_length, result_text
from gibbszero.records.move_lists import split_word

_STRAY_QUOTE = r'"(?![ \t]*\])[^"\\\n\[]*+'  # Many programs do not escape one. It stops at the next tag.
_TAG = rf'\[[ \t]*(?P<name>\w{{1,64}})[ \t]+"(?P<value>(?:[^"\\\n]|\\.)*+(?:{_STRAY_QUOTE})*+)"[ \t]*\]'
_TOKEN = re.compile(
    rf"{_TAG}|\{{[^{{}}]*+\}}|[;%].*|\$\d+|[!?,]+|\d++\.+"  # Without a group: comments, judgements, numbers.
    r"|(?P<result>\d++-\d++|1/2-1/2|\*)|(?P<word>[\w@-]+|\S)"
)
_DISCS = re.compile(r"([0-9]{1,2})-([0-9]{1,2})")


def is_pgn(text: str) -> bool:
    return bool(re.match(rf"(?:\s|[;%].*)*+{_TAG}", text))


def split(text: str) -> list[str]:
    """A game ends with its result, or where tags follow its moves or repeat."""
    starts, moved, ended, tags = [0], False, False, set[str]()
    for token in _TOKEN.finditer(text):
        name = (token["name"] or "").lower()
        if (name and (moved or name in tags)) or (ended and (name or token["word"])):
            starts.append(token.start())
            moved, ended, tags = False, False, set()
        moved, ended = moved or bool(token["word"]), ended or bool(token["result"])
        tags.add(name)
    return [text[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]


def read(text: str) -> GameRecord:
    """The main line of one game."""
    tags: dict[str, str] = {}
    moves: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        if token["name"]:
            tags[token["name"].lower()] = re.sub(r"\\(.)", r"\1", token["value"]).strip()
        elif token["result"]:
            tags.setdefault("result", token["result"])
        elif (word := token["word"]) in ("(", ")"):
            depth += 1 if word == "(" else -1
        elif word and not depth:
            moves += split_word(word.lower().replace("@@", "pass"))
        if depth < 0:
            break
    if depth:
        raise GameError("it is not valid PGN: a variation's brackets do not match")
    if "fen" in tags:
        raise GameError("it is PGN that starts from a position (FEN), which is not supported")
    check_length(moves)
    env, black, white = Othello(), tags.get("black", ""), tags.get("white", "")
    record = GameRecord(env, (), black, white, _result(env, tags.get("result", "")), tags.get("event", ""))
    try:
        return record.played((None, move) for move in moves)
    except GameError as error:
        raise GameError(f"PGN is read for Othello, and not for chess or other games: {error}") from None


def _result(env: Othello, text: str) -> str:
    """Discs, Black's first, become a margin. Programs differ on whose win `1-0` is, so it stays."""
    if (discs := _DISCS.fullmatch(text)) and int(discs[1]) + int(discs[2]) > 1:
        return result_text(env, margin := int(discs[1]) - int(discs[2]), margin)
    return {"*": "", "1/2-1/2": "0"}.get(text, text)
