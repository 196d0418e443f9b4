"""A run's compiled programs, made side by side while its first steps go on."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from agents import generation
from agents.learner import Learner, LearnerState
from agents.network import Params

_CPU_OPTIONS: dict[str, Any] = {"xla_cpu_experimental_ynn_fusion_type": ""}
"""Eigen's convolutions in place of YNNPACK's, which use one core and are slower for small networks."""
_RUN_ONCE: dict[str, Any] = {"xla_backend_optimization_level": 0}


@functools.cache
def compiler_options(platform: str) -> dict[str, Any]:
    """Those that speed a network up, if this XLA knows them."""
    if platform != "cpu":
        return {}
    try:
        jax.jit(lambda: None).lower().compile(_CPU_OPTIONS)
    except jax.errors.JaxRuntimeError:
        return {}
    return _CPU_OPTIONS


def initialise(learner: Learner, key: jax.Array, params: Params | None) -> LearnerState:
    """It runs once, so on a CPU it is not worth optimising."""
    options = _RUN_ONCE if _platform(learner) == "cpu" else {}
    return generation.initialise.lower(learner, key, params).compile(options)(learner, key, params)


class Programs:
    """`self_play` and `update` of agents.generation, for one learner. A call waits for its program."""

    def __init__(self, learner: Learner, like: LearnerState) -> None:
        def placed(sharding: jax.sharding.Sharding, part: Any) -> Any:
            return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), part)

        state = LearnerState(*map(placed, generation.shardings(learner), like))
        key, options = jax.eval_shape(lambda: jax.random.key(0)), compiler_options(_platform(learner))
        threads = ThreadPoolExecutor(2)

        def compiled(function: Any, *arguments: Any) -> Callable[..., Any]:
            program = threads.submit(function.lower(learner, *arguments).compile, options)
            return lambda *given: program.result()(learner, *given)

        self.self_play = compiled(generation.self_play, state.params, state.experience, key)
        self.update = compiled(generation.update, state, key, 0)
        threads.shutdown(wait=False)


def _platform(learner: Learner) -> str:
    return learner.mesh.local_devices[0].platform
