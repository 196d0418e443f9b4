"""The evaluation cache: an `Evaluate` that computes each position once. B is the batch and A the actions."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from agents.cache import misses, table
from agents.search import Evaluate
from agents.settings import SettingError
from envs import Env, State
from envs.compiler.platforms import accelerated
from envs.compiler.tracing import reads_keys
from envs.limits import Rule, check_value


@dataclasses.dataclass(frozen=True, eq=False)
class ByObservation:
    """An `Evaluate` that sees only observations, so that states which look the same share an answer."""

    env: Env
    network: Callable[[Array], tuple[Array, Array]]

    def __call__(self, keys: Array, states: State) -> tuple[Array, Array]:
        return self.network(jax.vmap(self.env.observe)(states))


class Store(NamedTuple):
    """What a cache changes as it works. Every leaf is a `jax.Ref`, a mutable array.

    Attributes:
      table: the answers.
      hits: int32[lanes], the evaluations that were not computed.
    """

    table: table.Table
    hits: Any


def store_for(env: Env, rows: int, lanes: int) -> Store:
    return jax.tree.map(jax.new_ref, Store(table.empty(rows, env.num_actions), jnp.zeros(lanes, jnp.int32)))


@dataclasses.dataclass(frozen=True, eq=False)
class Cached:
    """An `Evaluate` that looks in its store first, and asks `evaluate` only what is not there."""

    env: Env
    evaluate: Evaluate
    store: Store
    accelerated: bool

    @property
    def hits(self) -> Array:
        """How many of the positions that it was asked about it did not have to compute."""
        return self.store.hits[...].sum()

    def __call__(self, keys: Array, states: State) -> tuple[Array, Array]:
        return self._jitted(keys, states)

    @functools.cached_property
    def _jitted(self) -> Evaluate:
        """So that a search's root and leaves share one trace, and calls outside `jit` one program."""
        return jax.jit(self._answer)

    def _answer(self, keys: Array, states: State) -> tuple[Array, Array]:
        evaluate = self.evaluate
        if len(keys) > len(self.store.table.names):
            return evaluate(keys, states)
        if isinstance(evaluate, ByObservation):
            positions, network = jax.vmap(evaluate.env.observe)(states), evaluate.network
        elif reads_keys(evaluate, keys, states):
            return evaluate(keys, states)
        else:
            positions, network = states, lambda some: evaluate(keys[: len(jax.tree.leaves(some)[0])], some)

        @jax.jit
        def answer(places: Array) -> Array:
            logits, values = network(jax.tree.map(lambda x: x[places], positions))
            return jnp.column_stack([logits, values]).astype(jnp.float32)

        wanted = ~jax.vmap(self.env.is_terminal)(states)
        known = jax.tree.map(lambda ref: ref[...], self.store.table)
        names = _mapped_alike(table.names_of(positions), known.end)
        known, plan = table.look_up(known, names, wanted)
        found = misses.answer_first(
            answer, plan.misses, plan.total, self.env.num_actions + 1, self.accelerated
        )
        known = table.fill(known, plan, found)
        for ref, array in zip(self.store.table, known, strict=True):
            ref[...] = array
        lanes = len(self.store.hits)
        self.store.hits[...] += jnp.pad(~plan.computed, (0, -len(keys) % lanes)).reshape(-1, lanes).sum(0)

        answers = jnp.where(wanted[:, None], known.answers[plan.rows], 0)
        return answers[:, :-1], answers[:, -1]


@jax.custom_batching.custom_vmap
def _mapped_alike(names: Array, of_table: Array) -> Array:
    """The names, unless `vmap` maps over them and not over the table, which JAX would refuse obscurely."""
    return names


@_mapped_alike.def_vmap
def _check_mapping(size: int, batched: list[bool], names: Array, of_table: Array) -> tuple[Array, bool]:
    if not batched[1]:
        raise SettingError(
            "an evaluation cache cannot be called under a vmap that it was made outside of: call it on one "
            "flat batch, make it inside the mapped function, or do without it, as self_play.cache = off does"
        )
    return _mapped_alike(names, of_table), batched[0]


def cached(env: Env, evaluate: Evaluate, rows: int = 2**17) -> Cached:
    """`evaluate` behind an empty cache, to give to any search. Its `hits` counts the evaluations saved.

    It remembers from one call to the next, inside `jit` and `scan` too, so make a new one when the weights
    change. Under `vmap`, make it inside the mapped function. `jax.grad` cannot take it at all.

    An answer must depend on its own state alone, and not on its place in the batch or on the other states.
    What `agents.evaluator` makes is looked up by the observation, and any other function by the whole state.
    One that reads its keys is always called. A finished game gets zeros, which no search reads.

    Args:
      rows: how many of the latest answers it keeps. Give it several times the batch.
    """
    rows = check_value("a cache's rows", rows, Rule(int, 1, table.MOST_ROWS), SettingError)
    return Cached(env, evaluate, store_for(env, rows, 1), accelerated(jax.local_devices()[0]))
