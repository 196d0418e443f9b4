"""The one training loop. A lone run is a population of one member.

The devices set the pace: `_generations` makes one generation after another on a thread of its own, and the
caller's thread saves them in order as they come.
"""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import jax

from agents.learning.learner import Learner, LearnerState
from gibbszero.assembly import build_learner
from gibbszero.config.files import to_toml
from gibbszero.config.settings import Config
from gibbszero.errors import MISTAKES, UsageError
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.evaluation.inert import inert_notes
from gibbszero.hardware import compiling, hosts, memory
from gibbszero.hardware.devices import find_devices
from gibbszero.runs import stale
from gibbszero.runs.forking import counted_on
from gibbszero.runs.run import Run
from gibbszero.runs.trackers import Trackers
from gibbszero.training import population
from gibbszero.training.background import Background, room_ahead
from gibbszero.training.member import Member, Unsaved
from gibbszero.training.metrics import Row
from gibbszero.training.programs import Generation, Programs

_Listener = Callable[[str, Row], object]
_log = logging.getLogger("gibbszero")


class _Listeners(NamedTuple):
    on_generation: _Listener | None
    on_progress: _Listener | None
    trackers: Trackers


def train(
    config: Config,
    out: str | os.PathLike[str],
    on_generation: Callable[[Row], object] | None = None,
    *,
    on_progress: Callable[[Row], object] | None = None,
    platform: str | None = None,
    devices: int | None = None,
    tensorboard: bool = False,
    keep_states: Collection[int] = (),
    wandb: str | None = None,
    accept_edits: bool = False,
    count_startup: bool = True,
) -> Run:
    """Trains in the folder `out` until the config's stopping rule, resuming the run that it holds.

    Args:
      out: may be in a bucket, as `gs://bucket/run` or `s3://bucket/run`.
      on_generation: called with each trained generation's metrics, once its parameters are saved and before
        the next one's are. It runs on this thread, and an exception from it ends the call. The run waits for
        it, and so for that generation's attack and upload.
      on_progress: the same, except that the devices do not wait for it, nor does it wait for the upload.
      platform: "cpu", "gpu" or "tpu"; by default JAX's choice.
      devices: how many of each process's to use; by default all.
      tensorboard: whether to log the metrics in the run's `tensorboard` folder too.
      keep_states: generations whose full state this call keeps, besides those that the config names.
      wandb: a project of Weights & Biases to log to.
      accept_edits: whether to resume although one of your classes no longer computes what it did.
      count_startup: whether `seconds`, as a limit and as a metric, includes this call's loading and
        compiling. In a sweep it does not.

    After `jax.distributed.initialize`, every process makes this same call and they train one run.

    Raises:
      UsageError: before anything is compiled or changed.
      TrainingError: for a loss that is not finite, or a save that fails.
    """
    started = time.monotonic() if count_startup else None
    trackers = Trackers(tensorboard, wandb)
    chosen = find_devices(platform, devices)
    hosts.compile_alike(chosen[0].platform)
    with hosts.together():
        trackers.require()
        member = Member(_completed(config), out, chosen, accept_edits=accept_edits)
    hosts.require_same(to_toml(member.config), "the processes were given different settings")
    listeners = _Listeners(_without_name(on_generation), _without_name(on_progress), trackers)
    with hosts.watching_peers():
        _train([member], 1, chosen, {member.name: keep_states}, listeners, started)
    if member.failure:
        raise member.failure
    return member.writer.run


def train_population(
    runs: Mapping[str | os.PathLike[str], Config],
    on_generation: Callable[[str, Row], object] | None = None,
    *,
    on_progress: Callable[[str, Row], object] | None = None,
    platform: str | None = None,
    devices: int | None = None,
    tensorboard: bool = False,
    wandb: str | None = None,
    keep_states: Mapping[str, Collection[int]] | None = None,
    accept_edits: bool = False,
    count_startup: bool = True,
) -> dict[str, Exception]:
    """Trains or resumes each config in its folder, all in one program. Returns the errors of those that fail.

    The configs may differ in the seed, traced settings and their schedules, their limits, and what they
    fork. Each device trains whole members, so nothing passes between devices. The other arguments are as for
    `train`, except that the two callbacks get the member's folder first, and `keep_states` is by folder.

    Raises:
      UsageError: if the configs cannot share a program or do not fit, before any has begun.
    """
    started = time.monotonic() if count_startup else None
    trackers = Trackers(tensorboard, wandb)
    trackers.require()
    chosen = find_devices(platform, devices)
    configs = {os.fspath(out): _completed(config) for out, config in runs.items()}
    population.check_alike(configs)
    members: list[Member] = []
    refused: dict[str, Exception] = {}
    for name, config in configs.items():
        try:
            member = Member(config, name, chosen[:1], members[0] if members else None, accept_edits)
            population.check_same_suite(member, members[0] if members else member)
            members.append(member)
        except MISTAKES as error:
            refused[name] = error
    if members:
        slots = population.assign_slots(members, chosen)
        listeners = _Listeners(on_generation, on_progress, trackers)
        _train(members, slots, chosen, keep_states or {}, listeners, started)
    return refused | {member.name: member.failure for member in members if member.failure}


