"""Packages that import their names on first use."""

import ast
import importlib
import importlib.util
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any


def declared(file: str) -> dict[str, str]:
    """By module, the names that a file imports under `if TYPE_CHECKING`, where editors and mypy see them."""
    statements = ast.parse(Path(file).read_bytes()).body
    imports = [node for block in statements if isinstance(block, ast.If) for node in block.body]
    return {
        node.module: " ".join(alias.name for alias in node.names)
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.module
    }


def lazy(
    package: str, modules: Mapping[str, str]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__all__`, `__getattr__` and `__dir__`, from each module's names with spaces between."""
    homes = {name: module for module, names in modules.items() for name in names.split()}

    def find(name: str) -> Any:
        if name in homes:
            return getattr(importlib.import_module(homes[name]), name)
        if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(f"{package}.{name}"):
            return importlib.import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return sorted(homes), find, lambda: sorted(homes)
