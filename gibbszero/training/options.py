"""Options that make XLA's CPU backend faster. Each is tried before use, since releases differ."""

import functools
from typing import Any

import jax

_YNNPACK = "xla_cpu_experimental_ynn_fusion_type"
"""What XLA hands to YNNPACK. Its convolutions use one core, so Eigen's are faster for small networks."""


def compiler_options(platform: str) -> dict[str, Any]:
    """Those that speed a network up. YNNPACK pools a board three times as fast as XLA's own loops."""
    return _usable(platform, {_YNNPACK: "LIBRARY_FUSION_TYPE_REDUCE"})


def update_options(platform: str) -> dict[str, Any]:
    """An update spends its time in libraries, so unlike self-play it is as fast with less optimisation."""
    return _usable(platform, {_YNNPACK: "", "xla_backend_optimization_level": 1})


def one_off_options(platform: str) -> dict[str, Any]:
    """For a program that runs once, and so is not worth optimising."""
    return _usable(platform, {"xla_backend_optimization_level": 0, "xla_cpu_use_fusion_emitters": False})


def _usable(platform: str, options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if platform == "cpu" and _known(name, value)}


@functools.cache
def _known(name: str, value: Any) -> bool:
    try:
        jax.jit(lambda: None).lower().compile({name: value})
    except jax.errors.JaxRuntimeError:
        return False
    return True
