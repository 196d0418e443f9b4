"""Finding a user's module in the current folder, and nothing else there.

The folder never joins `sys.path`, where a file such as `pyarrow.py` would be run by any library that tries
an optional import. Nothing here imports JAX.
"""

import contextlib
import dataclasses
import inspect
import logging
import sys
from collections.abc import Iterator, Sequence
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

TRUST_FLAG = "--trust-code"
_BY_NAME = "envs.specs"
"""The module that imports whatever is named as module:Class."""
_SIGNS_OF_DATA = ("params.npz", "provenance.jsonl", "metrics.jsonl", "checkpoints/params")


@dataclasses.dataclass(eq=False)
class LocalModules(MetaPathFinder):
    """Finds a module that is named as module:Class, and those that it imports in turn.

    Attributes:
      trusted: whether it may lie inside a run, a sweep or a model.
      found: the top-level names that it has given so far, which another process may need for unpickling.
    """

    folder: Path | None = None
    trusted: bool = False
    found: set[str] = dataclasses.field(default_factory=set)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if self.folder is None or not (top in self.found or (name == top and self._is_wanted(name))):
            return None
        spec = PathFinder.find_spec(name, path or [str(self.folder)])
        if spec and spec.origin:
            data = next((folder for folder in Path(spec.origin).parents if _holds_data(folder)), None)
            if data and not self.trusted:
                raise ImportError(
                    f"{spec.origin} is code inside the saved results in {data}. "
                    f"Read it, and give {TRUST_FLAG} to run it"
                )
            logging.getLogger("gibbszero").info("Importing %s", spec.origin)
        if spec:
            self.found.add(top)
        return spec

    def _is_wanted(self, name: str) -> bool:
        """An installed module of the same name comes first."""
        importer = _importer()
        if importer != _BY_NAME and importer.partition(".")[0] not in self.found:
            return False
        return not any(finder.find_spec(name, None) for finder in sys.meta_path if finder is not self)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)


def current() -> LocalModules:
    """The finder that is installed, for a worker to install too; or one that finds nothing."""
    return next((finder for finder in sys.meta_path if isinstance(finder, LocalModules)), LocalModules())


def _holds_data(folder: Path) -> bool:
    """Whether it is a sweep, a run or a model."""
    if (folder / "sweep.json").is_file():
        return True
    described = any((folder / name).is_file() for name in ("config.toml", "agent.json"))
    return described and any((folder / name).exists() for name in _SIGNS_OF_DATA)


def _importer() -> str:
    """The module whose code asked for the import that is under way."""
    frame = inspect.currentframe()
    while frame:
        name = str(frame.f_globals.get("__name__"))
        if name != __name__ and "importlib" not in name.partition(".")[0]:
            return name
        frame = frame.f_back
    return ""
