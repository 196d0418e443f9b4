"""Nested dicts of arrays as one `.npz` file, which holds a checksum of each."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from flax import traverse_util

from gibbszero.files import replacing

_DTYPE = "@"  # Between a name and a type that NumPy cannot save, such as bfloat16.


def write_archive(path: Path, arrays: Mapping[str, Any], compressed: bool = False) -> None:
    named: dict[str, Any] = {}
    for name, leaf in traverse_util.flatten_dict(arrays, sep="/").items():
        leaf = np.asarray(leaf)
        if hasattr(ml_dtypes, leaf.dtype.name):
            named[name + _DTYPE + leaf.dtype.name] = leaf.view(f"u{leaf.itemsize}")
        else:
            named[name] = leaf
    save = np.savez_compressed if compressed else np.savez
    with replacing(path) as file:
        save(file, **named)


def read_archive(path: Path) -> dict[str, Any]:
    named = {}
    with np.load(path, allow_pickle=False) as saved:
        for key, leaf in saved.items():
            name, marked, dtype = key.rpartition(_DTYPE)
            named[name if marked else key] = leaf.view(getattr(ml_dtypes, dtype)) if marked else leaf
    return traverse_util.unflatten_dict(named, sep="/")
