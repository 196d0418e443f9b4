"""A population's compiled programs: a run's own, vmapped over the members and sharded by member."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from agents.learning import generation, schedules
from agents.learning.learner import Learner, LearnerState, Tally
from agents.learning.network import Params
from agents.search import Analysis
from envs import State
from envs.base import choose
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.training import metrics, programs
from gibbszero.training.stepping import Step

MEMBERS = "members"
"""The name of a population's mesh axis."""
_POSITIONS = 256  # That each member is asked at once.


class Task(NamedTuple):
    """One member's next generation: its key, and where its schedules are read."""

    learner: Learner
    key: Array
    generation: int


class Made(NamedTuple):
    """A generation of every member. Only the state is on the devices."""

    state: LearnerState
    tally: Tally
    losses: dict[str, np.ndarray]
    answers: Analysis
    scheduled: list[dict[str, float]]
    play_seconds: float
    update_seconds: float

    def step(self, slot: int, state: LearnerState) -> Step:
        losses = {name: float(values[slot]) for name, values in self.losses.items()}
        tally = member_of(self.tally, slot)
        return Step(state, tally, losses, self.play_seconds, self.update_seconds, self.scheduled[slot])

    def is_finite(self, params: Params) -> np.ndarray:
        leaves = jax.tree.leaves((self.losses, params))
        return np.all([np.isfinite(x).reshape(len(x), -1).all(1) for x in leaves], 0)


def member_of(tree: Any, slot: int | np.ndarray) -> Any:
    return jax.tree.map(lambda x: x[slot], tree)


def stacked(trees: Sequence[Any]) -> Any:
    def stack(*each: Any) -> Any:
        return jnp.stack(each) if isinstance(each[0], jax.Array) else np.stack(each)

    return jax.tree.map(stack, *trees)


def over_members(function: Callable[..., Any], devices: Sequence[jax.Device], **options: Any) -> Any:
    """`function` of one member, as a program whose arguments and results all start with the members."""
    mesh, spec = Mesh(devices, (MEMBERS,)), PartitionSpec(MEMBERS)
    return jax.jit(
        jax.shard_map(jax.vmap(function), mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False),
        **options,
    )


def play(learner: Learner, params: Params, experience: Any, key: Array) -> tuple[Any, Tally]:
    """With the keys that a run alone would use."""
    keys = jax.random.split(jax.random.split(key)[0], learner.self_play_settings.games)
    return learner.self_play(params, experience, keys)


def update(
    learner: Learner, state: LearnerState, key: Array, call: Array
) -> tuple[Params, Any, dict[str, Array]]:
    return generation.updates(learner, state, jax.random.split(key)[1], call)


@functools.lru_cache(maxsize=4)
def _programs(devices: tuple[jax.Device, ...]) -> tuple[Any, Any]:
    platform = devices[0].platform
    return (
        over_members(play, devices, compiler_options=programs.compiler_options(platform)),
        over_members(update, devices, compiler_options=programs.update_options(platform)),
    )


@jax.jit
def _answer(learners: Learner, params: Params, states: State) -> Analysis:
    return jax.vmap(lambda learner, params: metrics.network_alone(learner, params).analyze(states))(
        learners, params
    )


class SideBySide:
    def __init__(self, learner: Learner, examiner: Examiner, devices: Sequence[jax.Device]) -> None:
        self._settings, (self._play, self._update) = learner.training_settings, _programs(tuple(devices))
        self._sharding = NamedSharding(Mesh(devices, (MEMBERS,)), PartitionSpec(MEMBERS))
        self._questions = examiner.questions()

    def place(self, tree: Any) -> Any:
        return jax.device_put(tree, self._sharding)

    def generation(self, tasks: Sequence[Task], state: LearnerState) -> Made:
        started = time.perf_counter()
        learners, scheduled = self._learners(tasks)
        keys = self.place(jnp.stack([task.key for task in tasks]))
        experience, tally = self._play(learners, state.params, state.experience, keys)
        tally, played = jax.device_get(tally), time.perf_counter()

        state, history = state._replace(experience=experience), list[dict[str, Array]]()
        for call in range(self._settings.updates // self._settings.updates_per_call):
            params, training, losses = self._update(
                learners, state, keys, np.full(len(tasks), call, np.int32)
            )
            state = LearnerState(params, training, experience)
            jax.block_until_ready(history[-1:])  # Staying one call ahead keeps the device busy.
            history.append(losses)
        means = jax.tree.map(lambda *values: np.mean(values, 0, dtype=float), *jax.device_get(history))
        seconds = played - started, time.perf_counter() - played
        return Made(state, tally, means, self._answers(learners, state.params), scheduled, *seconds)

    def answers(self, tasks: Sequence[Task], params: Params) -> Analysis:
        """What each member's network says to the examiner's questions."""
        return self._answers(self._learners(tasks)[0], params)

    def finite(self, state: LearnerState, earlier: LearnerState, kept: np.ndarray) -> LearnerState:
        """Slots that are not `kept` go back to their earlier state, so that no search meets a NaN."""
        if kept.all():
            return state
        return self.place(jax.vmap(choose)(kept, state, earlier))

    def _learners(self, tasks: Sequence[Task]) -> tuple[Learner, list[dict[str, float]]]:
        now = [task.learner.at(task.generation) for task in tasks]
        scheduled = [{f"scheduled.{name}": x for name, x in schedules.current(one).items()} for one in now]
        return self.place(stacked([one.replace(schedules=None) for one in now])), scheduled

    def _answers(self, learners: Learner, params: Params) -> Analysis:
        count = len(jax.tree.leaves(self._questions)[0])
        batches = np.resize(np.arange(count), (-(-count // _POSITIONS), min(count, _POSITIONS)))
        found = [_answer(learners, params, member_of(self._questions, rows)) for rows in batches]
        return jax.tree.map(lambda *parts: np.concatenate(parts, 1)[:, :count], *jax.device_get(found))
