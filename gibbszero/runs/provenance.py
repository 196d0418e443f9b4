"""The commit, versions and devices behind a run."""

import datetime
import importlib.metadata
import platform
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

_PACKAGES = ("gibbszero", "jax", "jaxlib", "flax", "optax", "mctx", "orbax-checkpoint", "numpy")
_CHECKOUT = Path(__file__).parents[2]


def describe(first_generation: int, devices: Sequence[jax.Device]) -> dict[str, Any]:
    return {
        "first_generation": first_generation,
        "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "commit": commit(),
        "versions": {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES},
        "devices": [device.device_kind for device in devices],
    }


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def commit() -> str | None:
    """With `-dirty` after uncommitted changes. None outside a checkout."""
    if not (_CHECKOUT / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, cwd=_CHECKOUT, capture_output=True, text=True).stdout.strip() or None
    except OSError:
        return None
