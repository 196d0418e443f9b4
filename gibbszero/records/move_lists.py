"""A game as its moves in the game's own notation, such as an Othello transcript or a Renju move list."""

import dataclasses
import re
from typing import Any

import envs
from envs import BoardEnv, Env, GameError, tools_of
from envs.registry import GAMES, with_options
from envs.specs import split_spec
from gibbszero.files import parse_row
from gibbszero.records.game import MOST_MOVES, GameRecord
from gibbszero.records.guessing import is_transcript, likely_game

_TEXTS = ("black", "white", "result", "comment")
_HEADER = re.compile(r"#\s*(game|deal|black|white|result|comment)\s*:(.*)", re.IGNORECASE)
_POINT = r"[a-z][0-9]{1,2}"
_PASSES = ("--", "pa", "ps")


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


def read(text: str, env: Env | None) -> GameRecord:
    facts: dict[str, str] = {}
    words: list[str] = []
    for line in map(str.strip, text.split("\n")):
        if header := _HEADER.fullmatch(line):
            name, value = header[1].lower(), header[2].strip()
            facts[name] = f"{facts[name]}\n{value}" if name in facts else value
        words += (
            re.sub(r"(?<![\w-])[0-9]{1,5}[.)]", " ", line.partition("#")[0]).lower().replace(",", " ").split()
        )
    if not words and "game" not in facts:
        raise GameError("it holds no moves")
    return _record(facts, words, env)


def read_row(line: str, env: Env | None) -> GameRecord:
    """A JSON object with `moves`, as in a run's saved games. It may set the game's `size` and the like."""
    row = parse_row(line) or {}
    moves = row.get("moves")
    if not isinstance(moves, str | list):
        raise GameError("a line is not a JSON object with moves")
    words = moves.lower().split() if isinstance(moves, str) else moves
    env = env or (envs.Go() if "komi" in row else None)
    if env and (options := {key: row[key] for key in dataclasses.asdict(env) if key in row}):
        env = with_options(env, **options)
    return _record({key: str(row[key]) for key in ("game", "deal") if key in row}, words, env)


def _record(facts: dict[str, str], words: list[Any], given: Env | None) -> GameRecord:
    named = _named_game(facts["game"], given) if "game" in facts else None
    if isinstance(named or given, BoardEnv | None):
        count, words = len(words), [move for word in words for move in _split(word)]
        given = None if count == 1 < len(words) and is_transcript(words, given) else given
    if len(words) >= MOST_MOVES:
        raise GameError(f"it has {len(words):,} moves, and the limit is {MOST_MOVES - 1:,}")
    env = named or likely_game(words, given)
    deal = facts.get("deal")
    if env.has_chance and not (deal and re.fullmatch("[0-9]{1,10}", deal) and int(deal) < 2**32):
        raise GameError("a game of chance needs its deal, a whole number below 2^32, as in `# deal: 7`")
    texts: dict[str, Any] = {name: facts.get(name, "") for name in _TEXTS}
    record = GameRecord(env, deal=int(deal) if deal and env.has_chance else None, **texts)
    return record.played((None, word) for word in words)


def _split(word: Any) -> list[Any]:
    """Points that are run together, as in f5d6c3."""
    if not isinstance(word, str) or not re.fullmatch(f"(?:{_POINT}|pass|{'|'.join(_PASSES)})++", word):
        return [word]
    return ["pass" if move in _PASSES else move for move in re.findall(f"{_POINT}|pass|..", word)]


def _named_game(spec: str, given: Env | None) -> Env:
    """A record never makes us import a module."""
    if given and spec == envs.spec_of(given):
        return given
    if split_spec(spec)[0].lower().partition(":")[0] not in GAMES or (
        ":" in split_spec(spec)[0] and not spec.lower().startswith("pgx:")
    ):
        raise GameError(
            f"its game, {spec[:80]!r}, is not one of ours: give that same game with --game, or env= in Python"
        )
    return envs.from_spec(spec)
