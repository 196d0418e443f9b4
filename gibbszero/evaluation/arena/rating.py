"""A sparse tournament over the generations of runs, with its results cached in their folders."""

import dataclasses
import functools
import hashlib
import itertools
import logging
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from agents.agent import Agent
from agents.settings import SettingError, changed
from envs import spec_of
from gibbszero import files
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.elo import Evidence, bradley_terry
from gibbszero.evaluation.arena.match import match
from gibbszero.evaluation.arena.settings import RatingSettings
from gibbszero.players.loading import as_at, trained_agent
from gibbszero.runs.run import Run, load_run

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
        [(place, n) for n in run.generations if n % every == 0 or n == run.generations[-1]]
        for place, run in enumerate(loaded)
    ]
    entrants = [entrant for ladder in ladders for entrant in ladder]

    with files.locked((loaded[0].path / MATCHES).with_name(".lock"), "it is being rated by another process"):
        results = _play(loaded, list(dict.fromkeys(pairings(ladders))), chosen)
        estimates = bradley_terry(
            len(entrants), [(entrants.index(a), entrants.index(b), result) for (a, b), result in results]
        )
        rows = [
            {"run": str(loaded[place].path), "generation": generation, **estimate._asdict()}
            for (place, generation), estimate in zip(entrants, estimates, strict=True)
        ]
        if len(loaded) == 1:
            saved = [{key: value for key, value in row.items() if key != "run"} for row in rows]
            files.write_rows(loaded[0].path / RATINGS, [{"settings": dataclasses.asdict(chosen)}, *saved])
    return pd.DataFrame(rows)


def pairings(ladders: list[list[Entrant]]) -> Iterator[tuple[Entrant, Entrant]]:
    """Each meets those 1, 2, 4, ... rungs below it, and its like in the first run and the one before."""
    for place, ladder in enumerate(ladders):
        for rung, entrant in enumerate(ladder):
            for power in range(rung.bit_length()):
                yield entrant, ladder[rung - 2**power]
            for other in (ladders[0], ladders[place - 1]) if place else ():
                yield entrant, other[min(rung, len(other) - 1)]


def _play(
    runs: list[Run], pairs: list[tuple[Entrant, Entrant]], settings: RatingSettings
) -> list[tuple[Any, Evidence]]:
    @functools.lru_cache(maxsize=64)
    def load(entrant: Entrant) -> tuple[Agent, str]:
        """With a digest of all that its play depends on, so that no cached result is ever stale."""
        config, params = runs[entrant[0]].config, runs[entrant[0]].params(entrant[1])
        agent = trained_agent(as_at(config, entrant[1]), params, simulations=settings.simulations)
        named = (config.game, config.network, config.learner, config.search.to_win(), config.search_free)
        digest = hashlib.sha256(repr((named, config.own, config.schedules)).encode())
        for leaf in jax.tree.leaves(params):
            digest.update(np.asarray(leaf).tobytes())
        return agent, digest.hexdigest()[:16]

    path = runs[0].path / MATCHES
    files.write_rows(path, files.read_rows(path))  # Without any line that a kill cut short.
    cache = {row.get("match"): row for run in runs for row in files.read_rows(run.path / MATCHES)}
    results, played = [], 0
    for pair in pairs:
        (first, first_name), (second, second_name) = map(load, pair)
        name = f"{first_name} {second_name} {settings.games} {settings.simulations} {settings.seed}"
        if name not in cache:
            seed = int.from_bytes(hashlib.sha256(name.encode()).digest()[:4])
            result = match(first, second, settings.games, seed=seed).evidence
            cache[name] = {
                "match": name,
                "generations": [generation for _, generation in pair],
                **result._asdict(),
            }
            files.append_row(path, cache[name])
            played += 1
        results.append((pair, Evidence(*(cache[name][field] for field in Evidence._fields))))
    _log.info("Rated from %d matches: %d played, %d cached", len(pairs), played, len(pairs) - played)
    return results
