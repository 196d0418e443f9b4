"""The one table of released import paths that have moved, for all three packages, and what serves them."""

import importlib
import importlib.abc
import importlib.machinery
import sys
import types
from collections.abc import Callable
from typing import Any

MOVED = {
    "agents.alphazero": "agents.learning.alphazero",
    "agents.generation": "agents.learning.generation",
    "agents.held_out": "agents.learning.held_out",
    "agents.lanes": "agents.learning.lanes",
    "agents.learner": "agents.learning.learner",
    "agents.network": "agents.learning.network",
    "agents.optimiser": "agents.learning.optimiser",
    "agents.replay": "agents.learning.replay",
    "agents.search_free": "agents.learning.search_free",
    "envs.bitboard": "envs.boards.bitboard",
    "envs.board": "envs.boards.base",
    "envs.board_picture": "envs.boards.picture",
    "envs.kernels": "envs.compiler.kernels",
    "envs.othello_bits": "envs.othello.bits",
    "envs.overlays": "envs.drawing.overlays",
    "envs.renju_bans": "envs.renju.bans",
    "envs.renju_lines": "envs.renju.lines",
    "envs.svg": "envs.drawing.svg",
    "gibbszero.analysis": "gibbszero.evaluation.analysis",
    "gibbszero.arena": "gibbszero.evaluation.arena",
    "gibbszero.assembly": "gibbszero.training.assembly",
    "gibbszero.compiling": "gibbszero.training.compiling",
    "gibbszero.config_files": "gibbszero.config.files",
    "gibbszero.drawing": "gibbszero.interactive.drawing",
    "gibbszero.grading": "gibbszero.evaluation.grading",
    "gibbszero.hosts": "gibbszero.training.hosts",
    "gibbszero.loading": "gibbszero.players.loading",
    "gibbszero.memory": "gibbszero.training.memory",
    "gibbszero.metrics": "gibbszero.training.metrics",
    "gibbszero.model_files": "gibbszero.players.model_files",
    "gibbszero.programs": "gibbszero.training.programs",
    "gibbszero.reports": "gibbszero.evaluation.reports",
}
"""Modules and packages that moved whole. The old path gives the very same module."""

HEIRS = {
    "agents.search.decision": ("agents.search.analysis", "agents.search.ismcts"),
    "envs.go": ("envs.go.rules",),
    "envs.hex": ("envs.hex.rules",),
    "envs.othello": ("envs.othello.rules",),
    "envs.renju": ("envs.renju.rules",),
    "gibbszero.catalogue": ("envs.tools", "agents.solvers", "gibbszero.records.guessing"),
    "gibbszero.config": ("gibbszero.config.settings",),
    "gibbszero.players.model_files": ("gibbszero.players.exporting",),
    "gibbszero.training": ("gibbszero.training.loop",),
}
"""Modules whose names are now in others."""

_GONE = ("gibbszero.catalogue",)
_RENAMED = {"gibbszero.catalogue.Entry": "Tools", "gibbszero.catalogue.entry": "tools_of"}


def former_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds what it once had."""

    def find(name: str) -> Any:
        new = _RENAMED.get(f"{module}.{name}", name)
        for heir in map(importlib.import_module, () if name.startswith("_") else HEIRS.get(module, ())):
            if new in vars(heir):
                return vars(heir)[new]
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


def _new_path(name: str) -> str | None:
    olds = (old for old in MOVED if name == old or name.startswith(f"{old}."))
    return next((MOVED[old] + name.removeprefix(old) for old in olds), None)


class _OldPaths(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        return importlib.machinery.ModuleSpec(name, self) if _new_path(name) or name in _GONE else None

    def exec_module(self, module: types.ModuleType) -> None:
        if new := _new_path(module.__name__):
            sys.modules[module.__name__] = importlib.import_module(new)
        else:
            vars(module)["__getattr__"] = former_names(module.__name__)


sys.meta_path.insert(0, _OldPaths())  # First, or a moved package's modules would be loaded a second time.
