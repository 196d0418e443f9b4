"""Starting a run from another's generation, or from a model."""

import dataclasses
import logging
import os
from typing import Any, NamedTuple

import jax

from agents.learning.learner import LearnerState
from gibbszero.buckets.folders import fetched
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.runs.checkpoints import from_named_arrays, to_named_arrays
from gibbszero.runs.names import SHIPPED_PREFIX, locate, read_params, shipped_model
from gibbszero.runs.run import Run, load_run, split_generation

_log = logging.getLogger("gibbszero")
_PARTS = {"optimiser": "training", "replay": "experience"}  # As users and as LearnerState name them.


class Fork(NamedTuple):
    """`config` has the source's generation and the parts taken pinned, so that it reproduces the fork."""

    config: Config
    params: Any
    parts: dict[str, Any]


def read_fork(config: Config, like: LearnerState) -> Fork:
    """Takes the parameters, and what `init_with` names. `available` is whatever was kept and still fits."""
    path, generation = locate(config.init_from)
    run = load_run(fetched(path, "all"))
    generation, params = read_params(run, generation)
    if model := shipped_model(config.init_from):
        path = SHIPPED_PREFIX + model
    source = path if generation is None else f"{path}@{generation}"
    generation = generation or 0
    check_network_fits(source, run.config, params, config, like.params)
    if config.grading.hold_out and not run.config.grading.hold_out:
        _log.warning("%s held no position out, so it may have learnt from those that grade this run", source)
    states = [number for number in run.saved_states.generations() if number <= generation]
    if config.init_with == "available" and states[-1:] not in ([], [generation]):
        _log.warning("%s has no optimiser or replay saved, as %s@%d has", source, path, states[-1])
    arrays = _saved_state(run, generation, config.init_with)
    taken = {}
    for name, field in _PARTS.items():
        if config.init_with not in (name, "both", "available"):
            continue
        try:
            if name == "replay" and run.config.game != config.game:
                raise KeyError(field)
            taken[name] = from_named_arrays(arrays, {field: getattr(like, field)})[field]
        except KeyError:
            if config.init_with != "available":
                problem = "does not fit these settings" if arrays else "was not kept"
                raise UsageError(
                    f"init_with is {config.init_with}, but the {name} of {source} {problem}"
                ) from None
    _log.info("Starting from the %s of %s", ", ".join(["parameters", *taken]), source)
    pinned = "both" if len(taken) == len(_PARTS) else next(iter(taken), "neither")
    offset = generations_before(run.config) if config.init_offset is None else config.init_offset
    config = dataclasses.replace(config, init_from=source, init_with=pinned, init_offset=offset)
    return Fork(config, params, {_PARTS[name]: part for name, part in taken.items()})


def generations_before(config: Config) -> int:
    """Those that led to a fork's generation 0, through all its forebears."""
    if not config.init_from:
        return 0
    return (split_generation(config.init_from)[1] or 0) + (config.init_offset or 0)


def counted_on(config: Config, number: int) -> int:
    """A fork counts on from its source, so that neither its games nor its schedules start again."""
    return number + generations_before(config)


def _saved_state(run: Run, generation: int, init_with: str) -> dict[str, Any]:
    """Empty if it was not kept, is not wanted, or is damaged and can be done without."""
    if init_with == "neither" or generation not in run.saved_states.generations():
        return {}
    try:
        return run.saved_states.load(generation)
    except UsageError as error:
        if init_with != "available":
            raise
        _log.warning("Taking only the parameters, since %s", error)
        return {}


def check_network_fits(name: str, source: Config, params: Any, config: Config, like: Any) -> None:
    shapes = [jax.tree.map(lambda x: x.shape, jax.eval_shape(to_named_arrays, p)) for p in (params, like)]
    if shapes[0] != shapes[1] or type(source.game) is not type(config.game):
        differences = source.differences(config, lambda name: name.startswith(("network.", "game.")))
        raise UsageError(f"cannot start from {name}: its network does not fit this one ({differences})")


def pinned_as(saved: Config, config: Config) -> Config:
    """`config`, with what it leaves open about its source settled as in the fork's saved config."""
    if not _names_source(config.init_from, saved.init_from):
        return config
    init_with = saved.init_with if config.init_with == "available" else config.init_with
    offset = saved.init_offset if config.init_offset is None else config.init_offset
    return dataclasses.replace(config, init_from=saved.init_from, init_with=init_with, init_offset=offset)


def _names_source(name: str, saved: str) -> bool:
    """A fork that has begun needs its source no more, so here a name may mean a model and a folder both."""
    if (model := shipped_model(name)) and model == shipped_model(saved):
        return True
    path, generation = split_generation(name)
    saved_path, saved_generation = split_generation(saved)
    same_run = bool(path and saved_path) and os.path.realpath(path) == os.path.realpath(saved_path)
    return same_run and generation in (None, saved_generation)
