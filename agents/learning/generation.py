"""One generation: its keys, self-play and the updates. `gibbszero.train` runs what `step_run` runs.

The learner is an argument of each program, so runs that differ only in traced settings compile once.
A generation's randomness follows from the run's key and its own number, so resuming needs no saved key.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import NamedSharding, PartitionSpec

from agents.learning.learner import BATCH_AXIS, Learner, LearnerState, Tally
from agents.learning.network import Params

Losses = dict[str, Array]
_EVERYWHERE, _BY_LANE = PartitionSpec(), PartitionSpec(BATCH_AXIS)


def shardings(learner: Learner) -> LearnerState:
    return LearnerState(*(NamedSharding(learner.mesh, spec) for spec in (_EVERYWHERE, _EVERYWHERE, _BY_LANE)))


@jax.jit
def initialise(learner: Learner, key: Array, params: Params | None = None) -> LearnerState:
    return jax.lax.with_sharding_constraint(learner.initialise(key, params), shardings(learner))


def _keys(learner: Learner, key: Array, generation: Array | int) -> tuple[Array, Array]:
    """A key for each lane of self-play, whichever device has it, and one for the updates."""
    play_key, update_key = jax.random.split(jax.random.fold_in(key, generation))
    return jax.random.split(play_key, learner.self_play_settings.games), update_key


def unsharded_self_play(
    learner: Learner, params: Params, experience: Any, key: Array, generation: Array | int = 0
) -> tuple[Any, Tally]:
    """Plays all lanes. A population maps this over its members."""
    lane_keys, _ = _keys(learner, key, generation)
    return learner.self_play(params, experience, lane_keys)


@jax.jit
def self_play(
    learner: Learner, params: Params, experience: Any, key: Array, generation: Array | int = 0
) -> tuple[Any, Tally]:
    """Each device plays its own lanes, without a word to the others.

    The experience is not donated, so that it can be saved meanwhile. That takes less memory than a copy
    would, since XLA shifts a donated replay window by way of a temporary one.
    """
    play = jax.shard_map(
        type(learner).self_play,
        mesh=learner.mesh,
        in_specs=(_EVERYWHERE, _EVERYWHERE, _BY_LANE, _BY_LANE),
        out_specs=_BY_LANE,
        check_vma=False,  # Otherwise every game's loops would have to mark their constants as varying.
    )
    lane_keys, _ = _keys(learner, key, generation)
    experience, tally = play(learner, params, experience, lane_keys)
    return experience, jax.lax.with_sharding_constraint(tally, shardings(learner).params)  # For every host.


def unsharded_update(
    learner: Learner, state: LearnerState, key: Array, call: Array | int, generation: Array | int = 0
) -> tuple[Params, Any, Losses]:
    """The generation's `call`-th group of updates: new params, new training state and mean losses."""
    count = learner.training_settings.updates_per_call
    _, update_key = _keys(learner, key, generation)

    def one(carry: tuple[Params, Any], number: Array) -> tuple[tuple[Params, Any], Losses]:
        before = LearnerState(*carry, state.experience)
        after, losses = learner.update(before, jax.random.fold_in(update_key, number))
        return (after.params, after.training), losses

    if count == 1:  # On a CPU, a convolution's gradient is many times slower inside a scan.
        carry, losses = one(state[:2], jnp.asarray(call))
    else:
        carry, losses = jax.lax.scan(one, state[:2], call * count + jnp.arange(count))
    return *carry, jax.tree.map(jnp.mean, losses)


@jax.jit
def update(
    learner: Learner, state: LearnerState, key: Array, call: Array | int, generation: Array | int = 0
) -> tuple[Params, Any, Losses]:
    """The same over the learner's devices, each of which ends with the whole of the new weights."""
    params, training, losses = unsharded_update(learner, state, key, call, generation)
    params, training = jax.lax.with_sharding_constraint((params, training), shardings(learner).params)
    return params, training, losses


def advance(
    learner: Learner,
    state: LearnerState,
    key: Array,
    generation: Array | int,
    self_play: Callable[..., tuple[Any, Tally]] = self_play,
    update: Callable[..., tuple[Params, Any, Losses]] = update,
) -> tuple[LearnerState, Tally, list[Losses]]:
    """Self-play and then the updates, by these two programs. The generation's losses are the list's mean."""
    experience, tally = self_play(learner, state.params, state.experience, key, generation)

    def call(carry: tuple[Params, Any], number: Array | int) -> tuple[tuple[Params, Any], Losses]:
        params, training, losses = update(learner, LearnerState(*carry, experience), key, number, generation)
        return (params, training), losses

    carry = state.params, state.training
    calls = learner.training_settings.updates // learner.training_settings.updates_per_call
    history = []
    if isinstance(tally.games, jax.core.Tracer):  # A Python loop would be compiled once for each call.
        carry, losses = jax.lax.scan(call, carry, jnp.arange(calls))
        history.append(jax.tree.map(jnp.mean, losses))
    else:
        for number in range(calls):
            carry, losses = call(carry, number)
            history.append(losses)
    return LearnerState(*carry, experience), tally, history


def start_run(learner: Learner, key: Array) -> LearnerState:
    """Generation 0 of the run with this key, which is `jax.random.key(seed)` in `gibbszero.train`."""
    return initialise(learner, jax.random.fold_in(key, 0))


def step_run(
    learner: Learner, state: LearnerState, key: Array, generation: Array | int
) -> tuple[LearnerState, Tally, dict[str, Array]]:
    """Makes one generation: self-play, and then the updates. It is pure, so `jit`, `scan` and `vmap` take it.

    Called by itself it uses compiled programs too, and on a CPU that is the fastest way.

    Args:
      learner: such as `gibbszero.make_learner` gives.
      state: from `start_run`, or the last call.
      key: the run's, the same in every call.
      generation: the number of the one to make, from 1. It decides the randomness and scheduled settings.

    Returns:
      The new state, what each lane played, and the mean of each loss.
    """
    state, tally, history = advance(learner.at(generation), state, key, generation)
    return state, tally, jax.tree.map(lambda *each: jnp.stack(each).mean(), *history)
