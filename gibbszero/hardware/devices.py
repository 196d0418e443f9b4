"""The devices that a command asks for."""

import os

import jax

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
    if count is not None and not 1 <= count <= (fewest := min(map(len, by_process))):
        raise UsageError(f"devices must be from 1 to the {fewest} that there are, not {count}")
    return [device for own in by_process for device in own[:count]]
