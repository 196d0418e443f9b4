"""Starting a run from another's generation."""

import logging
from typing import NamedTuple

import jax

from agents import optimiser
from agents.learner import LearnerState
from gibbszero.config import Config
from gibbszero.errors import UsageError
from gibbszero.runs.checkpoints import from_named_arrays, to_named_arrays
from gibbszero.runs.run import load_run, split_generation

_log = logging.getLogger("gibbszero")


class Fork(NamedTuple):
    """`source` is RUN@GENERATION. A part of `state` that could not be carried over is None."""

    source: str
    state: LearnerState

    def onto(self, fresh: LearnerState, config: Config) -> LearnerState:
        params, training, experience = self.state
        return LearnerState(
            params,
            optimiser.start(config.training, params) if training is None else training,
            fresh.experience if experience is None else experience,
        )


def read_fork(config: Config, like: LearnerState) -> Fork:
    """Takes the parameters, and the optimiser and replay too where they were kept and still fit."""
    path, generation = split_generation(config.init_from)
    run = load_run(path)
    generation = run.resolve(generation)
    source, params = f"{path}@{generation}", run.params(generation)
    shapes = [
        {name: x.shape for name, x in jax.eval_shape(to_named_arrays, p).items()}
        for p in (params, like.params)
    ]
    if shapes[0] != shapes[1] or type(run.config.game) is not type(config.game):
        raise UsageError(
            f"cannot start from {source}: its network ({run.config.network}, for {run.config.game}) "
            f"does not fit this one ({config.network}, for {config.game})"
        )
    arrays = run.saved_states.load(generation) if generation in run.saved_states.generations() else {}

    def carried(part: str) -> object:
        try:
            return from_named_arrays(arrays, {part: getattr(like, part)})[part]
        except KeyError:
            return None

    state = LearnerState(
        params, carried("training"), carried("experience") if run.config.game == config.game else None
    )
    taken = [
        name
        for name, part in zip(("parameters", "optimiser", "replay"), state, strict=True)
        if part is not None
    ]
    _log.info("Starting from the %s of %s", ", ".join(taken), source)
    return Fork(source, state)
