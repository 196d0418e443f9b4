"""The devices that a command asks for, and the cores that it has."""

import os

import jax

from envs.limits import Rule, check_value
from gibbszero.choices import PLATFORMS
from gibbszero.errors import UsageError
from gibbszero.hardware import backends


def find_devices(platform: str | None = None, count: int | None = None) -> list[jax.Device]:
    """Each process's first `count` devices. A platform that is asked for is never replaced by another.

    If JAX has not yet started, the CPU is split into `count` devices, and "cpu" starts no accelerator.
    """
    if platform not in (None, *PLATFORMS):
        raise UsageError(f"the platform must be {' or '.join(PLATFORMS)}, not {platform!r}")
    backends.configure(backends.cpu_split(platform, count))
    try:
        devices = backends.devices(platform)
    except RuntimeError as error:
        advice = "`make install ACCELERATOR=cuda` (or cuda13, tpu) installs that build of JAX"
        if allowed := os.environ.get("JAX_PLATFORMS"):
            advice = f"JAX_PLATFORMS is {allowed}, and {advice}"
        raise UsageError(f"no {platform or 'usable'} device: {str(error).rstrip('.')}. {advice}") from None
    by_process = [[d for d in devices if d.process_index == index] for index in range(jax.process_count())]
    if count is not None:
        count = check_value("devices", count, Rule(int, 1, min(map(len, by_process))), UsageError)
    return [device for own in by_process for device in own[:count]]


def own_cores() -> list[int]:
    """Those on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
