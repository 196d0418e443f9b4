"""Reading a PyTorch checkpoint as NumPy arrays, without PyTorch or running anything that it names."""

import io
import math
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gibbszero.decoding import read_bytes
from gibbszero.errors import UsageError

LARGEST = 2**28
"""The bytes of a file and of what it unpacks to. Its storages and tensors together may have twice that."""
_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2", "LongStorage": "<i8"}


class _Ordered(dict):
    """Stands in for OrderedDict, on which PyTorch sets an attribute."""


class _Reader(pickle.Unpickler):
    """Every name in the file is answered from here, so none is imported."""

    def __init__(self, archive: zipfile.ZipFile, folder: str) -> None:
        super().__init__(io.BytesIO(archive.read(f"{folder}/data.pkl")))
        self._archive, self._folder, self._room = archive, folder, 2 * LARGEST

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return _Ordered
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *given: self._tensor(*given[:4])
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        raise ValueError(f"it names {f'{module}.{name}'[:80]!r}, and only plain tensors are read")

    def persistent_load(self, pid: Any) -> np.ndarray:
        _, dtype, key, _, _ = pid
        if dtype not in _STORAGES.values():
            raise ValueError("a storage has no known type")
        data = self._archive.read(f"{self._folder}/data/{key}")
        self._take(len(data))
        return np.frombuffer(data, dtype)

    def _tensor(
        self, storage: np.ndarray, offset: int, shape: tuple[int, ...], steps: tuple[int, ...]
    ) -> Any:
        self._take(math.prod(shape) * storage.itemsize)
        strides = [step * storage.itemsize for step in steps]
        return np.ndarray(
            shape, storage.dtype, storage, offset * storage.itemsize, strides
        ).copy()  # Bounded.

    def _take(self, size: int) -> None:
        self._room -= abs(size)
        if self._room < 0:
            raise ValueError(f"its storages and tensors are over {LARGEST >> 19} MiB")


def read_torch(path: Path) -> Any:
    """What `torch.load` would give of a file in its zip format that holds only tensors and plain data."""
    data = read_bytes(path, LARGEST)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST:
                raise ValueError(f"it unpacks to over {LARGEST >> 20} MiB")
            folders = [
                name.removesuffix("/data.pkl") for name in archive.namelist() if name.endswith("/data.pkl")
            ]
            if len(folders) != 1:
                raise ValueError("it has no data.pkl")
            return _Reader(archive, folders[0]).load()
    except Exception as error:  # A damaged archive or pickle raises all sorts.
        raise UsageError(f"{path} is not a PyTorch checkpoint that can be read: {str(error)[:200]}") from None
