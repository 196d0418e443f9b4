"""Ways to make small steps fast on a CPU. None changes a result.

They lean on internals of XLA that abort the process when they break. So a release of jaxlib that we have
not tested is probed in another process, and if that fails the plain forms take their place.
"""

import contextlib
import functools
import importlib
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.extend.core
import jax.numpy as jnp
import jaxlib
from jax import Array

from envs.compiler import platforms
from envs.typed_keys import untyped

Function = TypeVar("Function", bound=Callable[..., Any])
Carry = TypeVar("Carry")

WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
"""Options for an outermost `jit`. With AVX-512 they double the speed of bitboards; XLA stops at 256 bits."""

_PLAIN = re.compile(
    "jit|while|cond|custom_jvp_call|stop_gradient|select_n|convert_element_type|iota|reshape|squeeze|slice|"
    "broadcast_in_dim|dynamic_slice|dynamic_update_slice|abs|add|clamp|div|exp|integer_pow|log|log1p|"
    "logistic|max|min|mul|neg|pow|rsqrt|sqrt|square|sub|tanh|and|not|or|xor|eq|ge|gt|le|lt|ne"
)
_REDUCTION = re.compile("argmax|argmin|reduce|reduce_(and|max|min|or|sum)")
_LONGEST_REDUCTION = 1024
"""`by_game` puts only these in a kernel. XLA hands much else, long sums included, to a library."""

_TESTED = ("0.10.2", "0.11.2", "0.12.1", "0.12.2")
_PROBE_SECONDS = 120


def _metadata_call() -> Any:
    for home in ("xla_metadata", "scheduling_groups"):  # It moved in JAX 0.12.
        with contextlib.suppress(ImportError, AttributeError):
            return importlib.import_module(f"jax.experimental.{home}").xla_metadata_call
    return None