def _train(
    members: Sequence[Member],
    slots: int,
    devices: Sequence[jax.Device],
    keep_states: Mapping[str, Collection[int]],
    listeners: _Listeners,
    started: float | None,
) -> None:
    """Trains each member until it stops or fails. Without `started`, the clock starts once all is ready."""
    compiling.make_room()
    with contextlib.ExitStack() as stack:
        stack.enter_context(jax.default_device(members[0].learner.mesh.local_devices[0]))

        # Open the folders. Their first uploads go side by side.
        for member in members:
            with member.failing_alone():
                kept = keep_states.get(member.name, ())
                stack.enter_context(member.opened(kept, listeners.trackers, slots))
        for member in _sound(members):
            with member.failing_alone():
                member.writer.check(uploaded=True)
        members = [member for member in _sound(members) if member.is_going or not member.row]
        if not members:
            return

        # Compile, and put the first states on the devices. An empty slot repeats the first member.
        first = members[0]
        programs = Programs(first.learner, first.like, first.examiner.questions(), devices, slots)
        if any(member.is_going for member in members):
            programs.compile()
        by_slot = [first] * slots
        for member in members:
            by_slot[member.slot] = member
        states = {member: member.first_state(programs) for member in members}
        state = programs.place([states[member] for member in by_slot])

        # Save each generation while the devices go on. A callback of the user's may want to stop them, and
        # several processes must keep in step, so then they are only one generation ahead.
        background = stack.enter_context(Background())
        stack.callback(programs.abandon)
        in_step = listeners.on_generation is not None or jax.process_count() > 1
        ahead = 1 if in_step else room_ahead(memory.size_of(first.like), slots, devices[0].platform)
        generations = _generations(by_slot, programs, state, background, started)
        del states, state  # Or the first would stay in memory to the end.
        for generation in background.prefetch(generations, ahead):
            _save(generation, listeners, background)


def _generations(
    by_slot: Sequence[Member],
    programs: Programs,
    state: LearnerState,
    background: Background,
    started: float | None,
) -> Iterator[dict[Member, Unsaved]]:
    """The devices' work. A member that has stopped keeps its slot, and what is computed there is dropped."""
    members = list(dict.fromkeys(by_slot))
    keys = programs.stack([member.key for member in by_slot])
    for member in members:
        with member.failing_alone():
            member.attack_again(background.attackers)

    if new := [member for member in members if not member.row]:
        learners = [member.learner_at(0) for member in by_slot]
        made = programs.untrained(learners, state)
        yield _hand_over(new, made, state, programs, background, started)

    while going := [member for member in _sound(members) if member.is_going]:
        for member in going:
            with member.failing_alone():
                member.take_holes()
        learners = [member.learner_at(member.newest + 1) for member in by_slot]
        numbers = [counted_on(member.config, member.newest + 1) for member in by_slot]
        if started is None:
            made = programs.warm_up(learners, state)
            for member in _sound(going):
                with member.failing_alone():
                    member.rehearse_attack(made[member.slot])
            started = time.monotonic()
        state, made = programs.advance(learners, state, keys, numbers)
        yield _hand_over(going, made, state, programs, background, started)


def _hand_over(
    members: Sequence[Member],
    made: Sequence[Generation],
    state: LearnerState,
    programs: Programs,
    background: Background,
    started: float | None,
) -> dict[Member, Unsaved]:
    """Decides who goes on, and starts this generation's attacks and the copy of its state to the host."""
    # The leader's, so that all processes stop together.
    seconds = hosts.gather(0.0 if started is None else time.monotonic() - started)[0]
    for member in members:
        member.decide_on_next(made[member.slot], seconds)
    states = None
    if any(member.saves_state() for member in members):
        whole = state if members[0].writer.is_joint else hosts.whole(state)
        states = background.copy(programs.unstack, whole)
    return {
        member: member.queued(made[member.slot], states, seconds, background.attackers) for member in members
    }


def _save(generation: Mapping[Member, Unsaved], listeners: _Listeners, background: Background) -> None:
    """Saves one generation of each member, and then tells of it."""
    for member in _sound(generation):
        with member.failing_alone():
            member.save(generation[member])
    # Confirming takes collective operations, which must not overlap those of the devices' thread.
    if jax.process_count() > 1:
        background.pause()
    for member in _sound(generation):
        with member.failing_alone():
            row = member.confirm(uploaded=generation[member].is_last or listeners.on_generation is not None)
        for listener in (listeners.on_progress, listeners.on_generation):
            if listener and not member.failure and row["generation"]:
                listener(member.name, dict(row))


def _sound(members: Iterable[Member]) -> list[Member]:
    return [member for member in members if not member.failure]


def _completed(config: Config) -> Config:
    if not isinstance(config, Config):
        raise UsageError(f"train needs a Config, such as gz.preset gives, not {config!r}")
    config = config.completed()
    stale.refresh(config)
    return config


def _without_name(listener: Callable[[Row], object] | None) -> _Listener | None:
    if listener is None:
        return None
    return lambda name, row: listener(row)


def make_learner(config: Config, devices: Sequence[jax.Device] | None = None) -> Learner:
    """The learner that `train` would run, for `agents.start_run` and `agents.step_run` in a loop of your own.

    Like that one, it does not learn from the positions that grade it. By default it is on the first device.
    """
    notes = config.refuse_faulty_classes()
    config = _completed(config)
    notes += inert_notes(config)
    if config.wants_holes():
        notes.append("self_play.exploit_starts has no effect, since only `train` attacks")
    for note in notes:
        _log.warning("%s", note)
    return build_learner(config, devices).replace(held_out=Examiner(config).held_out())
