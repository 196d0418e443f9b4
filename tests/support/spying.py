"""A mock accelerator, for a process of its own. Importing this module plugs it into JAX."""

import jax
from jax.extend.backend import register_backend_factory

starts = []
"""One entry for each time that JAX has tried to take it."""


def _start():
    starts.append("tpu")
    raise RuntimeError("the mock TPU is busy")


jax.config.update("jax_platforms", None)  # As on a user's machine.
register_backend_factory("tpu", _start, priority=300, fail_quietly=True)
