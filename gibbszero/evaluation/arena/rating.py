"""A sparse tournament over the generations of runs, with its results cached in their folders."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np

from agents.agent import Agent, SearchingAgent
from agents.search import SearchSettings
from agents.settings import SettingError, changed
from envs import spec_of
from gibbszero import files
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.elo import Evidence, bradley_terry
from gibbszero.evaluation.arena.match import match
from gibbszero.evaluation.arena.settings import RatingSettings
from gibbszero.players.loading import generation_agent
from gibbszero.runs import sources
from gibbszero.runs.run import Run, load_run
from gibbszero.training.inert import inert_in_search

if TYPE_CHECKING:
    import pandas as pd

MATCHES, RATINGS = "ratings/matches.jsonl", "ratings/elo.jsonl"
_MOST_STEPS = 16
_log = logging.getLogger("gibbszero")

Entrant = tuple[int, int]
"""A run's place in the list, and a generation of it."""


def rate(*runs: Run | str | os.PathLike[str], **settings: Any) -> "pd.DataFrame":
    """Each rated generation's Elo above generation 0 of the first run, with a 95% interval.

    `settings` are those of RatingSettings. Matches are cached in the first run's folder and looked up
    in all of theirs. A single run's ratings are saved too, for its report.
    """
    import pandas as pd

    try:
        chosen = changed(RatingSettings(), **settings)
    except SettingError as error:
        raise UsageError(str(error)) from None
    loaded = list({run.path.resolve(): run for run in map(load_run, runs)}.values())
    if len(games := sorted({spec_of(run.config.game) for run in loaded})) != 1:
        raise UsageError(f"rate needs runs of one game, not of {' and '.join(games) or 'none'}")
    longest = max(run.resolve(None) for run in loaded)
    # A power of two, so that when a growing run doubles it, the earlier matches still serve.
    every = chosen.every or next(2**n for n in itertools.count() if longest <= _MOST_STEPS * 2**n)
    ladders = [
        [
            (place, n)
            for n in run.generations
            if n % every == 0 or n in (run.generations[0], run.generations[-1])
        ]
        for place, run in enumerate(loaded)
    ]
    if anchor := ladders[0][0][1]:
        _log.warning("%s has no generation 0, so ratings are above its generation %d", loaded[0].path, anchor)

    @functools.lru_cache(maxsize=64)
    def load(entrant: Entrant) -> Agent:
        return generation_agent(loaded[entrant[0]], entrant[1], simulations=chosen.simulations)

    names = {one: identity(loaded[one[0]].config, load(one)) for ladder in ladders for one in ladder}
    players = list(dict.fromkeys(names.values()))
    pairs: dict[frozenset[str], tuple[Entrant, Entrant]] = {}
    for first, second in pairings(ladders):
        if names[first] != names[second]:
            pairs.setdefault(frozenset((names[first], names[second])), (first, second))

    with _MatchCache(loaded).held() as cache:
        results = [
            (players.index(names[a]), players.index(names[b]), cache.result(load, names, (a, b), chosen))
            for a, b in pairs.values()
        ]
        _log.info(
            "Rated from %d matches: %d played, %d cached", len(pairs), cache.played, len(pairs) - cache.played
        )
        estimates = dict(zip(players, bradley_terry(len(players), results), strict=True))
        rows = [
            {"run": str(loaded[place].path), "generation": generation, **estimates[name]._asdict()}
            for (place, generation), name in names.items()
        ]
        if len(loaded) == 1 and cache.writable:
            saved = [{key: value for key, value in row.items() if key != "run"} for row in rows]
            files.write_rows(loaded[0].path / RATINGS, [{"settings": dataclasses.asdict(chosen)}, *saved])
    return pd.DataFrame(rows)


def identity(config: Config, agent: Agent) -> str:
    """A digest of all that a run's agent plays by, the user's code included, and of nothing else.

    So no cached result is ever stale, and twins such as a fork and its source are one player.
    """
    if isinstance(agent, SearchingAgent):
        idle = {name: getattr(SearchSettings, name) for name in inert_in_search(agent.search, agent.env)}
        agent = agent.replace(search=dataclasses.replace(agent.search, **idle))
    leaves, structure = jax.tree.flatten(agent)
    described = re.sub(r" at 0x[0-9a-f]+", "", repr((structure, sources.digests(config))))
    numbers = (np.asarray(leaf, np.float32 if np.isscalar(leaf) else None).tobytes() for leaf in leaves)
    return sources.digest(b"".join([described.encode(), *numbers]))


def pairings(ladders: list[list[Entrant]]) -> Iterator[tuple[Entrant, Entrant]]:
    """Each meets those 1, 2, 4, ... rungs below it, and its like in the first run and the one before."""
    for place, ladder in enumerate(ladders):
        for rung, entrant in enumerate(ladder):
            for power in range(rung.bit_length()):
                yield entrant, ladder[rung - 2**power]
            for other in (ladders[0], ladders[place - 1]) if place else ():
                yield entrant, other[min(rung, len(other) - 1)]


class _MatchCache:
    """The matches in all the runs' folders. New ones go into the first, unless that is read-only."""

    def __init__(self, runs: list[Run]) -> None:
        self._runs, self._path = runs, runs[0].path / MATCHES
        self._rows: dict[Any, dict[str, Any]] = {}
        self.writable, self.played = files.is_writable(self._path.parent), 0

    @contextlib.contextmanager
    def held(self) -> Iterator[Self]:
        lock = files.locked(self._path.with_name(".lock"), "it is being rated by another process")
        with lock if self.writable else contextlib.nullcontext():
            if self.writable:
                files.write_rows(
                    self._path, files.read_rows(self._path)
                )  # Without a line that was cut short.
            self._rows = {
                row.get("match"): row for run in self._runs for row in files.read_rows(run.path / MATCHES)
            }
            yield self

    def result(
        self,
        load: Callable[[Entrant], Agent],
        names: Mapping[Entrant, str],
        pair: tuple[Entrant, Entrant],
        settings: RatingSettings,
    ) -> Evidence:
        name = f"{names[pair[0]]} {names[pair[1]]} {settings.games} {settings.simulations} {settings.seed}"
        if name not in self._rows:
            seed = int(sources.digest(name.encode())[:8], 16)
            found = match(load(pair[0]), load(pair[1]), settings.games, seed=seed).evidence
            self._rows[name] = {"match": name, "generations": [n for _, n in pair], **found._asdict()}
            self.played += 1
            if self.writable:
                files.append_row(self._path, self._rows[name])
        return Evidence(*(self._rows[name][field] for field in Evidence._fields))
