"""The commit, versions, devices and inputs behind a run."""

import datetime
import importlib.metadata
import platform
import subprocess
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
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


def changed_inputs(calls: Iterable[Mapping[str, Any]]) -> list[str]:
    """The suites and users' classes that were not the same in all of these calls, of one run or several."""
    seen = {pair for call in calls for pair in call.get("inputs", {}).items()}
    return sorted(name for name, count in Counter(name for name, _ in seen).items() if count > 1)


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
