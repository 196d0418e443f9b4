"""JAX's options that hold only if they are set before its first computation starts its backends.

Starting them takes a TPU for this process alone, and most of a GPU's memory.
Importing this module does not import JAX.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

CPU_ONLY: Mapping[str, Any] = {"jax_platforms": "cpu"}
_MOST_CPU_DEVICES = 256
_left_out = False
"""Whether `devices` may have started JAX without an accelerator that it would have taken."""


def devices(platform: str | None) -> list[Any]:
    """`jax.devices`, except that asking for the CPU starts no accelerator. Asking for one later starts it."""
    import jax
    from jax.extend.backend import clear_backends

    global _left_out
    if platform == "cpu":
        _left_out |= jax.config.values["jax_platforms"] != "cpu"
        with configured(CPU_ONLY):
            return jax.devices(platform)
    if platform and _left_out and jax.default_backend() == "cpu" and jax.process_count() == 1:
        _left_out = False
        clear_backends()
    return jax.devices(platform)


def started() -> bool:
    """Whether JAX has taken its devices. Asking for them would take them, so this tries to change them."""
    import jax

    option = "jax_num_cpu_devices"
    other = max(jax.config.values[option], 0) + 1
    with configured({option: other}):
        return bool(jax.config.values[option] != other)


def cpu_split(platform: str | None, count: int | None) -> dict[str, Any]:
    """The option that makes `count` devices of the CPU, if the CPU may be what runs."""
    wanted = count is not None and 1 < count <= _MOST_CPU_DEVICES and platform in (None, "cpu")
    return {"jax_num_cpu_devices": count} if wanted else {}


def configure(options: Mapping[str, Any]) -> None:
    import jax

    for name, value in options.items():
        with contextlib.suppress(RuntimeError):  # JAX has started, and its devices are what they are.
            jax.config.update(name, value)


@contextlib.contextmanager
def configured(options: Mapping[str, Any]) -> Iterator[None]:
    """The options hold if JAX starts in this block. Other processes do not inherit them."""
    import jax

    before = {name: jax.config.values[name] for name in options}
    configure(options)
    try:
        yield
    finally:
        configure(before)


@contextlib.contextmanager
def before_import(options: Mapping[str, Any]) -> Iterator[None]:
    """The options hold if JAX is first imported in this block, when it reads them from the environment."""
    before = {name.upper(): os.environ.get(name.upper()) for name in options}
    os.environ.update({name.upper(): str(value) for name, value in options.items()})
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
