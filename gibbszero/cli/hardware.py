"""Which devices a command may take. Only training takes an accelerator unasked, since a job may be on it."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from typing import Any

from gibbszero.choices import PLATFORMS
from gibbszero.hardware import backends

ON_REQUEST = ("report", "grade", "exploit", "match", "rate", "play", "analyze", "engine")
"""The commands that run networks, and do so on the CPU unless `--platform` says otherwise."""


def add_platform(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--platform", type=str.lower, choices=PLATFORMS, help="where networks run [cpu]")


def jax_options(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.command == "compile":  # Its devices need not be there.
        return dict(backends.CPU_ONLY)
    platform = getattr(arguments, "platform", None)
    if arguments.command == "tune" or (
        arguments.command == "sweep" and (arguments.cell is None or arguments.dry_run)
    ):
        cpu_only = True  # The platform is its workers'.
    elif platform or arguments.command in ("train", "sweep"):
        cpu_only = platform == "cpu"
    else:
        cpu_only = not os.environ.get("JAX_PLATFORMS")
    split = backends.cpu_split(platform, getattr(arguments, "devices", None))
    return split | dict(backends.CPU_ONLY if cpu_only else {})


@contextlib.contextmanager
def chosen(arguments: argparse.Namespace) -> Iterator[None]:
    """Holds JAX to the command's devices. A guest on a GPU takes memory only as it needs it."""
    with backends.configured(jax_options(arguments)):
        if arguments.command in ON_REQUEST and arguments.platform not in (None, "cpu"):
            from gibbszero.hardware.devices import find_devices

            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
            find_devices(arguments.platform)
        yield
