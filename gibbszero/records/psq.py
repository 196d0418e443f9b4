"""Piskvork's .psq, in which Gomocup publishes its games."""

import re

from envs import Env, GameError, Renju
from envs.renju.tools import rule_named
from gibbszero.records.game import GameRecord, check_length

_HEADER = re.compile(r"piskvorky\s+([0-9]{1,9})\s*x\s*([0-9]{1,9})\b(.*)", re.IGNORECASE)
_MOVE = re.compile(r"(-?[0-9]{1,9})\s*,\s*(-?[0-9]{1,9})(?:\s*,\s*-?[0-9]+)?")
_LEAGUE = re.compile(r"-?[0-9]+\s*,\s*([a-z].*)", re.IGNORECASE)


def is_psq(text: str) -> bool:
    return text.lstrip()[:9].lower() == "piskvorky"


def split(text: str) -> list[str]:
    return re.split(r"(?i)\n(?=[ \t]*piskvorky +[0-9]+x)", text.lstrip())


def read(text: str, given: Env | None = None) -> GameRecord:
    """After the header come `x,y,milliseconds` from 1 at the top left, then perhaps two names and a league.

    The rule is the one that the league names, or else the given game's, or else Piskvork's default.
    """
    first, *lines = filter(None, map(str.strip, text.split("\n")))
    if not (header := _HEADER.fullmatch(first)):
        raise GameError(f"Piskvork's first line gives the board, as in `Piskvorky 15x15`, not {first[:40]!r}")
    if (size := int(header[1])) != int(header[2]):
        raise GameError(f"its board, {header[1]}x{header[2]}, is not square")
    count = next((number for number, line in enumerate(lines) if not _MOVE.fullmatch(line)), len(lines))
    check_length(lines[:count])
    rule, names = given.rule if isinstance(given, Renju) else "freestyle", []
    for line in lines[count:]:
        if league := _LEAGUE.fullmatch(line):
            rule = rule_named(league[1], rule)
        elif re.search(r"[^\W\d]", line) and not re.match(r"[0-9]+\s*,", line):
            names.append(line)
        elif not re.fullmatch("-?[0-9]+", line):  # A number alone is how the game ended.
            raise GameError(f"move {count + 1}: expected x,y,milliseconds, not {lines[count][:40]!r}")
    second_began = re.search(r":\s*[0-9]+\s*,\s*1$", header[3])
    black, white = names[:: -1 if second_began else 1] if len(names) == 2 else ("", "")
    actions = [_action(number, line, size) for number, line in enumerate(lines[:count], 1)]
    return GameRecord(Renju(size, rule), (), black, white).played((None, action) for action in actions)


def _action(number: int, line: str, size: int) -> int:
    x, y = map(int, line.split(",")[:2])
    if not (1 <= x <= size and 1 <= y <= size):
        raise GameError(f"move {number}: {x},{y} is off the board: x and y run from 1 to {size}")
    return (y - 1) * size + x - 1
