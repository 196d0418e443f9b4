"""A run's compiled programs, made side by side while its first steps go on."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from agents.learning import generation
from agents.learning.learner import Learner, LearnerState
from agents.learning.network import Params

_YNNPACK = "xla_cpu_experimental_ynn_fusion_type"
"""What XLA hands to YNNPACK. Its convolutions use one core, so Eigen's are faster for small networks."""
_PLAY: dict[str, Any] = {_YNNPACK: "LIBRARY_FUSION_TYPE_REDUCE"}
"""It pools a board three times as fast as XLA's own loops."""
_UPDATE: dict[str, Any] = {_YNNPACK: "", "xla_backend_optimization_level": 1}
"""An update spends its time in libraries, so it runs as fast with less optimisation. Self-play does not."""
_RUN_ONCE: dict[str, Any] = {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False}


def compiler_options(platform: str) -> dict[str, Any]:
    """Those that speed a network up, if this XLA knows them."""
    return _usable(platform, _PLAY)


def update_options(platform: str) -> dict[str, Any]:
    return _usable(platform, _UPDATE)


def _usable(platform: str, options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if platform == "cpu" and _known(name, value)}


@functools.cache
def _known(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: None).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True


def initialise(learner: Learner, key: jax.Array, params: Params | None) -> LearnerState:
    return Initialiser()(learner, key, params)


class Initialiser:
    """Makes generation 0 for learners of one kind. It runs once, so on a CPU it is not worth optimising."""

    def __init__(self) -> None:
        self._compiled: dict[bool, Callable[..., LearnerState]] = {}

    def __call__(self, learner: Learner, key: jax.Array, params: Params | None) -> LearnerState:
        learner, fresh = learner.replace(schedules=None), params is None
        if fresh not in self._compiled:
            options = _usable(_platform(learner), _RUN_ONCE)
            self._compiled[fresh] = generation.initialise.lower(learner, key, params).compile(options)
        return self._compiled[fresh](learner, key, params)


def placed(learner: Learner, like: LearnerState) -> LearnerState:
    """A state's shapes, each with its place on the learner's devices."""

    def place(sharding: jax.sharding.Sharding, part: Any) -> Any:
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), part)

    return LearnerState(*map(place, generation.shardings(learner), like))


class Programs:
    """`self_play` and `update` of agents.learning.generation, for one learner. A call waits for its program.

    It may give the learner as it is `now`, with other values of traced settings.
    """

    def __init__(self, learner: Learner, like: LearnerState) -> None:
        state = placed(learner, like)
        key, platform = jax.eval_shape(lambda: jax.random.key(0)), _platform(learner)
        threads = ThreadPoolExecutor(2)

        def compiled(function: Any, options: dict[str, Any], *arguments: Any) -> Callable[..., Any]:
            program = threads.submit(function.lower(learner, *arguments).compile, options)
            return lambda *given, now=learner: program.result()(now, *given)

        self.self_play = compiled(
            generation.self_play, compiler_options(platform), state.params, state.experience, key
        )
        self.update = compiled(generation.update, update_options(platform), state, key, 0)
        threads.shutdown(wait=False)


def _platform(learner: Learner) -> str:
    return learner.mesh.local_devices[0].platform
