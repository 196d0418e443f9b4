"""The table behind the evaluation cache: a ring of the latest answers, and an index into it.

B is the batch and A the actions. A position is known by its name, a hash of 128 bits.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.hashing import scramble
from envs.typed_keys import untyped

MOST_ROWS = 2**28
_WORDS = 4
_SLOTS_PER_ROW = 4


class Table(NamedTuple):
    """Each batch's new answers are written side by side from `end` on, over the oldest.

    Attributes:
      latest: int32[slots], for each slot, the row of the last name that fell into it.
      names: uint32[rows, 4], and 0 in a row that holds nothing.
      answers: float32[rows, A + 1], the logits and then the value.
      end: the row after the newest answer.
    """

    latest: Array
    names: Array
    answers: Array
    end: Array


class Plan(NamedTuple):
    """How a batch will be answered.

    Attributes:
      misses: int[B], the positions to compute, and then padding.
      total: how many those are.
      computed: bool[B], which they are.
      start: the row from which their answers are to be written.
      rows: int[B], where each wanted position's answer will then be.
    """

    misses: Array
    total: Array
    computed: Array
    start: Array
    rows: Array


def empty(rows: int, actions: int) -> Table:
    return Table(
        latest=jnp.zeros(_SLOTS_PER_ROW * rows, jnp.int32),
        names=jnp.zeros((rows, _WORDS), jnp.uint32),
        answers=jnp.zeros((rows, actions + 1), jnp.float32),
        end=jnp.int32(0),
    )


def row_bytes(actions: int) -> int:
    return 4 * (_SLOTS_PER_ROW + _WORDS + actions + 1)


def names_of(positions: Any) -> Array:
    """uint32[B, 4] for a pytree of arrays [B, ...]: each position's bytes times a random matrix, plus a row.

    That is a universal hash. Two given positions share a name with a chance of at most 2^-100, and of 2^-128
    if they are arrays of truth values. A year at 10^8 lookups a second, in a table of 2^22 rows, compares
    2^74 pairs.
    """
    data = jnp.concatenate([_bytes(untyped(leaf)) for leaf in jax.tree.leaves(positions)], 1)
    matrix = np.random.default_rng(0).integers(2**32, size=(_WORDS, 1 + data.shape[1]), dtype=np.uint32)
    return (data[:, None].astype(jnp.uint32) * matrix[:, 1:]).sum(-1, dtype=jnp.uint32) + matrix[:, 0]


def _bytes(array: Array) -> Array:
    data = array.astype(jnp.uint8) if array.dtype == bool else jax.lax.bitcast_convert_type(array, jnp.uint8)
    return data.reshape(len(array), -1)


def look_up(table: Table, names: Array, wanted: Array) -> tuple[Table, Plan]:
    """Finds the `wanted` [B] of these names [B, 4], and gives a row to each that is new.

    The table is whole again once `fill` has written those rows' answers.
    """
    batch, nowhere = len(names), len(table.latest)
    places = jnp.arange(batch, dtype=jnp.int32)
    slots = (scramble(names[:, 0]) % nowhere).astype(jnp.int32)
    start = jnp.where(table.end + batch <= len(table.names), table.end, 0)

    # A row that this batch may overwrite counts as lost already.
    old_rows = table.latest[slots]
    stays = (old_rows < start) | (old_rows >= start + batch)
    known = stays & (table.names[old_rows] == names).all(-1)
    new = wanted & ~known

    # Each new name claims its slot with a negative number, and the first in the batch wins it.
    # Its twins share its answer. Another name that loses the slot is computed, but not found again.
    latest = table.latest.at[jnp.where(new, slots, nowhere)].min(places - batch, mode="drop")
    winners = jnp.where(new, latest[slots] + batch, places)
    sources = jnp.where((names[winners] == names).all(-1), winners, places)
    computed = new & (sources == places)

    ranks, total = jnp.cumsum(computed, dtype=jnp.int32) - 1, computed.sum(dtype=jnp.int32)
    misses = jnp.zeros_like(places).at[jnp.where(computed, ranks, batch)].set(places, mode="drop")
    rows = jnp.where(known, old_rows, start + ranks[sources])
    latest = latest.at[jnp.where(new & (winners == places), slots, nowhere)].set(rows, mode="drop")
    block = jnp.where((places < total)[:, None], names[misses], 0)
    table = Table(latest, _written(table.names, block, start), table.answers, start + total)
    return table, Plan(misses, total, computed, start, rows)


def fill(table: Table, plan: Plan, answers: Array) -> Table:
    """The table with the answers [B, A + 1] to `plan.misses`."""
    return table._replace(answers=_written(table.answers, answers, plan.start))


def _written(array: Array, block: Array, start: Array) -> Array:
    return jax.lax.dynamic_update_slice_in_dim(array, block, start, 0)
