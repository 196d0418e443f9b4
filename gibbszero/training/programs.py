"""The generation of agents.learning.generation, compiled for all the members that train together.

A lone member is sharded over the devices by lane. It is never vmapped, which is slow on a CPU. Several
members are vmapped and sharded by member: each has a slot in arrays that start with the members.
"""

import functools
import operator
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from agents.learning import generation
from agents.learning.learner import Learner, LearnerState, Tally
from agents.learning.network import Params
from agents.search import Analysis
from agents.solvers.positions import in_batches
from envs import State
from envs.base import choose
from gibbszero.hardware import hosts
from gibbszero.players.asking import BATCH, analyse
from gibbszero.training.metrics import network_alone
from gibbszero.training.options import compiler_options, one_off_options, update_options

_MEMBERS = "members"
_BY_MEMBER = PartitionSpec(_MEMBERS)


class Generation(NamedTuple):
    """What the devices made for one member, on the host. Generation 0 has no tally or losses.

    Attributes:
      answers: the network's, in the positions that grade it. Only the leading process has them.
      is_finite: whether the losses and the parameters are.
    """

    params: Params
    tally: Tally | None
    losses: dict[str, float]
    answers: Analysis | None
    is_finite: bool
    play_seconds: float
    update_seconds: float
    answer_seconds: float


class Programs:
    """For `slots` members of this learner's kind. `like` has the shapes of one member's state."""

    def __init__(
        self,
        learner: Learner,
        like: LearnerState,
        questions: State,
        devices: Sequence[jax.Device],
        slots: int,
    ) -> None:
        self.slots = slots
        self._learner, self._like, self._questions, self._devices = learner, like, questions, devices
        self._platform = devices[0].platform
        self._initialisers: dict[bool, Callable[..., LearnerState]] = {}
        self._compiled: list[Future[jax.stages.Compiled]] = []
        self._learners: Sequence[Learner] = ()
        self._abandoned = threading.Event()

    def compile(self) -> None:
        """Starts on self-play and the update, side by side. The first generation waits for them."""
        threads = ThreadPoolExecutor(2)
        programs = lowered(self._learner, self._like, self._devices, self.slots)
        options = compiler_options(self._platform), update_options(self._platform)
        for program, own in zip(programs, options, strict=True):
            self._compiled.append(threads.submit(program.compile, own))
        threads.shutdown(wait=False)

    def warm_up(self, learners: Sequence[Learner], state: LearnerState) -> list[Generation]:
        """Gives `untrained`, which compiles the grading, once the other programs are compiled too."""
        made = self.untrained(learners, state)
        for program in self._compiled:
            program.result()
        return made

    def initialise(self, learner: Learner, key: Array, params: Params | None) -> LearnerState:
        """One member's first state, around these parameters if it is a fork."""
        learner = learner.replace(schedules=None)
        is_fresh = params is None
        if is_fresh not in self._initialisers:
            program = generation.initialise.lower(learner, key, params)
            self._initialisers[is_fresh] = program.compile(one_off_options(self._platform))
        state = self._initialisers[is_fresh](learner, key, params)
        # All members are made on the first device, which has room only for its own share of them.
        return state if self.slots == 1 else jax.device_get(state)

    def stack(self, trees: Sequence[Any]) -> Any:
        """A tree for each slot, as the one tree that the programs take."""
        if self.slots == 1:
            return trees[0]

        def stack(*each: Any) -> Any:
            return jnp.stack(each) if isinstance(each[0], jax.Array) else np.stack(each)

        return jax.device_put(jax.tree.map(stack, *jax.device_get(trees)), _by_member(self._devices))

    def place(self, states: Sequence[LearnerState]) -> LearnerState:
        if self.slots == 1:
            return hosts.place(states[0], generation.shardings(self._learner))
        return self.stack(states)

    def unstack(self, tree: Any) -> list[Any]:
        """The inverse of `stack`, on the host."""
        tree = hosts.to_host(tree)
        if self.slots == 1:
            return [tree]
        return [jax.tree.map(operator.itemgetter(slot), tree) for slot in range(self.slots)]

    def untrained(self, learners: Sequence[Learner], state: LearnerState) -> list[Generation]:
        return self._by_slot(self._stacked_learners(learners), state.params, None, {}, 0, 0)

    def advance(
        self, learners: Sequence[Learner], state: LearnerState, keys: Array, numbers: Sequence[int]
    ) -> tuple[LearnerState, list[Generation]]:
        """The next generation of every slot. It leaves `state` as it is, which can be saved meanwhile."""
        playing, updating = self._compiled
        started = played = time.perf_counter()
        earlier_losses = None

        def self_play(*arguments: Any) -> Any:
            nonlocal played
            result = jax.block_until_ready(playing.result()(*arguments))
            played = time.perf_counter()
            return result

        def update(*arguments: Any) -> Any:
            nonlocal earlier_losses
            if self._abandoned.is_set():
                raise CancelledError
            params, training, losses = updating.result()(*arguments)
            # Staying one call ahead keeps the device busy, and its queue short.
            jax.block_until_ready(earlier_losses)
            earlier_losses = losses
            return params, training, losses

        learner = self._stacked_learners(learners)
        number = self.stack([np.uint32(number) for number in numbers])
        after, tally, history = generation.advance(learner, state, keys, number, self_play, update)
        losses = jax.tree.map(lambda *each: np.mean(each, 0, dtype=float), *jax.device_get(history))
        made = self._by_slot(
            learner, after.params, tally, losses, played - started, time.perf_counter() - played
        )
        is_finite = np.array([one.is_finite for one in made])
        if self.slots > 1 and not is_finite.all():  # So that no search meets a NaN in a slot that has failed.
            after = jax.device_put(jax.vmap(choose)(is_finite, after, state), _by_member(self._devices))
        return after, made

    def abandon(self) -> None:
        """Ends the generation in the making at its next update, unless other processes would wait for it."""
        if jax.process_count() == 1:
            self._abandoned.set()

    def _stacked_learners(self, learners: Sequence[Learner]) -> Learner:
        """They seldom change from one generation to the next."""
        if not self._learners or any(map(operator.is_not, learners, self._learners)):
            self._learners = learners
            self._stacked = self.stack([learner.replace(schedules=None) for learner in learners])
        return self._stacked

    def _by_slot(
        self,
        learners: Learner,
        params: Params,
        tally: Tally | None,
        losses: Any,
        play_seconds: float,
        update_seconds: float,
    ) -> list[Generation]:
        """A device runs its programs in turn, so the network is asked now, or it would wait for self-play."""
        started = time.perf_counter()
        answers = self._answers(learners, params) if hosts.is_leader() else None
        seconds = play_seconds, update_seconds, time.perf_counter() - started
        params = jax.device_get(params)
        leaves = [np.isfinite(leaf).reshape(self.slots, -1) for leaf in jax.tree.leaves((params, losses))]
        is_finite = np.asarray(np.concatenate(leaves, 1).all(1))
        parts = self.unstack((params, tally, losses, answers))
        return [Generation._make((*own, is_finite[slot], *seconds)) for slot, own in enumerate(parts)]

    def _answers(self, learners: Learner, params: Params) -> Analysis:
        if self.slots == 1:
            return analyse(network_alone(learners, jax.device_get(params)), self._questions)
        batch = min(len(jax.tree.leaves(self._questions)[0]), BATCH)
        answers = in_batches(functools.partial(_answer, learners, params), self._questions, batch, batch)
        return jax.tree.map(lambda x: x.swapaxes(0, 1), answers)


