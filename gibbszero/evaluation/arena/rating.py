"""A sparse tournament over the generations of runs, with its results cached in their folders."""

import contextlib
import dataclasses
import functools
import itertools
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import jax
import numpy as np

from agents.agent import Agent, SearchingAgent
from agents.search import SearchSettings
from agents.settings import changed
from envs import spec_of
from gibbszero import files
from gibbszero.buckets.results import publish
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError, as_usage_error
from gibbszero.evaluation.arena.elo import Evidence, bradley_terry
from gibbszero.evaluation.arena.match import cache_for_series, match
from gibbszero.evaluation.arena.settings import RatingSettings
from gibbszero.layout import RATINGS_FOLDER
from gibbszero.players.inert import inert_in_search
from gibbszero.players.loading import generation_agent
from gibbszero.runs import edits, sources
from gibbszero.runs.run import Run, load_run

if TYPE_CHECKING:
    import pandas as pd

MATCHES = f"{RATINGS_FOLDER}/matches.jsonl"
RATINGS = f"{RATINGS_FOLDER}/elo.jsonl"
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

    chosen = rating_settings(settings)
    loaded = list({run.path.resolve(): run for run in map(load_run, runs)}.values())
    if not loaded:
        raise UsageError("rate needs runs of one game, not of none")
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

    players, results = tournament(loaded, list(itertools.chain(*ladders)), pairings(ladders), chosen)
    estimates = bradley_terry(len(set(players.values())), results)
    rows = [
        {"run": str(loaded[place].path), "generation": generation, **estimates[player]._asdict()}
        for (place, generation), player in players.items()
    ]
    if len(loaded) == 1 and files.is_writable((loaded[0].path / RATINGS).parent):
        saved = [{key: value for key, value in row.items() if key != "run"} for row in rows]
        files.write_rows(loaded[0].path / RATINGS, [{"settings": dataclasses.asdict(chosen)}, *saved])
        publish(loaded[0].path / RATINGS)
    return pd.DataFrame(rows)


def rating_settings(settings: Mapping[str, Any]) -> RatingSettings:
    with as_usage_error():
        return changed(RatingSettings(), **settings)


def tournament(
    runs: Sequence[Run],
    entrants: Sequence[Entrant],
    meetings: Iterable[tuple[Entrant, Entrant]],
    settings: RatingSettings,
    folders: Sequence[Path] = (),
) -> tuple[dict[Entrant, int], list[tuple[int, int, Evidence]]]:
    """Each entrant's number as a player, and the results. Matches are kept in the first folder or run."""
    if len(games := sorted({spec_of(run.config.game) for run in runs})) != 1:
        raise UsageError(f"rate needs runs of one game, not of {' and '.join(games)}")

    @functools.lru_cache(maxsize=64)
    def load(entrant: Entrant) -> Agent:
        return generation_agent(runs[entrant[0]], entrant[1], simulations=settings.simulations)

    names = {one: identity(runs[one[0]].config, load(one)) for one in entrants}
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names.values()))}
    pairs: dict[frozenset[str], tuple[Entrant, Entrant]] = {}
    for first, second in meetings:
        if names[first] != names[second]:
            pairs.setdefault(frozenset((names[first], names[second])), (first, second))
    with _MatchCache([*folders, *(run.path for run in runs)]).held() as cache:
        results = [
            (numbers[names[a]], numbers[names[b]], cache.result(load, names, (a, b), settings))
            for a, b in pairs.values()
        ]
    _log.info(
        "Rated from %d matches: %d played, %d cached", len(pairs), cache.played, len(pairs) - cache.played
    )
    return {entrant: numbers[name] for entrant, name in names.items()}, results


def identity(config: Config, agent: Agent) -> str:
    """A digest of all that a run's agent plays by, the user's code included, and of nothing else.

    So no cached result is ever stale, and twins such as a fork and its source are one player.
    """
    if isinstance(agent, SearchingAgent):
        idle = {name: getattr(SearchSettings, name) for name in inert_in_search(agent.search, agent.env)}
        agent = agent.replace(search=dataclasses.replace(agent.search, **idle))
    leaves, structure = jax.tree.flatten(agent)
    described = re.sub(r" at 0x[0-9a-f]+", "", repr((structure, edits.play_digests(config, agent))))
    # Stored matches were named before `search.noise_alpha_by` was a setting, so its default is left out.
    described = described.replace(f" {SearchSettings.noise_alpha_by!r},", "")
    numbers = (np.asarray(leaf, np.float32 if np.isscalar(leaf) else None).tobytes() for leaf in leaves)
    return sources.digest(b"".join([described.encode(), *numbers]))


def pairings(ladders: list[list[Entrant]]) -> Iterator[tuple[Entrant, Entrant]]:
    """Each meets those 1, 2, 4, ... rungs below it, and its like in the first run and the one before."""
    for place, ladder in enumerate(ladders):
        for rung, entrant in enumerate(ladder):
            for power in range(rung.bit_length()):
                yield entrant, ladder[rung - 2**power]
            if place:
                for other in ladders[0], ladders[place - 1]:
                    yield entrant, other[min(rung, len(other) - 1)]


class _MatchCache:
    """The matches in all these folders. New ones go into the first, unless that is read-only."""

    def __init__(self, folders: list[Path]) -> None:
        self._folders, self._path = folders, folders[0] / MATCHES
        self._rows: dict[Any, dict[str, Any]] = {}
        self.writable, self.played = files.is_writable(self._path.parent), 0

    @contextlib.contextmanager
    def held(self) -> Iterator[Self]:
        lock = files.locked(self._path.with_name(".lock"), "it is being rated by another process")
        with lock if self.writable else contextlib.nullcontext():
            if self.writable:
                # This drops a line that was cut short.
                files.write_rows(self._path, files.read_rows(self._path))
            self._rows = {
                row.get("match"): row for folder in self._folders for row in files.read_rows(folder / MATCHES)
            }
            yield self
            publish(self._path)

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
            agents = load(pair[0]), load(pair[1])
            cache = cache_for_series(agents, settings.games)
            found = match(*agents, settings.games, seed=seed, cache=cache).evidence
            self._rows[name] = {"match": name, "generations": [n for _, n in pair], **found._asdict()}
            self.played += 1
            if self.writable:
                files.append_row(self._path, self._rows[name])
        return Evidence(*(self._rows[name][field] for field in Evidence._fields))
