"""Playing the matches of a tournament."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax

from agents.agent import Agent, SearchingAgent
from envs.compiler.platforms import accelerated
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.fit import Result, groups
from gibbszero.evaluation.arena.ledger import Entry, Ledger, identity
from gibbszero.evaluation.arena.match import cache_for_series, match
from gibbszero.evaluation.arena.settings import TournamentSettings
from gibbszero.hardware.devices import own_cores
from gibbszero.players.player import Player
from gibbszero.runs import edits

_MOST_THREADS = 8


class _Competitor(NamedTuple):
    """One player of a tournament, under the first of its names. The ledger knows it by the two digests."""

    name: str
    side: Agent | Player
    identity: str
    program: str

    @property
    def key(self) -> str:
        """It decides a match's seats and seed. A Player's identity is new each time, so its name serves."""
        return self.identity if isinstance(self.side, Agent) else self.name


class Venue:
    """A tournament's players, by number, and their matches so far."""

    def __init__(self, sides: Mapping[str, Agent | Player], settings: TournamentSettings, ledger: Ledger):
        identities = {id(side): identity(side) for side in sides.values()}
        distinct: dict[str, _Competitor] = {}
        for name, side in sides.items():
            program = edits.program_of(side) if isinstance(side, Agent) else ""
            distinct.setdefault(identities[id(side)], _Competitor(name, side, identities[id(side)], program))
        numbers = {digest: number for number, digest in enumerate(distinct)}
        kept = ledger.among({digest: one.program for digest, one in distinct.items()})

        self.players = {name: numbers[identities[id(side)]] for name, side in sides.items()}
        self.entries = {(numbers[entry.players[0]], numbers[entry.players[1]]): entry for entry in kept}
        self.size, self.played = len(numbers), 0
        self._field, self._ledger = list(distinct.values()), ledger
        self._settings, self._fits_advantage = settings.of_match(), settings.advantage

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
            raise UsageError(f"no chain of pairs connects {', '.join(apart)} to {self._field[0].name}")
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
        agents = [number for number in range(self.size) if isinstance(self._field[number].side, Agent)]
        if met and agents and groups(2 * self.size, seats).max() == 1:
            self.play([(agents[0], agents[0])])

    def play(self, pairs: Iterable[tuple[int, int]]) -> None:
        """Each pair that has not met yet. Who is first in it does not depend on the order of the pool."""
        ordered = ((a, b) if self._field[a].key <= self._field[b].key else (b, a) for a, b in pairs)
        new = [(a, b) for a, b in dict.fromkeys(ordered) if not {(a, b), (b, a)} & self.entries.keys()]
        together = list(filter(self._shares_the_cpu, new))
        self.entries |= {pair: self._match(pair) for pair in new if not self._shares_the_cpu(pair)}
        threads = ThreadPoolExecutor(min(_MOST_THREADS, len(own_cores())))
        try:
            self.entries.update(zip(together, threads.map(self._match, together), strict=True))
        finally:
            threads.shutdown(cancel_futures=True)
        self.played += len(new)

    def _shares_the_cpu(self, pair: tuple[int, int]) -> bool:
        """One match keeps only one CPU core busy, so networks play several at once."""
        are_networks = all(isinstance(self._field[number].side, SearchingAgent) for number in pair)
        return are_networks and not self._settings["clock"] and not accelerated(jax.local_devices()[0])

    def _match(self, pair: tuple[int, int]) -> Entry:
        """It is kept as soon as it ends, whatever becomes of those beside it."""
        a, b = self._field[pair[0]], self._field[pair[1]]
        settings: dict[str, Any] = dict(self._settings, seed=self._ledger.seed((a.key, b.key)))
        if settings["cache"] == "auto" and settings["games"]:
            settings["cache"] = cache_for_series([a.side, b.side], settings["games"])
        result = dataclasses.replace(match(a.side, b.side, **settings), names=(a.name, b.name))
        return self._ledger.add((a.identity, b.identity), [a.program, b.program], result)
