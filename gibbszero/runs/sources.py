"""The user's own code behind a config, so that an edit to it can be noticed."""

import ast
import functools
import hashlib
import inspect
import secrets
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from agents.settings.records import names_users_class, selector
from agents.settings.registry import find
from gibbszero.config.settings import Config

_OURS = ("envs", "agents", "gibbszero")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))


def users_classes(config: Config) -> dict[str, type]:
    """The game and the components that are not ours, by their names. It imports them."""
    found: list[type] = [type(config.game)]
    for record in filter(names_users_class, (config, config.search, config.network, config.training)):
        chooser, kind = selector(record)
        found.append(find(kind, getattr(record, chooser)))
    return {f"{cls.__module__}:{cls.__name__}": cls for cls in found if not _is_ours(cls.__module__)}


def digests(config: Config) -> dict[str, str]:
    return {f"the code of {name}": digest(_code(cls).encode()) for name, cls in users_classes(config).items()}


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def text_of(classes: Iterable[type]) -> str:
    return "\n".join(map(_code, classes))


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in _OURS


@functools.cache
def _code(cls: type) -> str:
    """Its module and the user's others that this one imports, without comments or layout.

    A class without a file, as in a notebook, is taken to be unlike any other.
    """
    own = sys.modules.get(cls.__module__)
    if not own or not _file(own):
        return secrets.token_hex()
    modules = [own]
    for module in modules:
        for value in list(vars(module).values()):
            home = value if inspect.ismodule(value) else sys.modules.get(_home(value))
            if home and home not in modules and _is_users(home):
                modules.append(home)
        named = (node.module for node in ast.walk(_tree(module)) if isinstance(node, ast.ImportFrom))
        others = {sys.modules.get(name or "") for name in named}  # A constant does not say where it is from.
        modules += [other for other in others if other and other not in modules and _is_users(other)]
    return "\n".join(sorted(ast.unparse(_tree(module)) for module in modules))


def _home(value: object) -> str:
    return value.__module__ if inspect.isclass(value) or inspect.isfunction(value) else ""


def _file(module: ModuleType) -> Path | None:
    path = Path(vars(module).get("__file__") or "")
    return path if path.suffix == ".py" and path.is_file() else None


def _is_users(module: ModuleType) -> bool:
    return (
        bool(path := _file(module)) and not str(path).startswith(_LIBRARIES) and not _is_ours(module.__name__)
    )


def _tree(module: ModuleType) -> ast.Module:
    return ast.parse(Path(vars(module)["__file__"]).read_bytes())
