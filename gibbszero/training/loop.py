"""The generation loop: `stepping` makes each generation while `recording` saves the one before."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Collection, Sequence

import jax

from agents.learning import generation
from agents.learning.learner import Learner
from gibbszero.assembly import build_learner
from gibbszero.config.files import to_toml
from gibbszero.config.settings import Config
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.evaluation.inert import inert_notes
from gibbszero.hardware import compiling, hosts
from gibbszero.hardware.devices import find_devices
from gibbszero.runs.forking import counted_on
from gibbszero.runs.run import Run
from gibbszero.runs.trackers import Trackers
from gibbszero.training.metrics import NOTHING_YET, Row
from gibbszero.training.opening import open_run, plan
from gibbszero.training.programs import initialise
from gibbszero.training.recording import Saved
from gibbszero.training.stepping import Stepper, generation_key

_log = logging.getLogger("gibbszero")


def train(
    config: Config,
    out: str | os.PathLike[str],
    on_generation: Callable[[Row], object] | None = None,
    *,
    platform: str | None = None,
    devices: int | None = None,
    tensorboard: bool = False,
    keep_states: Collection[int] = (),
    wandb: str | None = None,
) -> Run:
    """Trains in the folder `out` until the config's stopping rule, resuming the run that it holds.

    Args:
      out: may be in a bucket, as `gs://bucket/run` or `s3://bucket/run`.
      on_generation: called with each trained generation's metrics, once its parameters are saved and before
        the next one's are. It runs on this thread, and an exception from it ends the call.
      platform: "cpu", "gpu" or "tpu"; by default JAX's choice.
      devices: how many of each process's to use; by default all.
      tensorboard: whether to log the metrics in the run's `tensorboard` folder too.
      keep_states: generations whose full state this call keeps, besides those that the config names.
      wandb: a project of Weights & Biases to log to.

    After `jax.distributed.initialize`, every process makes this same call and they train one run.

    Raises:
      UsageError: before anything is compiled or changed.
      TrainingError: for a loss that is not finite, or a save that fails.
    """
    started, trackers = time.monotonic(), Trackers(tensorboard, wandb)
    chosen = find_devices(platform, devices)
    compiling.make_room()
    hosts.compile_alike(chosen[0].platform)
    with hosts.together():
        trackers.require()
        planned = plan(config, out, chosen)
    config, like = planned.config, planned.like
    hosts.require_same(to_toml(config), "the processes were given different settings")

    with contextlib.ExitStack() as stack:
        stack.enter_context(hosts.watching_peers())
        stack.enter_context(jax.default_device(planned.learner.mesh.local_devices[0]))
        opened = open_run(planned, stack, started, keep_states, trackers)
        del planned  # It may hold a fork's state.
        recorder, writer = opened.recorder, opened.recorder.writer
        row = opened.row or NOTHING_YET
        earlier_seconds, finished = (
            row["seconds"],
            config.generations is not None and row["generation"] >= config.generations,
        )
        stepper = None if finished else stack.enter_context(Stepper(recorder.learner, like))

        def report(saved: Saved | None) -> None:
            if saved and (row := recorder.agree(saved))["generation"] and on_generation:
                on_generation(dict(row))

        state = hosts.place(opened.first_state(initialise), generation.shardings(recorder.learner))
        unsaved, holes = None, opened.holes() if stepper else None
        if not opened.row:
            unsaved = recorder.untrained(state)
            row, holes = unsaved.row, unsaved.holes
        while stepper and not finished:
            number = row["generation"] + 1
            stepper.start(state, generation_key(config, number), counted_on(config, number), holes)
            saved = recorder.save(unsaved, last=False) if unsaved else None
            if jax.process_count() > 1:  # Reporting takes collective operations, which must not overlap.
                stepper.result()
            report(saved)
            unsaved = recorder.trained(row, stepper.result())
            state, row, holes = unsaved.state, unsaved.row, unsaved.holes
            finished = _stops(config, row["generation"], row["seconds"] - earlier_seconds)
        if unsaved:
            report(recorder.save(unsaved, last=True))
        writer.settle(config, row["generation"])
    return writer.run


def make_learner(config: Config, devices: Sequence[jax.Device] | None = None) -> Learner:
    """The learner that `train` would run, for `agents.start_run` and `agents.step_run` in a loop of your own.

    Like that one, it does not learn from the positions that grade it. By default it is on the first device.
    """
    notes = config.refuse_faulty_classes() + inert_notes(config.completed())
    if config.wants_holes():
        notes.append("self_play.exploit_starts has no effect, since only `train` attacks")
    for note in notes:
        _log.warning("%s", note)
    return build_learner(config.checked(), devices).replace(held_out=Examiner(config).held_out())


def _stops(config: Config, generation: int, seconds: float) -> bool:
    limits = (generation, config.generations), (seconds, config.seconds)
    return any(limit is not None and reached >= limit for reached, limit in limits)
