"""Runs that differ only in their seeds and traced settings, trained as one program.

Each member has a slot in arrays that start with the members, and its own run folder. A member that has
finished or failed keeps its slot, and what is computed there is dropped.
"""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax

from agents.learning.lanes import Holes
from agents.learning.learner import LearnerState
from gibbszero.choices import MOST_MEMBERS
from gibbszero.config.settings import Config
from gibbszero.errors import MISTAKES, TrainingError, UsageError
from gibbszero.files import read_rows
from gibbszero.hardware import compiling, memory
from gibbszero.hardware.devices import find_devices
from gibbszero.runs.forking import counted_on
from gibbszero.runs.run import PROVENANCE
from gibbszero.runs.trackers import Trackers
from gibbszero.training import programs
from gibbszero.training.kinds import kind_of
from gibbszero.training.metrics import Row
from gibbszero.training.opening import Opened, Plan, open_run, plan
from gibbszero.training.recording import Draft, Recorder
from gibbszero.training.side_by_side import Made, SideBySide, Task, member_of, stacked
from gibbszero.training.stepping import generation_key

Failures = dict[str, Exception]


def train_population(
    runs: Mapping[str | os.PathLike[str], Config],
    on_generation: Callable[[str, Row], object] | None = None,
    *,
    platform: str | None = None,
    devices: int | None = None,
    tensorboard: bool = False,
    wandb: str | None = None,
    keep_states: Mapping[str, Collection[int]] | None = None,
) -> Failures:
    """Trains or resumes each config in its folder, all in one program. Returns the errors of those that fail.

    The configs may differ in the seed, traced settings and their schedules, `generations`, and what they
    fork. Each device trains whole members, so nothing passes between devices. The other arguments are as for
    `train`, except that `on_generation` gets the member's folder first, and `keep_states` is by folder.

    Raises:
      UsageError: if the configs cannot share a program or do not fit, before any has begun.
    """
    started, configs = time.monotonic(), {os.fspath(out): config for out, config in runs.items()}
    chosen, trackers = find_devices(platform, devices), Trackers(tensorboard, wandb)
    trackers.require()
    _check(configs)
    compiling.make_room()
    failures: Failures = {}
    plans: dict[str, Plan] = {}
    for name, config in configs.items():
        with _failing(name, failures):
            twin = next(iter(plans.values()), None)
            plans[name] = _matching(plan(config, name, chosen[:1], twin), twin)
    if not plans:
        return failures
    first = next(iter(plans.values()))
    parts = memory.parts(first.config, first.learner, first.like)
    room = memory.available(chosen[:1]) // sum(parts.values())
    slots, width = _slots(list(plans.values()), len(chosen), room)
    memory.require(parts, chosen[:1], width // len(chosen))

    with contextlib.ExitStack() as stack:
        stack.enter_context(jax.default_device(chosen[0]))
        opened: dict[int, tuple[str, Opened]] = {}
        for slot, (name, planned) in zip(slots, plans.items(), strict=True):
            with _failing(name, failures):
                kept, place = (keep_states or {}).get(name, ()), {"slot": slot, "slots": width}
                opened[slot] = name, open_run(planned, stack, started, kept, trackers, place)
        if opened:
            _Population(opened, width, chosen, failures, on_generation or (lambda name, row: None)).train()
    return failures


def _check(configs: Mapping[str, Config]) -> None:
    if jax.process_count() > 1:
        raise UsageError("a population keeps to one process: give each host its own")
    if not 1 <= len(configs) <= MOST_MEMBERS:
        raise UsageError(f"a population has from 1 to {MOST_MEMBERS} members, not {len(configs)}")
    (first, kind), *others = ((name, dict(kind_of(config.completed()))) for name, config in configs.items())
    for name, other in others:
        for setting in kind | other:
            if kind.get(setting) != other.get(setting):
                raise UsageError(f"{first} and {name} cannot share a program, since they differ in {setting}")
    for name, config in configs.items():
        if config.seconds is not None:
            raise UsageError(f"{name} stops by seconds, and members share their time: give it generations")


def _matching(planned: Plan, twin: Plan | None) -> Plan:
    """A run that has begun keeps its own suite, and all members are asked the same positions."""
    if twin and not twin.examiner.is_ours and planned.examiner.digests() != twin.examiner.digests():
        raise UsageError(
            f"{planned.path} and {twin.path} keep different versions of grading.suite, so they cannot be "
            "graded together: train them apart, as with --population 1"
        )
    return planned


def _slots(plans: Sequence[Plan], devices: int, room: int) -> tuple[list[int], int]:
    """Members that were stopped in one population get its shape back, and so round as they would have.

    They do not if it is too wide for devices that each have `room` for so many.
    """
    earlier = [(read_rows(planned.path / PROVENANCE) or [{}])[-1].get("population") for planned in plans]
    taken, widths = (
        [place["slot"] for place in earlier if place],
        {place["slots"] for place in earlier if place},
    )
    width = widths.pop() if len(widths) == 1 else 0
    if len(plans) <= width <= room * devices and width % devices == 0 and len(set(taken)) == len(taken):
        free = iter(sorted(set(range(width)) - set(taken)))
        return [place["slot"] if place else next(free) for place in earlier], width
    return list(range(len(plans))), -(-len(plans) // devices) * devices


@contextlib.contextmanager
def _failing(name: str, failures: Failures) -> Iterator[None]:
    try:
        yield
    except (*MISTAKES, TrainingError) as error:
        failures[name] = error


@dataclasses.dataclass
class _Member:
    name: str
    recorder: Recorder
    row: Row
    unsaved: Draft | None = None

    @property
    def is_finished(self) -> bool:
        return self.row["generation"] >= self.recorder.config.generations

    def task(self) -> Task:
        config, number = self.recorder.config, self.row["generation"] + 1
        return Task(self.recorder.learner, generation_key(config, number), counted_on(config, number))

    def take(self, draft: Draft) -> None:
        self.unsaved, self.row = draft, draft.row
        self.start_from(draft.holes)

    def start_from(self, holes: Holes | None) -> None:
        if holes is not None:
            self.recorder = dataclasses.replace(
                self.recorder, learner=self.recorder.learner.replace(holes=holes)
            )


class _Population:
    def __init__(
        self,
        opened: Mapping[int, tuple[str, Opened]],
        width: int,
        devices: Sequence[jax.Device],
        failures: Failures,
        on_generation: Callable[[str, Row], object],
    ) -> None:
        self._failures, self._on_generation = failures, on_generation
        initialise = programs.Initialiser()
        states = {slot: jax.device_get(run.first_state(initialise)) for slot, (_, run) in opened.items()}
        model, self._members = next(iter(opened)), {}
        recorder = opened[model][1].recorder
        self._programs = SideBySide(recorder.learner, recorder.examiner, devices)
        self._state: LearnerState = self._programs.place(
            stacked([states.get(n, states[model]) for n in range(width)])
        )
        self._tasks = [Task(recorder.learner, generation_key(recorder.config, 0), 0)] * width
        for slot, (_, run) in opened.items():
            self._tasks[slot] = self._tasks[slot]._replace(learner=run.recorder.learner)
        answers = self._programs.answers(self._tasks, self._state.params)
        for slot, (name, run) in opened.items():
            member = self._members[slot] = _Member(name, run.recorder, run.row or {})
            if not run.row:
                member.take(run.recorder.untrained(states[slot], member_of(answers, slot)))
            elif not member.is_finished:
                with _failing(name, failures):
                    member.start_from(run.holes())
        self._drop_failed()

    def train(self) -> None:
        """Saves each generation while the next is made."""
        with ThreadPoolExecutor(1, "generation") as thread:
            while going := {slot: member for slot, member in self._members.items() if not member.is_finished}:
                for slot, member in going.items():
                    self._tasks[slot] = member.task()
                making = thread.submit(self._programs.generation, list(self._tasks), self._state)
                self._save()
                self._record(making.result())
        self._save()

    def _record(self, made: Made) -> None:
        going = {slot: member for slot, member in self._members.items() if not member.is_finished}
        wanted = any(member.recorder.saves_state(member.row["generation"] + 1) for member in going.values())
        state = jax.device_get(made.state if wanted else made.state._replace(training=None, experience=None))
        for slot, member in going.items():
            with _failing(member.name, self._failures):
                step = made.step(slot, member_of(state, slot))
                member.take(member.recorder.trained(member.row, step, member_of(made.answers, slot)))
        self._drop_failed()
        self._state = self._programs.finite(made.state, self._state, made.is_finite(state.params))

    def _save(self) -> None:
        for slot, member in list(self._members.items()):
            draft, member.unsaved = member.unsaved, None
            with _failing(member.name, self._failures):
                row = member.recorder.save(draft, last=member.is_finished).row if draft else None
                if member.is_finished:
                    member.recorder.writer.settle(member.recorder.config, member.row["generation"])
                    del self._members[slot]
            if member.name not in self._failures and row and row["generation"]:
                self._on_generation(member.name, dict(row))
        self._drop_failed()

    def _drop_failed(self) -> None:
        self._members = {slot: one for slot, one in self._members.items() if one.name not in self._failures}
