"""What comes before a run's first generation: its checks, and then claiming and resuming its folder."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from agents.learning.lanes import Holes
from agents.learning.learner import Learner, LearnerState
from envs.chance import foresight
from gibbszero.assembly import build_learner, try_out
from gibbszero.buckets import mirror, places
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.evaluation.inert import inert_notes
from gibbszero.files import read_rows
from gibbszero.hardware import hosts, memory
from gibbszero.runs import provenance, sources
from gibbszero.runs.forking import Fork, read_fork
from gibbszero.runs.resuming import newest_whole
from gibbszero.runs.run import CONFIG, PROVENANCE, Run
from gibbszero.runs.trackers import Trackers
from gibbszero.runs.writer import RunWriter, check_folder, claim
from gibbszero.training.exploiting import Exploiter
from gibbszero.training.metrics import Row
from gibbszero.training.recording import Recorder
from gibbszero.training.stepping import generation_key

_log = logging.getLogger("gibbszero")


class Plan(NamedTuple):
    """A run that has passed its checks. `like` has the shapes of its state."""

    path: Path
    config: Config
    learner: Learner
    examiner: Examiner
    like: LearnerState
    fork: Fork | None


def plan(
    config: Config, out: str | os.PathLike[str], devices: Sequence[jax.Device], twin: Plan | None = None
) -> Plan:
    """Raises UsageError for whatever would stop the run.

    It changes nothing, but for bringing a bucket's local copy up to date. A `twin` differs only in what is
    traced, so its shapes and suites serve.
    """
    if not isinstance(config, Config):
        raise UsageError(f"train needs a Config, such as gz.preset gives, not {config!r}")
    path, asked = places.local(out), config.checked().completed()
    if places.url_of(path):
        if asked.checkpoints.format == "orbax":
            raise UsageError(
                "a run in a bucket saves each checkpoint as one file: leave checkpoints.format out"
            )
        mirror.fetch_run(path, "all", afresh=True)
    config = check_folder(path, asked)
    if config.training.sampling != asked.training.sampling and len(devices) > 1:
        _log.warning("%s is older than training.sampling, and keeps to global sampling", path)
    if config.generations is None and config.seconds is None:
        raise UsageError("the run would never stop: set generations or seconds")
    shares = twin and twin.config.grading == config.grading and twin.examiner.is_ours
    learner, examiner = (
        build_learner(config, devices),
        twin.examiner if twin and shares else Examiner(config, path),
    )
    Exploiter.checked(config)
    if fault := foresight(config.game):
        raise UsageError(fault)
    is_new = not (path / CONFIG).exists()  # A run that has begun keeps the classes that it has.
    notes = config.refuse_faulty_classes() if is_new else []
    for note in notes + inert_notes(config, len(devices) if is_new else None):
        _log.warning("%s", note)
    like = twin.like if twin else memory.check_fits(config, learner)
    if is_new and config.names_users_class() and not twin:
        try_out(learner, like)
    fork = read_fork(config, like) if config.init_from and is_new else None
    return Plan(path, fork.config if fork else config, learner, examiner, like, fork)


@dataclasses.dataclass
class Opened:
    """A run whose folder this process holds.

    Attributes:
      row: the metrics of its newest whole generation; None if it has none.
      start: on the host, that generation's state, or else the fork that it begins with.
    """

    recorder: Recorder
    row: Row | None
    start: LearnerState | Fork | None

    def first_state(self, initialise: Callable[..., LearnerState]) -> LearnerState:
        """Hands the state over, so that the host's copy can be freed."""
        start, self.start = self.start, None
        if isinstance(start, LearnerState):
            return start
        state = initialise(
            self.recorder.learner, generation_key(self.recorder.config, 0), start and start.params
        )
        return state._replace(**start.parts) if start else state

    def holes(self) -> Holes | None:
        """Those with which a run that resumes goes on."""
        recorder = self.recorder
        return (
            recorder.exploiter.resumed(recorder.learner, recorder.writer.run, self.row["generation"])
            if self.row
            else None
        )


def open_run(
    planned: Plan,
    stack: contextlib.ExitStack,
    started: float,
    keep_states: Collection[int],
    trackers: Trackers,
    population: dict[str, int] | None = None,
) -> Opened:
    """Claims the folder until `stack` closes, rewinds it to its newest whole generation, and notes the call.

    Args:
      started: when the call began, by `time.monotonic`.
      population: for a member of one, what its provenance says of that.
    """
    path, config, learner, examiner, like, fork = planned
    in_bucket, copy = bool(places.url_of(path)), None
    with hosts.together():
        if hosts.is_leader():
            stack.enter_context(claim(path))
            copy = stack.enter_context(mirror.writing(path)) if in_bucket else None
    with hosts.together():
        if in_bucket and not hosts.is_leader():
            mirror.fetch_run(path, "all", afresh=True)
        check_folder(path, config)  # Another process may have come and gone in the meantime.
        row, start = newest_whole(Run(path), like) or (None, None)
        if row:
            _log.info("Resuming %s after generation %d", places.named(path), row["generation"])
        elif config.init_from:
            fork = fork or read_fork(config, like)
    newest = row["generation"] if row else -1
    call: dict[str, Any] = provenance.describe(newest + 1, list(learner.mesh.devices.flat))
    call |= {"inputs": sources.digests(config) | examiner.digests()} | (
        {"population": population} if population else {}
    )
    for name in provenance.changed_inputs([*read_rows(path / PROVENANCE)[-1:], call]) if row else ():
        _log.warning("Since generation %d was trained, %s has changed", newest, name)

    chosen = config.checkpoints.format
    compact = chosen == "npz" or (chosen == "auto" and bool(in_bucket or population))
    writer = RunWriter(Run(path), keep_states, compact, copy.upload if copy else None)
    writer.begin(config, newest, call)
    with hosts.together():
        if hosts.is_leader():
            examiner.keep_suite(path)
        board = stack.enter_context(trackers.logging_to(path)) if hosts.is_leader() else None
    exploiter = Exploiter(config)
    learner = learner.replace(held_out=examiner.held_out(), holes=exploiter.no_holes())
    origin = started - (row["seconds"] if row else 0)
    return Opened(Recorder(config, learner, examiner, exploiter, writer, board, origin), row, start or fork)
