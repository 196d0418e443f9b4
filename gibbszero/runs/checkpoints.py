"""A folder of checkpoints, one for each generation: an Orbax folder, or a `.npz` file.

Of an array that spans processes, each saves its own shards. All is read back whole onto the host, so a
checkpoint opens on any devices. Saves are synchronous, so none fails unnoticed, and Orbax gives one its
name only when it is whole. A save runs nothing on a device, so training can go on in another thread.
"""

import contextlib
import dataclasses
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from envs.typed_keys import is_key, untyped
from gibbszero.errors import UsageError
from gibbszero.files import PARTIAL, remove
from gibbszero.hardware import hosts
from gibbszero.layout import ORBAX_PARTIAL
from gibbszero.runs.archives import read_archive, write_archive

_ARCHIVE = ".npz"


def _checkpointer(alone: bool) -> Any:
    """One that is `alone` waits for no other process.

    Given the processes by name, Orbax waits for them at the coordinator. Otherwise it would do so by a
    collective operation on the devices, which could deadlock with those of training.
    """
    import orbax.checkpoint as ocp  # A second to import, which `--help` and an error need not wait for.

    own = jax.process_index()
    leader, processes = (own, {own}) if alone else (0, set(range(jax.process_count())))
    options = ocp.options.MultiprocessingOptions(leader, processes)
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=options)
    return ocp.Checkpointer(handler, multiprocessing_options=options)


@contextlib.contextmanager
def _plain_path(folder: Path) -> Iterator[Path]:
    """Orbax reads a bracket in a path as a pattern and a backslash as a slash, so those go by a link."""
    folder = folder.resolve()
    if not set("[\\") & set(folder.as_posix()):
        yield folder
        return
    with tempfile.TemporaryDirectory() as scratch:
        (link := Path(scratch) / "checkpoints").symlink_to(folder)
        yield link


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    path: Path

    def generations(self) -> list[int]:
        if not self.path.is_dir():
            return []
        names = [name.removesuffix(_ARCHIVE) for name in os.listdir(self.path)]
        return sorted({int(name) for name in names if name.isdecimal()})

    def place(self, generation: int) -> Path:
        archive = self.path / f"{generation}{_ARCHIVE}"
        return archive if archive.exists() else self.path / str(generation)

    def save(
        self, generation: int, arrays: dict[str, Any], as_orbax: bool = True, jointly: bool = False
    ) -> None:
        """`jointly`, every process makes this call for its own shards. Otherwise the arrays are whole."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not as_orbax:
            return write_archive(self.path / f"{generation}{_ARCHIVE}", arrays)
        with _plain_path(self.path) as folder:
            _checkpointer(alone=not jointly).save(folder / str(generation), hosts.to_host(arrays))

    def load(self, generation: int) -> dict[str, Any]:
        """The saved dict, of NumPy arrays."""
        place = self.place(generation)
        try:
            if place.suffix == _ARCHIVE:
                return read_archive(place)
            checkpointer = _checkpointer(alone=True)
            with _plain_path(self.path) as folder:
                path = folder / str(generation)
                if (metadata := checkpointer.metadata(path).item_metadata) is None:
                    raise ValueError("its files are cut short or missing")
                saved = metadata.tree
                return checkpointer.restore(path, jax.tree.map(lambda x: np.empty(x.shape, x.dtype), saved))
        except Exception as error:  # Orbax and TensorStore raise all sorts.
            cause = " ".join(str(error).split())[:120]
            raise UsageError(f"the checkpoint {place} is damaged ({cause})") from error

    def remove(self, generation: int) -> None:
        remove(self.place(generation))

    def tidy(self) -> None:
        """Removes what an interrupted save or removal left behind."""
        for entry in self.path.glob("*"):
            if entry.name.endswith(PARTIAL) or ORBAX_PARTIAL in entry.name:
                (shutil.rmtree if entry.is_dir() else os.unlink)(entry)


def to_named_arrays(tree: Any) -> dict[str, Any]:
    """Any pytree as a flat dict that Orbax can hold: typed keys become their data."""
    return {name: untyped(leaf) for name, leaf in _named(tree) if leaf.size}


def from_named_arrays(arrays: dict[str, Any], like: Any) -> Any:
    """The inverse, given a pytree of the right shapes. Raises KeyError with the name of a misfit."""
    expected = jax.eval_shape(to_named_arrays, like)
    for name, shape in expected.items():
        if (arrays[name].shape, arrays[name].dtype) != (shape.shape, shape.dtype):
            raise KeyError(name)

    def rebuild(name: str, leaf: Any) -> Any:
        if not leaf.size:
            return np.zeros(leaf.shape, leaf.dtype)
        return jax.random.wrap_key_data(arrays[name]) if is_key(leaf) else arrays[name]

    return jax.tree.unflatten(jax.tree.structure(like), [rebuild(*pair) for pair in _named(like)])


def _named(tree: Any) -> list[tuple[str, Any]]:
    leaves = jax.tree.leaves_with_path(tree)
    return [(jax.tree_util.keystr(path, simple=True, separator="."), leaf) for path, leaf in leaves]
