"""A game as its moves in the game's own notation, such as an Othello transcript or a Renju move list."""

import contextlib
import dataclasses
import re
from typing import Any

import envs
from envs import BoardEnv, Env, GameError, tools_of
from envs.registry import from_imported_spec, with_options
from gibbszero.files import parse_row
from gibbszero.records.game import GameRecord, check_length
from gibbszero.records.guessing import is_transcript, likely_game

_TEXTS = ("black", "white", "result", "comment")
_HEADER = re.compile(r"#\s*(game|deal|black|white|result|comment)\s*:(.*)", re.IGNORECASE)
_POINT = r"[a-z][0-9]{1,2}"
_PASSES = ("--", "pa", "ps")
_RUN = re.compile(f"(?:{_POINT}|pass|{'|'.join(_PASSES)})++")
_NUMBER = re.compile(r"(?<![\w-])[0-9]{1,5}(?:\.+|\))")


def write(record: GameRecord) -> str:
    """A transcript of a game with silent passes is one word, and needs no header to be recognised."""
    if record.setup:
        raise GameError("a list of moves cannot hold the stones that this game starts with: save it as SGF")
    env, known, names = record.env, tools_of(record.env), record.move_names()
    compact = known.gtp_off_board is None
    facts = {
        "game": "" if compact and names else envs.spec_of(env),
        "deal": "" if record.deal is None else str(record.deal),
    }
    facts |= {name: getattr(record, name) for name in _TEXTS}
    lines = [f"# {name}: {line}" for name, text in facts.items() for line in text.splitlines()]
    if compact:  # Only a last pass has no later move to show it.
        names = [name for number, name in enumerate(names, 1) if name != "pass" or number == len(names)]
    return "\n".join([*lines, ("" if compact else " ").join(names)]) + "\n"


def header_of(line: str) -> tuple[str, str]:
    """The name and value of a line such as `# black: Ann`. Both are empty for any other line."""
    header = _HEADER.fullmatch(line)
    return (header[1].lower(), header[2].strip()) if header else ("", "")


def words_of(line: str) -> list[str]:
    """Without its comment and the moves' numbers."""
    return _NUMBER.sub(" ", line.partition("#")[0]).lower().replace(",", " ").split()


def strange_start(text: str, env: Env | None) -> str | None:
    """The first word of a list that names no game, if it looks like a move of no game."""
    lines = [line.strip() for line in text.split("\n")]
    first = next((words[0] for line in lines if (words := words_of(line))), None)
    if first is None or _RUN.fullmatch(first) or any(header_of(line)[0] == "game" for line in lines):
        return None
    if env:
        with contextlib.suppress(GameError):
            env.parse_move(env.split_moves(first)[0])
            return None
    return first


def read(text: str, env: Env | None) -> GameRecord:
    facts: dict[str, str] = {}
    words: list[str] = []
    lines = [line.strip() for line in text.split("\n")]
    for line in lines:
        name, value = header_of(line)
        if name:
            facts[name] = f"{facts[name]}\n{value}" if name in facts else value
        words += words_of(line)
    named = _named_game(facts, env)
    if (game := named or env) and game.format_move(0).isdecimal():
        _check_numbers(lines)
    if not words and not named:
        raise GameError("it holds no moves")
    return _record(facts, words, named, env, {})


def _check_numbers(lines: list[str]) -> None:
    """Where moves are numbers, a full stop could hide one. Real numbers count up from the list's start."""
    text = " ".join(line.partition("#")[0] for line in lines).replace(",", " ")
    (start, *moves), before = _NUMBER.split(text), None
    for mark, after in zip(_NUMBER.findall(text), moves, strict=True):
        number = int(mark.rstrip(".)"))
        fits = not start.strip() if before is None else number - before in (1, 0 if ".." in mark else 1)
        if not (fits and after.strip()):
            raise GameError(f"{mark!r} might be a move or a move's number")
        before = number


def rows_of(text: str) -> list[Any]:
    """One for each game of JSON Lines. A stored run may have a line for each generation, with its `games`."""
    rows = [parse_row(line) for line in text.split("\n") if line.strip()]
    if not (rows[0] and "generation" in rows[0] and isinstance(rows[0].get("games"), list)):
        return rows
    if rows[-1] is None:  # A kill cut it short.
        rows.pop()
    listed = (row and row.get("games") for row in rows)
    return [game for games in listed for game in (games if isinstance(games, list) else [None])]


def read_row(row: Any, env: Env | None) -> GameRecord:
    """A JSON object with `moves`, as in a run's saved games. It may set the game's `size` and the like."""
    row = row if isinstance(row, dict) else {}
    row = {key.lower(): value for key, value in row.items()} | row
    moves = row.get("moves")
    if not isinstance(moves, str | list):
        raise GameError("a line is not a JSON object with moves")
    words = moves.lower().split() if isinstance(moves, str) else moves
    env = env or (envs.Go() if "komi" in row else None)
    facts: dict[str, str] = {key: str(row[key]) for key in ("game", "deal") if key in row}
    env = env and _as_in(row, env)
    return _record(facts, words, _named_game(facts, env), env, row)


def _as_in(row: dict[str, Any], env: Env) -> Env:
    """The game with the options that a row gives."""
    options = {key: row[key] for key in dataclasses.asdict(env) if key in row and key != "game"}
    return with_options(env, **options) if options else env


def _record(
    facts: dict[str, str], words: list[Any], named: Env | None, given: Env | None, row: dict[str, Any]
) -> GameRecord:
    if isinstance(named or given, BoardEnv | None):
        count, words = len(words), [move for word in words for move in split_word(word)]
        given = None if count == 1 < len(words) and is_transcript(words, given) else given
    elif game := named or given:
        if game.format_move(0) == "1" and any(type(word) is int for word in words):
            raise GameError("a bare number might be a move or an action here: write each move in quotes")
        words = [move for word in words for move in (game.split_moves(word) if type(word) is str else [word])]
    check_length(words)
    env = _as_in(row, named or likely_game(words, given))
    deal = facts.get("deal")
    if env.has_chance and not (deal and re.fullmatch("[0-9]{1,10}", deal) and int(deal) < 2**32):
        raise GameError("a game of chance needs its deal, a whole number below 2^32, as in `# deal: 7`")
    texts: dict[str, Any] = {name: facts.get(name, "") for name in _TEXTS}
    record = GameRecord(env, deal=int(deal) if deal and env.has_chance else None, **texts)
    return record.played((None, word) for word in words)


def split_word(word: Any) -> list[Any]:
    """Points that are run together, as in f5d6c3."""
    if not isinstance(word, str) or not _RUN.fullmatch(word):
        return [word]
    return ["pass" if move in _PASSES else move for move in re.findall(f"{_POINT}|pass|..", word)]


def _named_game(facts: dict[str, str], given: Env | None) -> Env | None:
    """A record never makes us import a module."""
    if (spec := facts.get("game")) is None:
        return None
    return given if given and spec == envs.spec_of(given) else from_imported_spec(spec)
