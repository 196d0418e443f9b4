"""Running a network on only the positions that the cache missed, although every shape is static.

The network is compiled at several sizes, and a branch picks one. An accelerator's host waits to hear which.
A loop over small chunks would compile sooner, but small calls leave all cores but one idle.
"""

import functools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jax import Array

from agents.search.loop import greatest_of_members

_THIRTY_SECONDS = (1, 2, 4, 6, 8, 12, 16, 20, 24, 28, 32)
"""The sizes of a call, as shares of the batch. A deep search misses little, so small ones lie closer."""
_CHUNKS = 8

Answer = Callable[[Array], Array]
"""The places [N] of some positions in their batch, to their answers [N, width]."""


def answer_first(answer: Answer, misses: Array, count: Array, width: int, accelerated: bool) -> Array:
    """[B, width], whose first `count` rows answer the first of `misses` [B].

    The size of a call can change its rounding. So under `vmap`, as in a population, no member's size may
    depend on another's misses. A CPU takes the members in turn, and an accelerator together, in equal chunks.
    """
    batch = len(misses)

    def in_one_call() -> Array:
        sizes = sorted({-(-batch * share // 32) for share in _THIRTY_SECONDS})
        return _at_least(count, sizes, lambda size: answer(misses[:size]), (batch, width))

    def in_chunks() -> Array:
        chunk = -(-batch // _CHUNKS)
        chunks = jnp.pad(misses, (0, -batch % chunk)).reshape(-1, chunk)

        def first(size: int) -> Array:
            return jax.lax.map(answer, chunks[: size // chunk]).reshape(size, width)[:batch]

        sizes = range(chunk, chunks.size + 1, chunk)
        return _at_least(greatest_of_members(count), sizes, first, (batch, width))

    if accelerated:
        return jax.lax.cond(_is_mapped(count), in_chunks, in_one_call)
    return _members_in_turn(in_one_call)


def _at_least(
    count: Array, sizes: Sequence[int], first: Callable[[int], Array], shape: tuple[int, int]
) -> Array:
    """`first(size)`, padded to `shape`, for the least of the sizes that covers `count`. 0 needs no call."""

    def padded(size: int) -> Array:
        answers = jnp.zeros(shape, jnp.float32)
        return jax.lax.dynamic_update_slice(answers, first(size), (0, 0)) if size else answers

    sizes = [0, *sizes]
    return jax.lax.switch((jnp.array(sizes) < count).sum(), [functools.partial(padded, n) for n in sizes])


def _members_in_turn(function: Callable[[], Array]) -> Array:
    """`function()`. Tracing it turns all that it closes over into arguments, which `vmap` can loop over."""
    traced = jax.make_jaxpr(function)()
    run = jax.custom_batching.sequential_vmap(lambda captured: jax.core.eval_jaxpr(traced.jaxpr, captured)[0])
    return run(traced.consts)


@jax.custom_batching.custom_vmap
def _is_mapped(array: Array) -> Array:
    """Whether `vmap` maps over it. That is a constant, so the compiler drops the other side of a branch."""
    return jnp.array(False)


@_is_mapped.def_vmap
def _mapped(size: int, batched: list[bool], arrays: Array) -> tuple[Array, bool]:
    return jnp.array(True), False
