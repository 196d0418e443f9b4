"""The matches that tournaments have played, kept under digests of their players."""

import collections
import dataclasses
import json
import logging
import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from agents.agent import Agent, SearchingAgent
from agents.search import SearchSettings
from envs.typed_keys import untyped
from gibbszero import files
from gibbszero.buckets.folders import fetched
from gibbszero.buckets.results import publish
from gibbszero.evaluation.arena.elo import Evidence
from gibbszero.evaluation.arena.result import MatchResult, Record
from gibbszero.evaluation.arena.settings import MatchSettings
from gibbszero.layout import CONFIG, MODEL_PARAMS, RATINGS_FOLDER
from gibbszero.players.inert import inert_in_search
from gibbszero.players.loading import run_of
from gibbszero.players.player import Player
from gibbszero.runs import edits, sources
from gibbszero.runs.run import Run

MATCHES = f"{RATINGS_FOLDER}/matches.jsonl"
_CONDITIONS = ("games", "seed", "openings", "opening_moves", "temperature", "clock")
_LOCK_SECONDS = 60
_log = logging.getLogger("gibbszero")


class Entry(NamedTuple):
    """One match, as its first player saw it. One that format 1 stored has no records."""

    players: tuple[str, str]
    evidence: Evidence
    records: tuple[Record, ...]

    @property
    def black(self) -> float | None:
        """Black's score, whoever had it."""
        return float(np.sign([one.result for one in self.records]).mean() + 1) / 2 if self.records else None


def identity(side: Agent | Player) -> str:
    """A digest of all that an agent plays by, the user's code included, and of nothing else.

    So twins, such as a fork and its source, are one player. Our own code counts here by its name alone. There
    is no telling what a Player, such as an outside engine, plays by, so each is unlike any other.
    """
    if not isinstance(side, Agent):
        return secrets.token_hex(8)
    if isinstance(side, SearchingAgent):
        idle = {name: getattr(SearchSettings, name) for name in inert_in_search(side.search, side.env)}
        side = side.replace(search=dataclasses.replace(side.search, **idle))
    leaves, structure = jax.tree.flatten(side)
    described = re.sub(r" at 0x[0-9a-f]+", "", repr((structure, edits.play_digests(side))))
    # Stored matches were named before `search.noise_alpha_by` was a setting, so its default is left out.
    described = described.replace(f" {SearchSettings.noise_alpha_by!r},", "")
    return sources.digest(b"".join([described.encode(), *map(_as_bytes, leaves)]))


def _as_bytes(leaf: Any) -> bytes:
    return (np.asarray(leaf, np.float32) if np.isscalar(leaf) else np.asarray(untyped(leaf))).tobytes()


def run_behind(side: object) -> Run | None:
    """The run that a name means, in whose folder matches are kept. A model is no run."""
    if not isinstance(side, str | os.PathLike) or (place := run_of(side)[0]) is None:
        return None
    folder = fetched(place)
    return Run(folder) if (folder / CONFIG).is_file() and not (folder / MODEL_PARAMS).exists() else None


class Ledger:
    """The matches of these settings in all these folders. Threads and processes may share them.

    The first folder keeps all that a tournament uses. If it is read-only, the last keeps the new ones.
    """

    def __init__(self, folders: Sequence[Path], settings: Mapping[str, Any]) -> None:
        self._paths = [folder / MATCHES for folder in folders]
        self._conditions = {name: settings[name] for name in _CONDITIONS}
        writable = (path for path in (self._paths[0], self._paths[-1]) if _can_append(path))
        self._target = next(writable, None)

    def among(self, players: Mapping[str, str]) -> list[Entry]:
        """One for each pair that has met, of these identities with these programs.

        A match under a clock is never the same twice.
        """
        if self._conditions["clock"] is not None:
            return []
        found: dict[frozenset[str], Entry] = {}
        for path in self._paths:
            for row, entry in self._read(path, players):
                pair = frozenset(entry.players)
                if pair not in found or (entry.records and not found[pair].records):
                    found[pair] = entry
                    if self._target == self._paths[0] and path != self._target:
                        self._append(row)
        return list(found.values())

    def seed(self, players: Sequence[str]) -> int:
        """Each match has openings of its own, so that their luck averages out over a tournament."""
        return int(sources.digest(json.dumps([players, self._conditions]).encode())[:8], 16)

    def add(self, players: tuple[str, str], programs: Sequence[str], result: MatchResult) -> Entry:
        entry = Entry(players, result.evidence, result.records)
        row = {"players": players, "programs": programs, "names": result.names, "settings": self._conditions}
        self._append(row | entry.evidence._asdict() | {"records": list(map(_plain, entry.records))})
        return entry

    def publish(self) -> None:
        publish(self._paths[0])

    def _read(self, path: Path, players: Mapping[str, str]) -> Iterator[tuple[dict[str, Any], Entry]]:
        """A line at a time, since the file only grows. A damaged line costs no more than its match."""
        if not path.is_file():
            return
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    row = _migrated(json.loads(line))
                    programs = [players.get(one) for one in row["players"]]
                    is_current = None not in programs and row.get("programs", programs) == programs
                    if is_current and row["settings"] == self._conditions:
                        yield row, _entry(row)
                except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                    if line.strip() and line.endswith(b"\n"):  # The last may be cut short.
                        _log.warning("Line %d of %s is damaged, so its match is left out", number, path)

    def _append(self, row: dict[str, Any]) -> None:
        if path := self._target:
            with files.locked(path.with_name(".lock"), "it is being rated by another process", _LOCK_SECONDS):
                _end_last_line(path)
                files.append_row(path, row)


def _can_append(path: Path) -> bool:
    return files.is_writable(path) and files.is_writable(path.parent)


def _end_last_line(path: Path) -> None:
    """A line that a kill cut short is dropped."""
    with path.open("a+b") as file:
        file.seek(max(file.tell() - 1, 0))
        if file.read() in (b"", b"\n"):
            return
        file.seek(0)
        last = collections.deque(file, maxlen=1).pop()
        if files.parse_row(last.decode(errors="replace")) is None:
            file.truncate(file.tell() - len(last))
        else:
            file.write(b"\n")


def _entry(row: dict[str, Any]) -> Entry:
    first, second = row["players"]
    games, score, worth = (float(row[name]) for name in Evidence._fields)
    if not (games > 0 and 0 <= score <= 1 and worth > 0):
        raise ValueError("no match has this result")
    return Entry((first, second), Evidence(games, score, worth), tuple(map(_record, row["records"])))


def _plain(record: Record) -> dict[str, Any]:
    values = record._asdict() | {"start": sources.digest(record.start)[:8]}
    return {name: value for name, value in values.items() if value not in (None, "")}


def _record(values: dict[str, Any]) -> Record:
    return Record(**values)._replace(moves=tuple(values["moves"]), start=values["start"].encode())


def _migrated(row: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named a match by its players, games, simulations and seed, and kept only the result."""
    if "match" not in row:
        return row
    first, second, games, _, seed = row["match"].split()
    usual = MatchSettings(games=int(games), seed=int(seed))
    settings = {name: getattr(usual, name) for name in _CONDITIONS}
    return row | {"players": [first, second], "settings": settings, "records": []}