def _probe() -> bool:
    variables = {platforms.SWITCH: "0", "JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", "envs.compiler.probe"]
    try:
        subprocess.run(
            command, env=os.environ | variables, capture_output=True, timeout=_PROBE_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True


@functools.cache
def usable() -> bool:
    """Whether the tricks are in use."""
    if platforms.PORTABLE is not None:
        return not platforms.PORTABLE
    if _metadata_call() and (jaxlib.__version__ in _TESTED or _probe()):
        return True
    warnings.warn(
        f"GibbsZero's CPU kernels do not work with jaxlib {jaxlib.__version__}, so a CPU runs slower forms",
        stacklevel=2,
    )
    return False


def wide_vectors() -> dict[str, Any]:
    """WIDE_VECTORS, if this XLA has them."""
    return WIDE_VECTORS if usable() else {}


def one_kernel(function: Function) -> Function:
    """Has XLA compile a function of arrays, loops and all, into one CPU kernel.

    Otherwise each step of a loop is scheduled by itself, which costs more than a tree's small steps do.
    The function must not scatter or sort, and each argument must affect a result, or XLA aborts.
    """
    if not usable():
        return function
    return _metadata_call()(xla_cpu_small_call="true", inlineable="false")(function)


def _by_platform(arrays: tuple[Any, ...], cpu: Callable[..., Any], default: Callable[..., Any]) -> Any:
    """A kernel cannot talk to another device, so it is used only where XLA cannot split its arrays."""
    if not usable() or (jax.device_count() > 1 and not jax.sharding.get_abstract_mesh().are_all_axes_manual):
        return default(*arrays)
    return platforms.by_platform(*arrays, cpu=cpu, accelerator=default)


@jax.jit
def stored(x: Array) -> Array:
    """`x`, computed once and by itself.

    On a CPU, XLA otherwise fuses cheap integer work into each reader, which repeats it and often cannot
    vectorise it. JAX 0.10 drops an `optimization_barrier` before it fuses.
    """
    return _copy(x)


@jax.custom_batching.custom_vmap
def _copy(x: Array) -> Array:
    return _by_platform((x,), one_kernel(jnp.copy), lambda x: x)


@_copy.def_vmap
def _copy_all(size: int, batched: list[bool], x: Array) -> tuple[Array, bool]:
    return _copy(x), batched[0]


def in_turn_on_cpu(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of arrays whose loop is short for most inputs and long for a few.

    Under `vmap`, every input would pay for the longest loop. That suits an accelerator, whose lanes are
    there anyway. A CPU instead takes the inputs one after another, in one kernel.
    """

    def spread(size: int, batched: list[bool], arrays: tuple[Array, ...]) -> list[Array]:
        return [
            x if has else jnp.broadcast_to(x, (size, *x.shape))
            for x, has in zip(arrays, batched, strict=True)
        ]

    in_turn = one_kernel(lambda *arrays: jax.lax.map(lambda one: function(*one), arrays))

    @jax.custom_batching.custom_vmap
    def many(*arrays: Array) -> Any:
        return _by_platform(arrays, in_turn, jax.vmap(function))

    @many.def_vmap
    def flattened(size: int, batched: list[bool], *arrays: Array) -> tuple[Any, Any]:
        results = many(*(x.reshape(-1, *x.shape[2:]) for x in spread(size, batched, arrays)))
        split = jax.tree.map(lambda x: x.reshape(size, -1, *x.shape[1:]), results)
        return split, jax.tree.map(lambda _: True, results)

    return lambda *arrays: jax.tree.map(lambda x: x[0], many(*(x[None] for x in arrays)))


def by_game(step: Callable[[Array | None, Carry], Carry], games: int, carry: Carry) -> Carry:
    """`step(None, carry)`, which serves a whole batch. A CPU instead has `step(game, carry)` for each game.

    Unlike `in_turn_on_cpu`, this cuts no array up by game, so `step` may change a little of a large one.
    A CPU too takes the whole batch for a step that no kernel can hold, under `vmap` or differentiation, and
    on several devices outside `shard_map`.
    """
    if not usable() or not _fits_kernel((one := jax.make_jaxpr(step)(jnp.int32(0), carry)).jaxpr):
        return step(None, carry)
    whole = jax.make_jaxpr(lambda carry: step(None, carry))(carry)
    leaves, structure = jax.tree.flatten(carry)

    @one_kernel
    def kernel(captured: list[Array], leaves: list[Array]) -> list[Array]:
        def next_game(game: Array, leaves: list[Array]) -> list[Array]:
            return jax.core.eval_jaxpr(one.jaxpr, captured, game, *leaves)

        return jax.lax.fori_loop(_zero_from(captured), jnp.int32(games), next_game, leaves)

    def in_turn(captured: list[Array], _: list[Array], leaves: list[Array]) -> list[Array]:
        """Without the barrier, XLA moves a constant into the kernel and leaves its argument unused."""
        return kernel(*jax.lax.optimization_barrier((captured, leaves)))

    def together(_: list[Array], captured: list[Array], leaves: list[Array]) -> list[Array]:
        return jax.core.eval_jaxpr(whole.jaxpr, captured, *leaves)

    either = jax.custom_batching.custom_vmap(lambda *arrays: _by_platform(arrays, in_turn, together))

    @either.def_vmap
    def batched(size: int, batched: Any, *arrays: Any) -> tuple[list[Array], list[bool]]:
        axes = jax.tree.map(lambda has: 0 if has else None, tuple(batched))
        return jax.vmap(together, axes)(*arrays), [True] * len(leaves)

    walk = jax.custom_jvp(either)
    walk.defjvp(lambda arrays, tangents: jax.jvp(together, arrays, tangents))
    return jax.tree.unflatten(structure, walk(list(one.consts), list(whole.consts), leaves))


def _zero_from(arrays: list[Array]) -> Array:
    """A 0 that XLA takes to depend on every array, since it aborts if a kernel's argument is unused."""
    ones = sum(x[(0,) * x.ndim] == 1 for x in map(untyped, arrays) if x.size)
    return jnp.int32(ones // (len(arrays) + 1))


def _fits_kernel(jaxpr: jax.extend.core.Jaxpr) -> bool:
    def fits(equation: Any) -> bool:
        if _REDUCTION.fullmatch(equation.primitive.name):
            return equation.invars[0].aval.size <= _LONGEST_REDUCTION
        return bool(_PLAIN.fullmatch(equation.primitive.name))

    return all(map(fits, jaxpr.eqns)) and all(map(_fits_kernel, jax.extend.core.subjaxprs(jaxpr)))