def lowered(
    learner: Learner, like: LearnerState, devices: Sequence[jax.Device], slots: int
) -> Iterator[jax.stages.Lowered]:
    """Self-play, and then the update."""
    learner = learner.replace(schedules=None)
    key = jax.eval_shape(lambda: jax.random.key(0))
    number = jax.ShapeDtypeStruct((), np.uint32)
    self_play: Any = generation.self_play
    update: Any = generation.update
    if slots == 1:
        state = LearnerState(*map(_placed, like, generation.shardings(learner)))
    else:
        self_play, update = _over_members(tuple(devices))
        shapes = jax.eval_shape(
            lambda *one: jax.tree.map(lambda x: jnp.broadcast_to(x, (slots, *x.shape)), one),
            *(learner, like, key, number),
        )
        learner, state, key, number = _placed(shapes, _by_member(devices))
    yield self_play.lower(learner, state.params, state.experience, key, number)
    yield update.lower(learner, state, key, 0, number)


def _placed(shapes: Any, sharding: jax.sharding.Sharding) -> Any:
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding), shapes)


def _by_member(devices: Sequence[jax.Device]) -> NamedSharding:
    return NamedSharding(Mesh(devices, (_MEMBERS,)), _BY_MEMBER)


@functools.lru_cache(maxsize=4)
def _over_members(devices: tuple[jax.Device, ...]) -> tuple[Any, Any]:
    """Self-play and the update of many members. Only the number of the update's call is common to them."""

    def mapped(function: Callable[..., Any], axes: tuple[int | None, ...]) -> Any:
        specs = tuple(PartitionSpec() if axis is None else _BY_MEMBER for axis in axes)
        mesh, vmapped = _by_member(devices).mesh, jax.vmap(function, axes)
        return jax.jit(
            jax.shard_map(vmapped, mesh=mesh, in_specs=specs, out_specs=_BY_MEMBER, check_vma=False)
        )

    self_play = mapped(generation.unsharded_self_play, (0, 0, 0, 0, 0))
    return self_play, mapped(generation.unsharded_update, (0, 0, 0, None, 0))


@jax.jit
def _answer(learners: Learner, params: Params, states: State) -> Analysis:
    """[positions, members, ...]."""

    def answer(learner: Learner, params: Params) -> Analysis:
        return network_alone(learner, params).analyze(states)

    return jax.vmap(answer, out_axes=1)(learners, params)
