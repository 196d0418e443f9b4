"""Keeping compiled programs on disk, for other processes and later commands."""

import contextlib
import gc
import platform
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache

from gibbszero.files import users_folder as users_folder
from gibbszero.hardware import backends

LARGEST = 2**30
"""The bytes of a cache beyond which its oldest programs go."""
MOST_MAPPINGS = 30_000
"""Linux allows a process 65,530 regions of memory by default, and a run's programs hold about a thousand."""
_OFF = {"jax_enable_compilation_cache": False}
_FAULT = re.compile(r"Error (?:reading|writing) persistent compilation cache entry for '(.+?)'")


@contextlib.contextmanager
def cached(folder: Path) -> Iterator[None]:
    """Caches in `folder`, unless JAX has a cache already. A fault in it costs only a compilation."""
    if jax.config.values["jax_compilation_cache_dir"]:
        yield
        return
    folder /= platform.node()  # Programs are compiled for one kind of processor.
    show = warnings.showwarning

    def mend(message: Any, *place: Any) -> None:
        """JAX never replaces an entry that a kill or a full disk has cut short."""
        if not (fault := _FAULT.match(str(message))):
            return show(message, *place)
        with contextlib.suppress(OSError):
            for entry in folder.iterdir():
                if entry.name.startswith(f"{fault[1]}-"):
                    entry.unlink()

    with contextlib.suppress(OSError):
        trim(folder.parent)
    options = {"jax_compilation_cache_dir": str(folder), "jax_persistent_cache_min_compile_time_secs": 0}
    with _configured(options), warnings.catch_warnings():
        warnings.filterwarnings("always", _FAULT.pattern)
        warnings.showwarning = mend  # type: ignore[assignment]
        yield


def make_room() -> None:
    """Unloads every program if there are so many that XLA would soon abort the process."""
    with contextlib.suppress(OSError):
        if Path("/proc/self/maps").read_bytes().count(b"\n") > MOST_MAPPINGS:
            jax.clear_caches()
            gc.collect()


def disable() -> None:
    backends.configure(_OFF)
    compilation_cache.reset_cache()


def uncached() -> contextlib.AbstractContextManager[None]:
    return _configured(_OFF)


def trim(folder: Path) -> None:
    """JAX's own limit takes a lock and lists the whole cache for each program that it stores."""
    total = 0
    for entry in sorted(
        (entry for entry in folder.glob("*/*") if entry.is_file()), key=lambda entry: -entry.stat().st_mtime
    ):
        if (total := total + entry.stat().st_size) > LARGEST:
            entry.unlink()


@contextlib.contextmanager
def _configured(options: dict[str, Any]) -> Iterator[None]:
    """JAX reads its cache's options only after a reset."""
    try:
        with backends.configured(options):
            compilation_cache.reset_cache()
            yield
    finally:
        compilation_cache.reset_cache()
