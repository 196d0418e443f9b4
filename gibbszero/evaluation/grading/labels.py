"""What a printed result says about the agent that it measured."""

import os
from collections.abc import Mapping
from typing import Any

from agents.agent import Agent
from agents.settings.records import ruled_fields
from agents.settings.search import SearchSettings
from gibbszero.buckets.places import is_url
from gibbszero.evaluation.grading.suite import PURPOSES, Suite, load_suite
from gibbszero.evaluation.grading.truth import suite_for
from gibbszero.files import as_path
from gibbszero.layout import CONFIG, SUITE
from gibbszero.players.loading import run_of, split_options
from gibbszero.players.player import Player
from gibbszero.runs.names import read_params
from gibbszero.runs.run import Run

NO_SEARCH = "none"


def pinned(name: str) -> str:
    """An agent's name, with the generation in it where it means a run's newest."""
    run, generation = _local_run(name)
    if run is None or generation is not None or (newest := read_params(run, None)[0]) is None:
        return name
    base = split_options(name)[0]
    return f"{base.rstrip('/')}@{newest}{name.strip().removeprefix(base)}"


def search_label(agent: Agent | Player) -> str:
    """How it chooses its moves, as in `gumbel, 32 simulations`."""
    if not isinstance(agent, Agent):
        return "its own"
    search = getattr(agent, "search", None)
    if isinstance(search, SearchSettings):
        text = simulations_label(search.kind, search.simulations)
    elif hasattr(search, "__dataclass_fields__"):
        text = ", ".join(f"{name}={getattr(search, name)}" for name in ruled_fields(search))
    else:
        text = "the exact solver" if hasattr(agent, "solver") else NO_SEARCH
    return text + (f", sampled at temperature {float(agent.temperature):g}" if agent.temperature else "")


def simulations_label(kind: str, simulations: int) -> str:
    return f"{kind}, {simulations} simulation{'s' * (simulations > 1)}" if simulations else NO_SEARCH


def was_held_out(name: str, suite: Suite) -> bool | None:
    """Whether training kept these positions from the agent, in a fork's sources too. None if not known."""
    seen: set[Run] = set()
    while (run := _local_run(name)[0]) and run not in seen:
        seen.add(run)
        game, grading = run.config.game, run.config.grading
        if not grading.hold_out:
            return False
        held = [suite_for(game, purpose, grading.solve) for purpose in PURPOSES]
        held += [load_suite(run.path / SUITE, game)] if (run.path / SUITE).is_file() else []
        if not any(one and one.records == suite.records for one in held):
            return False
        if not (name := run.config.init_from):
            return True
    return None


def heading(labels: Mapping[str, Any]) -> str:
    """One line, to stand above a table."""
    return " ".join(f"{name.capitalize()}: {value}." for name, value in labels.items())


def _local_run(name: str) -> tuple[Run | None, int | None]:
    """The run or model that a name means, if it is on this machine, and the generation that it asks for."""
    place, generation = (None, None) if is_url(name) else run_of(name)
    if place is None or not os.path.isfile(as_path(place) / CONFIG):
        return None, None
    return Run(as_path(place)), generation
