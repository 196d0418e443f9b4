"""Starting a run from another's generation, or from a model."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Collection
from typing import Any, NamedTuple

import jax

from agents.learning.learner import LearnerState
from agents.settings.registry import find
from gibbszero.buckets.folders import fetched
from gibbszero.config.files import added_to
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.layout import MODEL_PARAMS
from gibbszero.runs.attacked import Attacked, interval, last_attacked, read_inherited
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
    inherited: Attacked | None


def read_fork(config: Config, like: LearnerState) -> Fork:
    """Takes the parameters, and what `init_with` names."""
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
    wanted = _wanted_parts(config, from_model=(run.path / MODEL_PARAMS).exists())
    arrays = _saved_state(run, generation, source) if wanted else {}
    taken = _fitting_parts(source, run.config, arrays, config, like, wanted)
    inherited = _last_attack(source, run, generation, arrays, config, like) if "replay" in taken else None
    _log.info("Starting from the %s of %s", ", ".join(["parameters", *taken]), source)
    pinned = "both" if len(taken) == len(_PARTS) else next(iter(taken), "neither")
    offset = generations_before(run.config) if config.init_offset is None else config.init_offset
    config = dataclasses.replace(config, init_from=source, init_with=pinned, init_offset=offset)
    return Fork(config, params, {_PARTS[name]: part for name, part in taken.items()}, inherited)


def refuse_newer_defaults(config: Config, idle: Collection[str]) -> None:
    """A default that has changed since the source began would alter a fork that the user left unchanged.

    A config cannot tell a default from a value that was asked for, so neither value is taken in silence.
    """
    run = load_run(locate(config.init_from)[0])
    if config.init_with != "available" or (run.path / MODEL_PARAMS).exists():
        return
    for leaf, older in added_to("search").items():
        there, here, default = (getattr(one.search, leaf) for one in (run.config, config, Config()))
        if there == older != default == here and f"search.{leaf}" not in idle:
            raise UsageError(
                f"search.{leaf} is {there} in {config.init_from}, and the default is now {here}: "
                f"set it to {there} to go on as that run did, or set init_with to both to change it"
            )


def _last_attack(
    name: str, source: Run, generation: int, arrays: dict[str, Any], config: Config, like: LearnerState
) -> Attacked | None:
    """What the source's next games would have started from. None if the fork begins with its own attack."""
    if not (source.config.wants_holes() and config.wants_holes()):
        return None
    try:
        params, age = last_attacked(source, source.config, generation, read_inherited(arrays, like.params))
    except UsageError as error:
        raise UsageError(
            f"the games of {name} start from mistakes that were found in an earlier generation, but {error}: "
            "set init_with to optimiser to start without"
        ) from None
    return Attacked(params, age) if 0 < age < interval(config) else None


def generations_before(config: Config) -> int:
    """Those that led to a fork's generation 0, through all its forebears."""
    if not config.init_from:
        return 0
    return (split_generation(config.init_from)[1] or 0) + (config.init_offset or 0)


def counted_on(config: Config, number: int) -> int:
    """A fork counts on from its source, so that neither its games nor its schedules start again."""
    return number + generations_before(config)


def _wanted_parts(config: Config, from_model: bool = False) -> list[str]:
    """By default a fork is a true continuation of a run. A model has only parameters to give."""
    if config.init_with == "both" or (config.init_with == "available" and not from_model):
        return list(_PARTS)
    return [config.init_with] if config.init_with in _PARTS else []


def _fitting_parts(
    name: str, source: Config, arrays: dict[str, Any], config: Config, like: LearnerState, wanted: list[str]
) -> dict[str, Any]:
    """The wanted parts of the source's named arrays. Refuses if one does not fit."""
    stale = source.differences(config, lambda name: name in find("learner", config.learner).labels_by)
    if stale and "replay" in wanted and config.init_with == "available":
        raise UsageError(
            f"the replay of {name} was labelled by other settings ({stale}): "
            "set init_with to optimiser to start without it, or to both to keep its labels"
        )
    taken = {}
    for part in wanted:
        field = _PARTS[part]
        if part != "replay" or source.game == config.game:
            with contextlib.suppress(KeyError):
                taken[part] = from_named_arrays(arrays, {field: getattr(like, field)})[field]
    if misfits := [part for part in wanted if part not in taken]:
        raise UsageError(
            f"the {' and '.join(misfits)} of {name} would not fit these settings: "
            f"set init_with to {next(iter(taken), 'neither')} to start without"
        )
    return taken


def _saved_state(run: Run, generation: int, name: str) -> dict[str, Any]:
    advice = "set init_with to neither to take only its parameters"
    states = run.saved_states.generations()
    if generation not in states:
        if states:
            advice = f"fork generation {min(states, key=lambda kept: abs(kept - generation))}, or {advice}"
        raise UsageError(f"the full state of {name}, with its optimiser and replay, was not kept: {advice}")
    try:
        return run.saved_states.load(generation)
    except UsageError as error:
        raise UsageError(f"{error}: {advice}") from None


def check_network_fits(name: str, source: Config, params: Any, config: Config, like: Any) -> None:
    shapes = [jax.tree.map(lambda x: x.shape, jax.eval_shape(to_named_arrays, p)) for p in (params, like)]
    if shapes[0] != shapes[1] or type(source.game) is not type(config.game):
        differences = source.differences(config, lambda name: name.startswith(("network.", "game.")))
        raise UsageError(f"cannot start from {name}: its network does not fit this one ({differences})")


def check_parts_fit(
    name: str, source: Config, state: LearnerState, config: Config, like: LearnerState
) -> None:
    """Refuses a fork of a run that has yet to be trained, from the shapes of its state."""
    wanted = _wanted_parts(config)
    jax.eval_shape(
        lambda state: _fitting_parts(name, source, to_named_arrays(state), config, like, wanted), state
    )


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
