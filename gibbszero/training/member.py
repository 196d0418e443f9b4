"""One run in training, alone or in a population: checking it, opening it, and saving its generations."""

import contextlib
import logging
import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import jax
import numpy as np

from agents.learning import schedules
from agents.learning.flops import FlopRates, flop_rates
from agents.learning.learner import Learner, LearnerState
from envs.chance import foresight
from gibbszero.assembly import build_learner, try_out
from gibbszero.buckets import mirror, places
from gibbszero.config.settings import Config
from gibbszero.errors import MISTAKES, TrainingError, UsageError, as_usage_error
from gibbszero.evaluation.exploits.metrics import Survey
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.evaluation.inert import idle_settings, inert_notes
from gibbszero.evaluation.opening import opening_row
from gibbszero.files import read_rows
from gibbszero.hardware import hosts, memory
from gibbszero.layout import CONFIG, METRICS, PROVENANCE
from gibbszero.runs import edits, provenance
from gibbszero.runs.attacked import Attacked, last_attacked, with_inherited
from gibbszero.runs.claiming import check_folder, claim
from gibbszero.runs.flops import RATES, with_flops
from gibbszero.runs.forking import counted_on, read_fork, refuse_newer_defaults
from gibbszero.runs.resuming import newest_whole
from gibbszero.runs.run import Run
from gibbszero.runs.stopping import Reached, limits_of
from gibbszero.runs.tracked import Log
from gibbszero.runs.trackers import Trackers
from gibbszero.runs.writer import RunWriter
from gibbszero.training import metrics
from gibbszero.training.exploiting import Exploiter
from gibbszero.training.metrics import Row
from gibbszero.training.programs import Generation, Programs

_log = logging.getLogger("gibbszero")


class Unsaved(NamedTuple):
    """A generation that waits to be saved.

    Attributes:
      row: the metrics that were known as it ended.
      states: every slot's full state, on its way to the host; None if this member does not save its own.
      is_last: whether the call stops with it.
    """

    row: Row
    made: Generation
    states: Future[list[LearnerState]] | None
    attack: Future[Survey] | None
    is_last: bool


