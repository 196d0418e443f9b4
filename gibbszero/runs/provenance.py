"""The commit, versions, devices and inputs behind a run."""

import datetime
import importlib.metadata
import platform
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from gibbszero.runs.edits import recorded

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
    changed: set[str] = set()
    versions: dict[str, list[set[str]]] = {}  # Calls that share any digest of an input had one version of it.
    for call in calls:
        changed.update(call.get("edited", []))
        for name, digests in _digests(call).items():
            known = versions.get(name, [])
            merged = digests.union(*(version for version in known if version & digests))
            versions[name] = [merged, *(version for version in known if not version & digests)]
    return sorted(changed | {name for name, known in versions.items() if len(known) > 1})


def _digests(call: Mapping[str, Any]) -> dict[str, set[str]]:
    found = {name: {digest} for name, digest in call.get("inputs", {}).items()}
    for name, code in recorded(call).items():
        kinds = "program", "bytecode", "source", "older source"
        found[name] = {digest for kind in kinds if (digest := code.get(kind))}
    return {name: digests for name, digests in found.items() if digests}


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
