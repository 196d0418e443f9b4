"""The matches that tournaments have played, kept under digests of their players."""

import contextlib
import dataclasses
import json
import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from agents.agent import Agent, SearchingAgent
from agents.search import SearchSettings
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

    So no kept match is ever stale, and twins such as a fork and its source are one player. There is no
    telling what a Player, such as an outside engine, plays by, so each is unlike any other.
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
    numbers = (np.asarray(leaf, np.float32 if np.isscalar(leaf) else None).tobytes() for leaf in leaves)
    return sources.digest(b"".join([described.encode(), *numbers]))


def run_behind(side: object) -> Run | None:
    """The run that a name means, in whose folder matches are kept. A model is no run."""
    if not isinstance(side, str | os.PathLike) or (place := run_of(side)[0]) is None:
        return None
    folder = fetched(place)
    return Run(folder) if (folder / CONFIG).is_file() and not (folder / MODEL_PARAMS).exists() else None


class Ledger:
    """The matches of these settings in all these folders. New ones go into the first, if it is writable."""

    def __init__(self, folders: Sequence[Path], settings: Mapping[str, Any]) -> None:
        self._folders, self._path = folders, folders[0] / MATCHES
        self._conditions = {name: settings[name] for name in _CONDITIONS}
        self._writable = files.is_writable(self._path.parent)

    @contextlib.contextmanager
    def held(self) -> Iterator[Self]:
        lock = files.locked(self._path.with_name(".lock"), "it is being rated by another process")
        with lock if self._writable else contextlib.nullcontext():
            if self._writable and files.is_cut_short(self._path):
                files.write_rows(self._path, files.read_rows(self._path))
            yield self
            publish(self._path)

    def among(self, players: Mapping[str, object]) -> list[Entry]:
        """One for each pair of them that has met. A match under a clock is never the same twice."""
        found: dict[frozenset[str], Entry] = {}
        for folder in self._folders if self._conditions["clock"] is None else ():
            for row in map(_migrated, files.read_rows(folder / MATCHES)):
                if row.get("settings") == self._conditions and all(one in players for one in row["players"]):
                    records = tuple(map(_record, row["records"]))
                    evidence = Evidence(*(row[name] for name in Evidence._fields))
                    entry = Entry(tuple(row["players"]), evidence, records)
                    found.setdefault(frozenset(entry.players), entry)
        return list(found.values())

    def seed(self, players: tuple[str, str]) -> int:
        """Each match has openings of its own, so that their luck averages out over a tournament."""
        return int(sources.digest(json.dumps([players, self._conditions]).encode())[:8], 16)

    def add(self, players: tuple[str, str], result: MatchResult) -> Entry:
        entry = Entry(players, result.evidence, result.records)
        if self._writable:
            row = {"players": players, "names": result.names, "settings": self._conditions}
            records = [_plain(record) for record in entry.records]
            files.append_row(self._path, row | entry.evidence._asdict() | {"records": records})
        return entry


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
