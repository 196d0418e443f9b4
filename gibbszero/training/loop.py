"""The generation loop: `stepping` makes each generation while `recording` saves the one before."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Collection, Sequence

import jax

from agents.learning import generation
from agents.learning.learner import Learner
from envs.chance import foresight
from gibbszero.config.files import to_toml
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.files import as_path, read_rows
from gibbszero.runs import boards, provenance, sources
from gibbszero.runs.forking import read_fork
from gibbszero.runs.resuming import newest_whole
from gibbszero.runs.run import CONFIG, PROVENANCE, Run
from gibbszero.runs.writer import RunWriter, check_folder, claim
from gibbszero.training import hosts, memory
from gibbszero.training.assembly import build_learner, find_devices, try_out
from gibbszero.training.exploiting import Exploiter, wants_holes
from gibbszero.training.inert import inert_notes
from gibbszero.training.metrics import Row
from gibbszero.training.programs import initialise
from gibbszero.training.recording import Recorder, Saved
from gibbszero.training.stepping import Stepper, counted_on, generation_key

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
      on_generation: called with each trained generation's metrics, once its parameters are saved and before
        the next one's are. It runs on this thread, and an exception from it ends the call.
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
        asked = config.checked().completed()
        config = check_folder(path, asked)
        if config.training.sampling != asked.training.sampling and len(chosen) > 1:
            _log.warning("%s is older than training.sampling, and keeps to global sampling", path)
        if config.generations is None and config.seconds is None:
            raise UsageError("the run would never stop: set generations or seconds")
        if tensorboard:
            boards.require()
        learner, examiner = build_learner(config, chosen), Examiner(config, path)
        exploiter = Exploiter.checked(config)
        if fault := foresight(config.game):
            raise UsageError(fault)
        is_new = not (path / CONFIG).exists()  # A run that has begun keeps the classes that it has.
        notes = config.refuse_faulty_classes() if is_new else []
        for note in notes + inert_notes(config, len(chosen) if is_new else None):
            _log.warning("%s", note)
        like = memory.check_fits(config, learner)
        if is_new and config.names_users_class():
            try_out(learner, like)
        fork = read_fork(config, like) if config.init_from and is_new else None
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
        call = provenance.describe(newest + 1, chosen) | {
            "inputs": sources.digests(config) | examiner.digests()
        }
        for name in provenance.changed_inputs([*read_rows(path / PROVENANCE)[-1:], call]) if row else ():
            _log.warning("Since generation %d was trained, %s has changed", newest, name)
        writer.begin(config, newest, call)
        with hosts.together():
            if hosts.is_leader():
                examiner.keep_suite(path)
        board = stack.enter_context(boards.logging_to(path)) if tensorboard and hosts.is_leader() else None
        learner = learner.replace(held_out=examiner.held_out(), holes=exploiter.no_holes())
        earlier_seconds = row["seconds"] if row else 0
        recorder = Recorder(config, learner, examiner, exploiter, writer, board, started - earlier_seconds)
        finished = config.generations is not None and max(newest, 0) >= config.generations
        stepper = None if finished else stack.enter_context(Stepper(learner, like))

        def report(saved: Saved | None) -> None:
            if saved and (row := recorder.agree(saved))["generation"] and on_generation:
                on_generation(dict(row))

        unsaved, holes = None, exploiter.resumed(learner, writer.run, newest) if row and stepper else None
        if not row:
            state = initialise(learner, generation_key(config, 0), fork and fork.params)
            state = hosts.place(
                state._replace(**fork.parts) if fork else state, generation.shardings(learner)
            )
            unsaved, fork = recorder.untrained(state), None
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
    return Run(path)


def make_learner(config: Config, devices: Sequence[jax.Device] | None = None) -> Learner:
    """The learner that `train` would run, for `agents.start_run` and `agents.step_run` in a loop of your own.

    Like that one, it does not learn from the positions that grade it. By default it is on the first device.
    """
    unattacked = ["self_play.exploit_starts has no effect, since only `train` attacks"] * wants_holes(config)
    for note in config.refuse_faulty_classes() + inert_notes(config.completed()) + unattacked:
        _log.warning("%s", note)
    return build_learner(config.checked(), devices).replace(held_out=Examiner(config).held_out())


def _stops(config: Config, generation: int, seconds: float) -> bool:
    limits = (generation, config.generations), (seconds, config.seconds)
    return any(limit is not None and reached >= limit for reached, limit in limits)
