"""A generation's self-play and updates, on a thread of their own. Nothing here touches the run's folder."""

import threading
import time
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import NamedTuple, Self

import jax
import numpy as np
from jax import Array

from agents.learning import schedules
from agents.learning.lanes import Holes
from agents.learning.learner import Learner, LearnerState, Tally
from gibbszero.config.settings import Config
from gibbszero.runs.forking import counted_on
from gibbszero.training.programs import Programs


class Step(NamedTuple):
    """What a generation made. The state is on the devices, and the rest on the host."""

    state: LearnerState
    tally: Tally
    losses: dict[str, float]
    play_seconds: float
    update_seconds: float
    scheduled: dict[str, float]


def generation_key(config: Config, number: int) -> Array:
    """A generation's randomness follows from the seed and its number, so resuming needs no saved key."""
    return jax.random.fold_in(jax.random.key(np.uint32(config.seed)), counted_on(config, number))


class Stepper:
    """Makes one generation at a time, while its caller saves the one before.

    A generation leaves the state that it starts from as it is, so the caller needs no copy. With several
    processes, the caller must start no collective operation between `start` and `result`: two threads could
    start theirs in a different order in each process, and deadlock.
    """

    def __init__(self, learner: Learner, like: LearnerState) -> None:
        self._learner, self._programs = learner, Programs(learner, like)
        self._thread, self._abandoned = ThreadPoolExecutor(1, "generation"), threading.Event()
        self._making: Future[Step] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Drops the generation in the making. Ctrl-C does not wait for the program that is running."""
        if jax.process_count() == 1:  # Other processes would wait for ever for the updates left out.
            self._abandoned.set()
        self._thread.shutdown(wait=kind is not KeyboardInterrupt)

    def start(self, state: LearnerState, key: Array, generation: int = 0, holes: Holes | None = None) -> None:
        """`generation` is where the schedules are read. `holes` hold from now on."""
        if holes is not None:
            self._learner = self._learner.replace(holes=holes)
        (play_key, update_key), learner = jax.random.split(key), self._learner.at(generation)
        scheduled = {f"scheduled.{name}": value for name, value in schedules.current(learner).items()}
        # JAX's contexts belong to a thread. These are the ones that bear on calling a compiled program.
        names = ("default_device", "enable_x64", "debug_nans", "debug_infs")
        device, x64, nans, infs = (getattr(jax.config, f"jax_{name}") for name in names)

        def make() -> Step:
            with jax.default_device(device), jax.enable_x64(x64), jax.debug_nans(nans), jax.debug_infs(infs):
                return self._generation(learner, state, play_key, update_key)._replace(scheduled=scheduled)

        self._making = self._thread.submit(make)

    def result(self) -> Step:
        """Waits for the generation that was started."""
        assert self._making
        return self._making.result()

    def _generation(self, learner: Learner, state: LearnerState, play_key: Array, update_key: Array) -> Step:
        settings, start = self._learner.training_settings, time.perf_counter()
        experience, tally = self._programs.self_play(state.params, state.experience, play_key, now=learner)
        tally, played = jax.device_get(tally), time.perf_counter()

        state = state._replace(experience=experience)
        history: list[dict[str, Array]] = []
        for call in range(settings.updates // settings.updates_per_call):
            if self._abandoned.is_set():
                raise CancelledError
            params, training, losses = self._programs.update(state, update_key, call, now=learner)
            state = LearnerState(params, training, experience)
            if history:  # Staying one call ahead keeps the device busy, and the queue short.
                jax.block_until_ready(history[-1])
            history.append(losses)
        losses = jax.tree.map(lambda *values: float(np.mean(values, dtype=float)), *jax.device_get(history))
        return Step(state, tally, losses, played - start, time.perf_counter() - played, {})
