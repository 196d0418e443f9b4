"""Which form of a computation runs: an accelerator's, or the one that suits a CPU. Both give one result.

The environment variable GIBBSZERO_PORTABLE=1 makes a CPU run the accelerator's.
"""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from envs.errors import GameError

Result = TypeVar("Result")

SWITCH = "GIBBSZERO_PORTABLE"
_MEANINGS = {"": None, "0": False, "false": False, "1": True, "true": True}

if (_given := os.environ.get(SWITCH, "").strip().lower()) not in _MEANINGS:
    raise GameError(f"the environment variable {SWITCH} must be 1 or 0, not {_given[:40]!r}")
PORTABLE = _MEANINGS[_given]
"""None unless the variable is set. False vouches for envs.compiler.kernels, which then skips its probe."""


def accelerated(device: jax.Device) -> bool:
    """Whether this device runs an accelerator's forms."""
    return device.platform != "cpu" or bool(PORTABLE)


def by_platform(*arrays: Any, cpu: Callable[..., Result], accelerator: Callable[..., Result]) -> Result:
    """One of two functions of these arrays, chosen when the program is compiled for a device."""
    if PORTABLE:
        return accelerator(*arrays)
    return jax.lax.platform_dependent(*arrays, cpu=cpu, default=accelerator)


def branch(condition: Array, if_true: Callable[[], Array], if_false: Callable[[], Array]) -> Array:
    """`lax.cond` for cheap work. An accelerator does both sides, since a branch makes the host wait."""
    if_true, if_false = jax.jit(if_true), jax.jit(if_false)  # So that each is traced once.
    return by_platform(
        condition,
        cpu=lambda condition: jax.lax.cond(condition, if_true, if_false),
        accelerator=lambda condition: jnp.where(condition, if_true(), if_false()),
    )
