"""The one tournament, under every rating."""

import collections
import dataclasses
import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax

from agents.agent import Agent, SearchingAgent
from agents.settings import changed
from envs import Env, spec_of
from envs.compiler.platforms import accelerated
from gibbszero import files
from gibbszero.errors import UsageError, as_usage_error, suggestion
from gibbszero.evaluation.arena.fit import Result, groups
from gibbszero.evaluation.arena.ledger import Entry, Ledger, identity, run_behind
from gibbszero.evaluation.arena.match import Side, cache_for_series, match
from gibbszero.evaluation.arena.pairing import next_round
from gibbszero.evaluation.arena.settings import TournamentSettings
from gibbszero.evaluation.arena.standings import Tournament
from gibbszero.evaluation.grading.labels import search_label
from gibbszero.hardware.devices import own_cores
from gibbszero.players.loading import load_sides
from gibbszero.players.player import Player
from gibbszero.runs import sources, stale
from gibbszero.runs.run import Run

_MOST_THREADS = 8
_log = logging.getLogger("gibbszero")


def tournament(
    agents: Iterable[Side | Run] | Mapping[str, Side | Run],
    env: Env | str | None = None,
    anchor: Side | Run | None = None,
    games: int | None = None,
    *,
    pairs: Iterable[tuple[str, str]] | None = None,
    out: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> Tournament:
    """Rates agents on one scale, and plays only the matches that are not kept from before.

    Args:
      agents: agents, players or their names; or a dict of them, by the names that they are to have.
      env: the game for those given by name; by default that of a trained one.
      anchor: the one of them that has 0 Elo; by default the first.
      games: in each match, rounded up to an even number; by default 64.
      pairs: the names of those who meet, in place of the tournament's own choice.
      out: a folder for the games; by default that of the first run among the agents, or else a cache.
      settings: those of `match`; `opponents`, how many others each agent meets at least (12); and
        `advantage`, whether the fit allows for the first move's (true).
    """
    with as_usage_error():
        chosen = changed(TournamentSettings(), games=games, **settings)
    pool = _named(agents)
    if len(pool) < 2:
        raise UsageError(f"a tournament needs at least two agents, not {len(pool)}")
    folders = [] if out is None else [_checked_folder(out)]
    folders += [run.path for run in map(run_behind, pool.values()) if run]
    return hold(pool, env, _anchor(pool, anchor), chosen, folders, pairs or (), only_pairs=pairs is not None)


def hold(
    pool: Mapping[str, Side],
    env: Env | str | None,
    anchor: str,
    settings: TournamentSettings,
    folders: Sequence[Path],
    pairs: Iterable[tuple[str, str]] = (),
    only_pairs: bool = False,
) -> Tournament:
    """`pairs` meet in any case. Matches are looked up in all the folders, and kept in the first."""
    with as_usage_error(), load_sides(list(pool.values()), env, settings.timeout) as loaded:
        sides, game = dict(zip(pool, loaded, strict=True)), loaded[0].env
        stale.forget_edited({type(game), *map(type, loaded)})
        cache = files.users_folder() / "tournaments" / sources.digest(spec_of(game).encode())
        ledger = Ledger(list(dict.fromkeys([*folders, cache])), settings.of_match())
        venue = _Venue(sides, settings, ledger)
        asked = venue.numbered(pairs)
        if only_pairs:
            venue.keep_only(asked)
        venue.play(asked)
        while not only_pairs and (chosen := next_round(venue.size, venue.results(), settings.opponents)):
            venue.play(chosen)
        venue.replay_without_records()
        venue.tell_colours_apart()
        ledger.publish()
        searches = {name: search_label(_as_played(side, settings)) for name, side in sides.items()}
    records = {pair: entry.records for pair, entry in sorted(venue.entries.items()) if entry.records}
    held = Tournament(game, anchor, venue.players, searches, venue.results(), records)
    kept = len(venue.entries) - venue.played
    _log.info("Rated from %d matches: %d played, %d cached", len(venue.entries), venue.played, kept)
    _explain(held)
    return held


class _Venue:
    """A tournament's players, by number, and their matches so far."""

    def __init__(self, sides: Mapping[str, Agent | Player], settings: TournamentSettings, ledger: Ledger):
        digests = {id(side): identity(side) for side in sides.values()}
        self._digests = list(dict.fromkeys(digests.values()))
        numbers = {digest: number for number, digest in enumerate(self._digests)}
        self.players = {name: numbers[digests[id(side)]] for name, side in sides.items()}
        self._names = {number: name for name, number in reversed(self.players.items())}
        self._sides, self._settings, self._ledger = sides, settings.of_match(), ledger
        # These decide a match's seats and seed. A Player's digest is new each time, so its name serves.
        self._keys = [
            digest if isinstance(self._side(number), Agent) else self._names[number]
            for digest, number in numbers.items()
        ]
        self.size, self.played, self._fits_advantage = len(numbers), 0, settings.advantage
        self.entries: dict[tuple[int, int], Entry] = {
            (numbers[entry.players[0]], numbers[entry.players[1]]): entry for entry in ledger.among(numbers)
        }

    def numbered(self, pairs: Iterable[tuple[str, str]]) -> list[tuple[int, int]]:
        """Without those of twins."""
        named = [tuple(map(str, pair)) if isinstance(pair, Iterable) else (pair,) for pair in pairs]
        for pair in named:
            if len(pair) != 2 or not set(pair) <= self.players.keys():
                raise UsageError(f"each of pairs must be the names of two of the agents, not {pair}")
        return [(self.players[a], self.players[b]) for a, b in named if self.players[a] != self.players[b]]

    def keep_only(self, pairs: Sequence[tuple[int, int]]) -> None:
        """Refuses pairs that leave some players off the others' scale."""
        group = groups(self.size, pairs)
        if apart := [name for name, number in self.players.items() if group[number]]:
            raise UsageError(f"no chain of pairs connects {', '.join(apart)} to {self._names[0]}")
        wanted = set(map(frozenset, pairs))
        self.entries = {
            pair: entry
            for pair, entry in self.entries.items()
            if frozenset(pair) in wanted or pair[0] == pair[1]
        }

    def results(self) -> list[Result]:
        return [
            Result(first, second, entry.evidence, entry.black if self._fits_advantage else None)
            for (first, second), entry in sorted(self.entries.items())
            if first != second
        ]

    def replay_without_records(self) -> None:
        """Format 1's matches cannot allow for the first move, so they share no scale with those that do."""
        older = [pair for pair, entry in self.entries.items() if not entry.records]
        if len(older) < len(self.entries):
            self.entries = {pair: entry for pair, entry in self.entries.items() if entry.records}
            self.play(older)

    def tell_colours_apart(self) -> None:
        """Unless some matches form a ring of odd length, no Black can be compared with every other.

        An agent's match against itself is such a ring.
        """
        met = [(a, b) for (a, b), entry in self.entries.items() if entry.records]
        seats = [(a, self.size + b) for pair in met for a, b in (pair, pair[::-1])]
        agents = [number for number in range(self.size) if isinstance(self._side(number), Agent)]
        if met and agents and groups(2 * self.size, seats).max() == 1:
            self.play([(agents[0], agents[0])])

    def play(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Each pair that has not met yet. Who is first in it does not depend on the order of the pool."""
        ordered = ((a, b) if self._keys[a] <= self._keys[b] else (b, a) for a, b in pairs)
        new = [(a, b) for a, b in dict.fromkeys(ordered) if not {(a, b), (b, a)} & self.entries.keys()]
        together = list(filter(self._shares_the_cpu, new))
        self.entries |= {pair: self._match(pair) for pair in new if not self._shares_the_cpu(pair)}
        threads = ThreadPoolExecutor(min(_MOST_THREADS, len(own_cores())))
        try:
            self.entries.update(zip(together, threads.map(self._match, together), strict=True))
        finally:
            threads.shutdown(cancel_futures=True)
        self.played += len(new)

    def _side(self, number: int) -> Agent | Player:
        return self._sides[self._names[number]]

    def _shares_the_cpu(self, pair: tuple[int, int]) -> bool:
        """One match keeps only one CPU core busy, so networks play several at once."""
        are_networks = all(isinstance(self._side(number), SearchingAgent) for number in pair)
        return are_networks and not self._settings["clock"] and not accelerated(jax.local_devices()[0])

    def _match(self, pair: tuple[int, int]) -> Entry:
        """It is kept as soon as it ends, whatever becomes of those beside it."""
        a, b = pair
        settings = dict(self._settings, seed=self._ledger.seed((self._keys[a], self._keys[b])))
        if settings["cache"] == "auto" and settings["games"]:
            settings["cache"] = cache_for_series(map(self._side, pair), settings["games"])
        result = match(self._side(a), self._side(b), **settings)
        named = dataclasses.replace(result, names=(self._names[a], self._names[b]))
        return self._ledger.add((self._digests[a], self._digests[b]), named)


def _checked_folder(out: str | os.PathLike[str]) -> Path:
    folder = files.as_path(out)
    if folder.is_file() or not files.is_writable(folder):
        raise UsageError(f"the games cannot be kept in {folder}: it must be a folder that you may write to")
    return folder


def _named(agents: Iterable[Side | Run] | Mapping[str, Side | Run]) -> dict[str, Side]:
    if isinstance(agents, str) or not isinstance(agents, Iterable):
        raise UsageError(f"a tournament needs a list of agents, not one {type(agents).__name__}")
    if isinstance(agents, Mapping):
        return {str(name): _as_side(side) for name, side in agents.items()}
    sides = list(map(_as_side, agents))
    names = [
        os.fspath(side) if isinstance(side, str | os.PathLike) else f"agent {place}"
        for place, side in enumerate(sides)
    ]
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise UsageError(f"{repeated[0]} is among the agents twice")
    return dict(zip(names, sides, strict=True))


def _as_side(side: Side | Run) -> Side:
    return side.path if isinstance(side, Run) else side


def _anchor(pool: Mapping[str, Side], anchor: Side | Run | None) -> str:
    if anchor is None:
        return next(iter(pool))
    given = _as_side(anchor)
    text = os.fspath(given) if isinstance(given, str | os.PathLike) else type(given).__name__
    if text in pool:
        return text
    for name, side in pool.items():
        if side is given or (isinstance(side, str | os.PathLike) and os.fspath(side) == text):
            return name
    hint = suggestion(text, pool) or ": add it to them"
    raise UsageError(f"the anchor {text[:200]} is not one of the agents{hint}")


def _as_played(side: Agent | Player, settings: TournamentSettings) -> Agent | Player:
    if isinstance(side, Agent) and settings.temperature:
        return side.replace(temperature=settings.temperature)
    return side


def _explain(held: Tournament) -> None:
    """Says what a table cannot: why an agent has no rating, and which games were not decided on the board."""
    estimates = held.fit.above(held.players[held.anchor])
    if unrated := [name for name, number in held.players.items() if math.isnan(estimates[number].elo)]:
        _log.warning(
            "No rating for %s: only clean sweeps in opposite directions connect them to %s. "
            "Add agents of their strength, or let them meet more opponents",
            ", ".join(unrated),
            held.anchor,
        )
    names = {number: name for name, number in held.players.items()}
    for first, second in held.records:
        if unplayed := held.match(names[first], names[second]).unplayed():
            _log.warning("%s against %s is rated%s", names[first], names[second], unplayed)
