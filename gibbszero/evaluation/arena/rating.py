"""A tournament in which a run stands for its generations."""

import dataclasses
import itertools
import json
import logging
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from agents.settings import changed
from envs import Env
from gibbszero import files
from gibbszero.buckets.results import publish
from gibbszero.errors import UsageError, as_usage_error
from gibbszero.evaluation.arena.ledger import run_behind
from gibbszero.evaluation.arena.match import Side
from gibbszero.evaluation.arena.settings import RatingSettings
from gibbszero.evaluation.arena.standings import Tournament
from gibbszero.evaluation.arena.tournament import hold
from gibbszero.layout import RATINGS_FOLDER
from gibbszero.players.loading import is_trained, load_agent, split_options
from gibbszero.runs.run import Run, split_generation

if TYPE_CHECKING:
    import pandas as pd

RATINGS = f"{RATINGS_FOLDER}/elo.jsonl"
_MOST_STEPS = 16
_log = logging.getLogger("gibbszero")

Name = Run | str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Entrant:
    """A name as `load_agent` takes it, and the run and generation that it means, if any."""

    base: str
    options: tuple[tuple[str, Any], ...] = ()
    run: Run | None = None
    generation: int | None = None

    @classmethod
    def of(cls, name: Name) -> "Entrant":
        given = name.path if isinstance(name, Run) else name
        if not isinstance(given, str | os.PathLike):
            raise UsageError(
                f"rate takes runs and names of agents, one by one, not a {type(given).__name__}: "
                "gz.tournament takes a list, and agents themselves"
            )
        if not is_trained(given):
            return cls(os.fspath(given))
        base, options = split_options(given)
        if (run := run_behind(given)) is None:
            return cls(base, tuple(options.items()))
        return cls(str(run.path), tuple(options.items()), run, split_generation(base)[1])

    def at(self, generation: int) -> "Entrant":
        return dataclasses.replace(self, generation=generation)

    @property
    def place(self) -> str:
        return self.base if self.generation is None else f"{self.base}@{self.generation}"

    @property
    def name(self) -> str:
        options = ",".join(f"{name}={value}" for name, value in self.options)
        return f"{self.place}:{options}" if options else self.place

    def side(self, env: Env | str | None, simulations: int | None, search: Mapping[str, Any]) -> Side:
        """A network gets these simulations and search options unless its name gives its own."""
        if not is_trained(self.place):
            return self.name
        options = dict(self.options)
        if simulations is not None and (self.run or hasattr(load_agent(self.place, env), "network")):
            options = {**search, "simulations": simulations, **options}
        return load_agent(self.place, env, **options)


def rate(
    *agents: Name, anchor: Name | None = None, env: Env | str | None = None, **settings: Any
) -> "pd.DataFrame":
    """The `ratings` of a `tournament` in which a run without `@` stands for its generations.

    The table also has each agent's `run` and `generation`, and `low` and `high` for the ends of `elo`. The
    ratings of a run alone are saved, for its report.

    Args:
      anchor: it joins the others if it is not one of them. By default it is the first.
      settings: `games`, the other settings of `tournament`, `simulations`, `search`, `every` and `doubling`.
    """
    return rated(agents, anchor, env, rating_settings(settings))[1]


def rating_settings(settings: Mapping[str, Any]) -> RatingSettings:
    with as_usage_error():
        chosen = changed(RatingSettings(), **settings)
        chosen.search_options()
    return chosen


def rated(
    agents: Sequence[Name], anchor: Name | None, env: Env | str | None, settings: RatingSettings
) -> tuple[Tournament, "pd.DataFrame"]:
    if not agents:
        raise UsageError("rate needs runs or agents of one game, not of none")
    with as_usage_error():
        given = [Entrant.of(name) for name in agents]
        whole = [one.run for one in given if one.run and one.generation is None]
        longest = max((run.resolve(None) for run in whole), default=0)
        # A power of two, so that when a growing run doubles it, the earlier matches still serve.
        enough = next(2**n for n in itertools.count() if longest <= _MOST_STEPS * 2**n)
        entrants = [entrant for one in given for entrant in _generations(one, settings, enough)]
        zero = entrants[0] if anchor is None else pinned_entrant(anchor)
        pool = {entrant.name: entrant for entrant in [*entrants, zero]}
        simulations = 0 if whole and settings.simulations is None else settings.simulations
        search = settings.search_options()
        sides = {name: entrant.side(env, simulations, search) for name, entrant in pool.items()}
    if len(pool) < 2 and not whole:
        raise UsageError(f"rate needs a run, or more agents than {zero.name}")
    if anchor is None and given[0].generation is None and zero.generation:
        _log.warning(
            "%s has no generation 0, so ratings are above its generation %d", zero.base, zero.generation
        )

    folders = [entrant.run.path for entrant in pool.values() if entrant.run]
    held = hold(sides, env, zero.name, settings, folders)
    table = held.ratings.assign(low=held.ratings.elo_low, high=held.ratings.elo_high)
    table.insert(1, "run", [entrant.run and entrant.base for entrant in pool.values()])
    table.insert(2, "generation", [entrant.generation for entrant in pool.values()])
    if len(given) == len(whole) == 1 and not given[0].options and anchor is None and env is None:
        _save(whole[0], table, settings)
    return held, table


def pinned_entrant(name: Name) -> Entrant:
    """One agent, so that a run means its newest generation."""
    one = Entrant.of(name)
    return one.at(one.run.resolve(one.generation)) if one.run else one


def _generations(one: Entrant, settings: RatingSettings, usual: int) -> list[Entrant]:
    if one.run is None or one.generation is not None:
        return [one]
    saved = one.run.generations
    return [
        one.at(number) for number in saved if settings.rates(number, usual) or number in (saved[0], saved[-1])
    ]


def _save(run: Run, table: "pd.DataFrame", settings: RatingSettings) -> None:
    path = run.path / RATINGS
    columns = table[["generation", "elo", "low", "high", "error", "elo_black", "elo_white"]]
    rows = [{"settings": dataclasses.asdict(settings)}, *json.loads(columns.to_json(orient="records"))]
    if files.is_writable(path.parent):
        path.parent.mkdir(exist_ok=True)
        files.write_rows(path, rows)
        publish(path)
