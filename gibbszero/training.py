"""The generation loop: `stepping` makes each generation while `recording` saves the one before."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Collection

import jax

from agents import generation
from agents.alphazero import AlphaZero
from gibbszero import hosts, memory
from gibbszero.assembly import build_learner, find_devices
from gibbszero.config import Config
from gibbszero.config_files import to_toml
from gibbszero.errors import UsageError
from gibbszero.files import as_path
from gibbszero.grading.examiner import Examiner
from gibbszero.metrics import Row
from gibbszero.programs import initialise
from gibbszero.recording import Recorder, Saved
from gibbszero.runs import boards, provenance
from gibbszero.runs.forking import read_fork
from gibbszero.runs.resuming import newest_whole
from gibbszero.runs.run import CONFIG, Run
from gibbszero.runs.writer import RunWriter, check_folder, claim
from gibbszero.stepping import Stepper, generation_key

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
) -> Run:
    """Trains in the folder `out` until the config's stopping rule, resuming the run that it holds.

    Args:
      on_generation: called with each trained generation's metrics, once it is saved and before the next is.
        It runs on this thread, and an exception from it ends the call.
      platform: "cpu", "gpu" or "tpu"; by default JAX's choice.
      devices: how many of each process's to use; by default all.
      tensorboard: whether to log the metrics in the run's `tensorboard` folder too.
      keep_states: generations whose full state this call keeps, besides those that the config names.

    After `jax.distributed.initialize`, every process makes this same call and they train one run.

    Raises:
      UsageError: before anything is compiled or changed.
      TrainingError: for a loss that is not finite, or a save that fails.
    """
    started, path = time.monotonic(), as_path(out)
    if not isinstance(config, Config):
        raise UsageError(f"train needs a Config, such as gz.preset gives, not {config!r}")
    chosen, writer = find_devices(platform, devices), RunWriter(Run(path), keep_states)
    hosts.compile_alike(chosen[0].platform)
    with hosts.together():
        asked = config.checked()
        config = check_folder(path, asked)
        if config.training.sampling != asked.training.sampling and len(chosen) > 1:
            _log.info("%s is older than training.sampling, and keeps to global sampling", path)
        if config.generations is None and config.seconds is None:
            raise UsageError("the run would never stop: set generations or seconds")
        if tensorboard:
            boards.require()
        learner, examiner = build_learner(config, chosen), Examiner(config)
        if isinstance(learner, AlphaZero) and config.search_free != Config().search_free:
            _log.warning("The search_free settings have no effect, since the learner is %s", config.learner)
        like = memory.check_fits(config, learner)
        fork = read_fork(config, like) if config.init_from and not (path / CONFIG).exists() else None
        config = fork.config if fork else config
    hosts.require_same(to_toml(config), "the processes were given different settings")

    with contextlib.ExitStack() as stack:
        stack.enter_context(hosts.watching_peers())
        stack.enter_context(jax.default_device(learner.mesh.local_devices[0]))
        with hosts.together():
            if hosts.is_leader():
                stack.enter_context(claim(path))
        with hosts.together():
            check_folder(path, config)  # Another process may have come and gone in the meantime.
            row = None
            if whole := newest_whole(writer.run, like):
                row, state = whole.row, hosts.place(whole.state, generation.shardings(learner))
                del whole  # The host's copy of the state.
                _log.info("Resuming %s after generation %d", path, row["generation"])
            elif config.init_from:
                fork = fork or read_fork(config, like)
        newest = row["generation"] if row else -1
        writer.begin(config, newest, provenance.describe(newest + 1, chosen))
        board = stack.enter_context(boards.logging_to(path)) if tensorboard and hosts.is_leader() else None
        learner = learner.replace(held_out=examiner.held_out())
        earlier_seconds = row["seconds"] if row else 0
        recorder = Recorder(config, learner, examiner, writer, board, started - earlier_seconds)
        finished = config.generations is not None and max(newest, 0) >= config.generations
        stepper = None if finished else stack.enter_context(Stepper(learner, like))

        def report(saved: Saved | None) -> None:
            if saved and (row := recorder.agree(saved))["generation"] and on_generation:
                on_generation(dict(row))

        unsaved = None
        if not row:
            state = initialise(learner, generation_key(config, 0), fork and fork.params)
            state = hosts.place(
                state._replace(**fork.parts) if fork else state, generation.shardings(learner)
            )
            unsaved, fork = recorder.untrained(state), None
            row = unsaved.row
        while stepper and not finished:
            stepper.start(state, generation_key(config, row["generation"] + 1))
            saved = recorder.save(unsaved, last=False) if unsaved else None
            if jax.process_count() > 1:  # Reporting takes collective operations, which must not overlap.
                stepper.result()
            report(saved)
            unsaved = recorder.trained(row, stepper.result())
            state, row = unsaved.state, unsaved.row
            finished = _stops(config, row["generation"], row["seconds"] - earlier_seconds)
        if unsaved:
            report(recorder.save(unsaved, last=True))
        writer.settle(config, row["generation"])
    return Run(path)


def _stops(config: Config, generation: int, seconds: float) -> bool:
    limits = (generation, config.generations), (seconds, config.seconds)
    return any(limit is not None and reached >= limit for reached, limit in limits)