class Member:
    """The devices may be some generations ahead of the saves, so a member keeps count of both.

    Attributes:
      like: the shapes of its state.
      rates: what its evaluations and updates cost.
      newest: the number of the newest generation that the devices have made; -1 before generation 0.
      is_going: whether they are to make another.
      row: the metrics of the newest generation that is saved, if there is one.
      failure: what has stopped this member, and not the others.
      writer: of its folder, once that is opened.
    """

    writer: RunWriter

    def __init__(
        self,
        config: Config,
        out: str | os.PathLike[str],
        devices: Sequence[jax.Device],
        twin: "Member | None" = None,
        accept_edits: bool = False,
    ) -> None:
        """Raises UsageError for whatever would stop the run of this completed config.

        It changes nothing, but for bringing a bucket's local copy up to date. A `twin` differs only in what
        is traced, so its shapes and suites serve.
        """
        self.name = os.fspath(out)
        self.path = places.local(out)
        self._lease = mirror.fetch_run(self.path, "all", afresh=True) if places.url_of(self.path) else None
        sampling = config.training.sampling
        config = check_folder(self.path, config)
        if config.training.sampling != sampling and len(devices) > 1:
            _log.warning("%s is older than training.sampling, and keeps to global sampling", self.path)
        self._limits = limits_of(config)
        if not self._limits:
            raise UsageError("the run would never stop: set generations, seconds, evaluations or flops")

        self.learner = build_learner(config, devices)
        if twin and twin.config.grading == config.grading and twin.examiner.is_ours:
            self.examiner: Examiner = twin.examiner
        else:
            self.examiner = Examiner(config, self.path)
        self.exploiter = Exploiter.checked(config)
        if fault := foresight(config.game):
            raise UsageError(fault)
        is_new = not (self.path / CONFIG).exists()  # A run that has begun keeps the classes that it has.
        notes = config.refuse_faulty_classes() if is_new else []
        for note in notes + inert_notes(config, len(devices) if is_new else None):
            _log.warning("%s", note)
        if config.init_from and is_new:
            refuse_newer_defaults(config, idle_settings(config))
        self._code = edits.code_of(config)
        self._edited = edits.edited_since_training(self.path, self._code)
        if self._edited and not accept_edits:
            raise UsageError(
                f"{' and '.join(self._edited)} changed after {places.named(self.path)} was trained. Undo the "
                "edit, fork into another folder with --init-from, or go on in this one with --accept-edits"
            )
        self.like: LearnerState = twin.like if twin else memory.check_fits(config, self.learner)
        if is_new and config.names_users_class() and not twin:
            try_out(self.learner, self.like)
        with as_usage_error():
            self.rates: FlopRates = twin.rates if twin else flop_rates(self.learner, self.like)
        if self._limits.keys() == {"flops"} and not any(self.rates):
            raise UsageError(
                f"the run would never stop, since {config.network.name} has no matrix product or convolution "
                "to count in flops: set evaluations"
            )
        self._fork = read_fork(config, self.like) if config.init_from and is_new else None
        self.config: Config = self._fork.config if self._fork else config

        self.slot = 0
        self.key = jax.random.key(np.uint32(config.seed))
        self.failure: Exception | None = None
        self.newest = -1
        self.is_going = not Reached(generation=0).meets(self._limits)
        self.row: Row | None = None
        self._played = metrics.NOTHING_YET  # Of the newest generation that the devices have made.
        self._earlier_seconds = 0.0
        self._resumed: LearnerState | None = None
        self._log_row: Log | None = None
        self._last_attack: Future[Survey] | None = None
        self._inherited: Attacked | None = None

    @contextlib.contextmanager
    def opened(self, keep_states: Collection[int], trackers: Trackers, slots: int) -> Iterator[None]:
        """Holds the folder, rewound to its newest whole generation."""
        path, config = self.path, self.config
        with contextlib.ExitStack() as stack:
            uploader = None
            with hosts.together():
                if hosts.is_leader():
                    stack.enter_context(claim(path))
                    if places.url_of(path):
                        uploader = stack.enter_context(mirror.writing(path, self._lease))
            with hosts.together():
                if places.url_of(path) and not hosts.is_leader():
                    mirror.fetch_run(path, "all", afresh=True)
                check_folder(path, config)  # Another process may have come and gone in the meantime.
                self._resume()

            as_orbax = config.checkpoints.as_orbax(in_population=slots > 1)
            self.writer = RunWriter(Run(path), config, keep_states, as_orbax, uploader)
            self.writer.begin(self.newest, bool(self.row) and not self.is_going, self._provenance(slots))
            with hosts.together():
                if hosts.is_leader():
                    self.examiner.keep_suite(path)
                    self._log_row = stack.enter_context(trackers.logging_to(path))
            holes = self.exploiter.holes([]) if config.wants_holes() else None
            self.learner = self.learner.replace(held_out=self.examiner.held_out(), holes=holes)
            yield
            if hosts.is_leader():
                with self.failing_alone():
                    trackers.upload(path)

    def _resume(self) -> None:
        if whole := newest_whole(Run(self.path), self.like):
            self.newest = whole.row["generation"]
            rows = with_flops(read_rows(self.path / METRICS), self.rates)
            self.row = self._played = {row.get("generation"): row for row in rows}[self.newest]
            # A limit in seconds is for each call.
            self.is_going = not Reached.of(self._played).meets({**self._limits, "seconds": None})
            self._earlier_seconds = whole.row["seconds"]
            self._resumed = whole.state if self.is_going else None
            self._inherited = whole.inherited
            _log.info("Resuming %s after generation %d", places.named(self.path), self.newest)
        elif self.config.init_from:
            self._fork = self._fork or read_fork(self.config, self.like)
            self._inherited = self._fork.inherited

    def _provenance(self, slots: int) -> dict[str, Any]:
        call = provenance.describe(self.newest + 1, list(self.learner.mesh.devices.flat))
        call |= {"inputs": self.examiner.digests(), RATES: self.rates._asdict()}
        if self._code:
            call |= {"code": self._code, "edited": self._edited}
        if slots > 1:
            call["population"] = {"slot": self.slot, "slots": slots}
        if self.row:
            last = (read_rows(self.path / PROVENANCE) or [{}])[-1].get("inputs", {})
            suites = [name for name, digest in call["inputs"].items() if last.get(name, digest) != digest]
            for name in [*self._edited, *suites]:
                _log.warning("Since generation %d was trained, %s has changed", self.newest, name)
        return call

    def first_state(self, programs: Programs) -> LearnerState:
        """The state that it resumes from, forks or begins with. The member keeps no copy."""
        resumed, fork = self._resumed, self._fork
        self._resumed = self._fork = None
        if resumed:
            return resumed
        key = jax.random.fold_in(self.key, counted_on(self.config, 0))
        if fork:
            return programs.initialise(self.learner, key, fork.params)._replace(**fork.parts)
        return programs.initialise(self.learner, key, None)

    def learner_at(self, number: int) -> Learner:
        """With its scheduled settings as they are in this generation."""
        return self.learner.at(counted_on(self.config, number))

    def attack_again(self, attackers: Executor) -> None:
        """With `self_play.exploit_starts`, a run that resumes or forks repeats the last attack."""
        if (self.row or self._inherited) and self.is_going and self.config.wants_holes():
            number = max(self.newest, 0)
            params, age = last_attacked(self.writer.run, self.config, number, self._inherited)
            self._last_attack = attackers.submit(self.exploiter.attack, self.learner_at(number - age), params)

    def rehearse_attack(self, made: Generation) -> None:
        """Under a limit in seconds, the first attack must not take a core from self-play to compile."""
        if self.config.seconds is not None and self.exploiter.every and not self.config.wants_holes():
            self.exploiter.attack(self.learner_at(self.newest), made.params)

    def take_holes(self) -> None:
        """If self-play starts from what the last attack found, this waits for that."""
        if self._last_attack and self.config.wants_holes():
            lines = hosts.gather(self._last_attack.result().holes)[0]
            self.learner = self.learner.replace(holes=self.exploiter.holes(lines))
        self._last_attack = None

    def decide_on_next(self, made: Generation, seconds: float) -> None:
        """Counts a generation that the devices have made, so many seconds into the call."""
        self.newest += 1
        if made.tally:
            updates, times = self.config.training.updates, (made.play_seconds, made.update_seconds)
            self._played = metrics.play_metrics(self._played, made.tally, updates, self.rates, *times)
        if Reached.of(self._played | {"seconds": seconds}).meets(self._limits) or not made.is_finite:
            self.is_going = False

    def saves_state(self) -> bool:
        """Whether the full state of the newest generation is saved."""
        return not self.is_going or self.writer.saves_state(self.newest)

    def queued(
        self, made: Generation, states: Future[list[LearnerState]] | None, seconds: float, attackers: Executor
    ) -> Unsaved:
        """The newest generation as it waits to be saved, with its attack under way if one is due."""
        learner = self.learner_at(self.newest)
        row = self._played | {"seconds": round(self._earlier_seconds + seconds, 3)}
        if self.newest:
            row |= {f"scheduled.{name}": value for name, value in schedules.current(learner).items()}
        attack = None
        head_start = self._inherited.age if self._inherited else 0
        if made.is_finite and self.exploiter.is_due(head_start + self.newest):
            attack = self._last_attack = attackers.submit(self.exploiter.attack, learner, made.params)
        return Unsaved(row, made, states if self.saves_state() else None, attack, not self.is_going)

    def save(self, unsaved: Unsaved) -> None:
        """Grades a generation and writes it, which needs neither a device nor a collective operation."""
        row, made, states, attack, is_last = unsaved
        number, env = row["generation"], self.learner.env
        if not made.is_finite:
            raise TrainingError(
                f"the loss or the weights became NaN or infinite in generation {number}, "
                f"which was not saved. Generation {number - 1} is intact: fork it with "
                "--init-from and a lower training.learning_rate"
            )
        games = []
        if made.tally:
            row |= {name: loss for name, loss in metrics.loss_metrics(made.losses).items() if name not in row}
            games = metrics.finished_games(env, made.tally, self.config.self_play.saved_games)
            if self.config.seconds is None and not Reached.of(row).share_of(self._limits):
                raise TrainingError("the run would never stop, since its learner's Tally has no evaluations")
        if metrics.has_learnt_nothing(row):
            self._tell_that_no_game_ended(row["positions"] // self.config.self_play.games, is_last)
        if made.answers:
            row |= opening_row(env, np.asarray(made.answers.prior[0]))
            row |= self.examiner.mark(made.answers, made.answer_seconds)
        if attack:
            row |= attack.result().row
        state = with_inherited(states.result()[self.slot], self._inherited) if states else None
        self.writer.write(made.params, state, row, games, is_last)
        self.row = row

    def _tell_that_no_game_ended(self, moves: int, is_last: bool) -> None:
        """A run that is only too short can be extended. One whose games outlast their limit cannot learn."""
        fact = f"{places.named(self.path)} has learnt nothing, since no game has ended in its {moves} moves"
        if moves >= (most := self.config.game.max_steps):
            raise TrainingError(
                f"{fact} of self-play. The game must end within its max_steps, which is {most}"
            )
        if is_last:
            _log.warning("%s of self-play. Train it for more generations, or raise self_play.moves", fact)

    def confirm(self, uploaded: bool) -> Row:
        """Gives every process the leader's metrics of the generation just saved, or raises its failure."""
        self.writer.check(uploaded)
        row = hosts.gather(self.row)[0]
        if self._log_row:
            self._log_row(row)
        return row

    @contextlib.contextmanager
    def failing_alone(self) -> Iterator[None]:
        """A refusal or a fault in this block ends this member, and lets the others go on."""
        try:
            yield
        except (*MISTAKES, TrainingError) as error:
            if jax.process_count() > 1:  # The other processes may be waiting for this one.
                raise
            self.failure = self.failure or error
