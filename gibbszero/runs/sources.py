"""The user's own classes behind a config, and their source."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from agents.settings.records import names_users_class, selector
from agents.settings.registry import find
from envs.errors import GameError
from envs.specs import MAIN, import_class
from gibbszero.config.files import read_toml
from gibbszero.config.settings import Config, flatten
from gibbszero.runs.digests import LIBRARIES, OURS, outline


def users_classes(config: Config) -> dict[str, type]:
    """The game and the components that are not ours, by their names. It imports them."""
    found: list[type] = [type(config.game)]
    for record in filter(names_users_class, (config, config.search, config.network, config.training)):
        chooser, kind = selector(record)
        found.append(find(kind, getattr(record, chooser)))
    return {f"{cls.__module__}:{cls.__name__}": cls for cls in found if not is_ours(cls.__module__)}


def in_main(values: Iterable[object]) -> set[str]:
    """The names of the classes of a notebook or script that these values of settings name."""
    return {str(value).partition(":")[2] for value in values if str(value).startswith(f"{MAIN}:")}


def missing_class(config: Path) -> str:
    """What is to be done, if this saved config names such a class and this process lacks it."""
    for name in sorted(in_main(flatten(read_toml(config)).values())):
        try:
            import_class(f"{MAIN}:{name}")
        except GameError as error:
            return str(error)
    return ""


def source_digest(cls: type, every_import: bool) -> str | None:
    """What is left to compare where programs cannot be. Older runs recorded it without `every_import`."""
    code = outline(cls) if every_import and cls.__module__ == MAIN else _code(cls, every_import)
    return digest(code.encode()) if code else None


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def text_of(classes: Iterable[type]) -> str:
    return "\n".join(outline(cls) if cls.__module__ == MAIN else _code(cls) for cls in classes)


def is_ours(module: str) -> bool:
    return module.partition(".")[0] in OURS


@functools.cache
def _code(cls: type, every_import: bool = False) -> str:
    """Its module and the user's others that this one imports, without comments or layout.

    A class without a file, as in a notebook, has none.
    """
    own = sys.modules.get(cls.__module__)
    if not own or not _file(own):
        return ""
    modules = [own]
    for module in modules:
        for value in list(vars(module).values()):
            home = value if inspect.ismodule(value) else sys.modules.get(_home(value))
            if home and home not in modules and _is_users(home):
                modules.append(home)
        # A constant does not say where it is from.
        others = {sys.modules.get(name) for name in _imported(module, every_import)}
        modules += [other for other in others if other and other not in modules and _is_users(other)]
    return "\n".join(sorted(ast.unparse(_tree(module)) for module in modules))


def _imported(module: ModuleType, every_import: bool) -> Iterator[str]:
    """Names that may be of modules. Without `every_import`, only what follows `from`, less its dots."""
    for node in ast.walk(_tree(module)):
        if isinstance(node, ast.ImportFrom):
            yield node.module or ""
        if every_import and isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if every_import and isinstance(node, ast.ImportFrom) and (module.__package__ or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _home(value: object) -> str:
    return value.__module__ if inspect.isclass(value) or inspect.isfunction(value) else ""


def _file(module: ModuleType) -> Path | None:
    path = Path(vars(module).get("__file__") or "")
    return path if path.suffix == ".py" and path.is_file() else None


def _is_users(module: ModuleType) -> bool:
    return (
        bool(path := _file(module)) and not str(path).startswith(LIBRARIES) and not is_ours(module.__name__)
    )


def _tree(module: ModuleType) -> ast.Module:
    return ast.parse(Path(vars(module)["__file__"]).read_bytes())
