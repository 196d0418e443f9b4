"""The network whose mistakes `self_play.exploit_starts` starts from, at any generation of a run.

A fork that is made between two attacks inherits its source's, and keeps it in each of its full states. So it
finds the same mistakes and attacks in step with the source, whether or not that is still there.
"""

from typing import Any, NamedTuple

import numpy as np

from agents.learning.learner import LearnerState
from agents.learning.network import Params
from gibbszero.config.settings import Config
from gibbszero.runs.checkpoints import from_named_arrays
from gibbszero.runs.run import Run

USUAL_INTERVAL = 20
_INHERITED = "inherited"


class Attacked(NamedTuple):
    """The network that was last attacked, and the generations that have been made since."""

    params: Params
    age: int


def interval(config: Config) -> int:
    """The generations between two attacks, in a run whose games start from what they find."""
    return config.grading.exploit_every or USUAL_INTERVAL


def last_attacked(run: Run, config: Config, generation: int, inherited: Attacked | None) -> Attacked:
    """As of this generation. `inherited` is as of generation 0."""
    age = (generation + (inherited.age if inherited else 0)) % interval(config)
    if inherited and age > generation:
        return Attacked(inherited.params, age)
    return Attacked(run.params(generation - age), age)


def with_inherited(state: LearnerState, inherited: Attacked | None) -> dict[str, Any]:
    """All that is saved as a full state."""
    if not inherited:
        return state._asdict()
    return state._asdict() | {_INHERITED: {"params": inherited.params, "age": np.array(inherited.age)}}


def read_inherited(arrays: dict[str, Any], like: Params) -> Attacked | None:
    """From a full state's named arrays."""
    if (age := arrays.get(f"{_INHERITED}.age")) is None:
        return None
    saved = from_named_arrays(arrays, {_INHERITED: {"params": like}})
    return Attacked(saved[_INHERITED]["params"], int(age))
