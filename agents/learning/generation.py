"""A learner's functions, compiled and sharded over its mesh.

The learner is an argument of each, so runs that differ only in traced settings share the compilations.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import NamedSharding, PartitionSpec

from agents.learning.learner import BATCH_AXIS, Learner, LearnerState, Tally
from agents.learning.network import Params

_EVERYWHERE, _BY_LANE = PartitionSpec(), PartitionSpec(BATCH_AXIS)


def shardings(learner: Learner) -> LearnerState:
    return LearnerState(*(NamedSharding(learner.mesh, spec) for spec in (_EVERYWHERE, _EVERYWHERE, _BY_LANE)))


@jax.jit
def initialise(learner: Learner, key: Array, params: Params | None = None) -> LearnerState:
    return jax.lax.with_sharding_constraint(learner.initialise(key, params), shardings(learner))


@jax.jit
def self_play(learner: Learner, params: Params, experience: Any, key: Array) -> tuple[Any, Tally]:
    """Each device plays its own lanes, without a word to the others. Keys go by lane, not by device.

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
    keys = jax.random.split(key, learner.self_play_settings.games)
    experience, tally = play(learner, params, experience, keys)
    return experience, jax.lax.with_sharding_constraint(tally, shardings(learner).params)  # For every host.


@jax.jit
def update(
    learner: Learner, state: LearnerState, key: Array, call: int
) -> tuple[Params, Any, dict[str, Array]]:
    """The generation's `call`-th group of updates: new params, new training state and mean losses."""
    params, training, losses = updates(learner, state, key, call)
    params, training = jax.lax.with_sharding_constraint((params, training), shardings(learner).params)
    return params, training, losses


def updates(
    learner: Learner, state: LearnerState, key: Array, call: Array | int
) -> tuple[Params, Any, dict[str, Array]]:
    """`update`, on whatever devices its caller chooses."""
    count = learner.training_settings.updates_per_call

    def one(carry: tuple[Params, Any], number: Array) -> tuple[tuple[Params, Any], dict[str, Array]]:
        after, losses = learner.update(
            LearnerState(*carry, state.experience), jax.random.fold_in(key, number)
        )
        return (after.params, after.training), losses

    if count == 1:  # On a CPU, a convolution's gradient is many times slower inside a scan.
        carry, losses = one(state[:2], jnp.asarray(call))
    else:
        carry, losses = jax.lax.scan(one, state[:2], call * count + jnp.arange(count))
    return *carry, jax.tree.map(jnp.mean, losses)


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
    learner, settings = learner.at(generation), learner.training_settings
    play_key, update_key = jax.random.split(jax.random.fold_in(key, generation))
    experience, tally = self_play(learner, state.params, state.experience, play_key)

    def call(carry: tuple[Params, Any], number: Array | int) -> tuple[tuple[Params, Any], dict[str, Array]]:
        params, training, losses = update(learner, LearnerState(*carry, experience), update_key, number)
        return (params, training), losses

    carry, calls = state[:2], settings.updates // settings.updates_per_call
    if isinstance(tally.games, jax.core.Tracer):  # A Python loop would be compiled once for each call.
        carry, history = jax.lax.scan(call, carry, jnp.arange(calls))
    else:
        found = []
        for number in range(calls):
            carry, losses = call(carry, number)
            found.append(losses)
        history = jax.tree.map(lambda *each: jnp.stack(each), *found)
    return LearnerState(*carry, experience), tally, jax.tree.map(jnp.mean, history)
