"""Writes docs/api.md from the source of each name that a package declares. A test keeps the two equal."""

import ast
import functools
import importlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
PACKAGES = ("gibbszero", "agents", "agents.search", "agents.solvers", "envs")
_OPENING = """# API reference

Made from the docstrings by `python docs/reference.py`. B is the batch and A the number of actions.
The fields of a record of settings are in [Configuration](configuration.md#every-setting).
"""


@functools.cache
def _definitions() -> list[tuple[str, Path, ast.stmt, str]]:
    """The name, file, statement and docstring of all that a module defines at its top level."""
    found: list[tuple[str, Path, ast.stmt, str]] = []
    for path in sorted(
        path for name in ("envs", "agents", "gibbszero") for path in (ROOT / name).rglob("*.py")
    ):
        for node, after in itertools.pairwise([*ast.parse(path.read_text()).body, None]):
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                found.append((node.name, path, node, ast.get_docstring(node) or ""))
            elif isinstance(node, ast.Assign) and isinstance(after, ast.Expr):
                found.append((ast.unparse(node.targets[0]), path, node, getattr(after.value, "value", "")))
    return found


def definition(package: str, name: str) -> tuple[Path, ast.stmt, str]:
    value = getattr(importlib.import_module(package), name)
    for defined, path, node, text in _definitions():
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        if defined == name and getattr(importlib.import_module(module), name) is value:
            return path, node, text
    raise LookupError(f"{package}.{name} has no docstring")


def _heading(node: ast.stmt) -> str:
    if isinstance(node, ast.FunctionDef):
        returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
        return f"{node.name}({ast.unparse(node.args)}){returns}"
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        return f"class {node.name}" + (f"({bases})" if bases else "")
    return ast.unparse(node)


def _indented(text: str) -> Iterator[str]:
    return (f"    {line}".rstrip() for line in text.splitlines())


def _is_field(member: ast.stmt) -> bool:
    """Whether it is one that no table of settings describes."""
    return isinstance(member, ast.AnnAssign) and not re.search(r"^_|setting\(", ast.unparse(member))


def _lines(node: ast.stmt, text: str) -> Iterator[str]:
    yield _heading(node)
    yield from _indented(text)
    if isinstance(node, ast.ClassDef) and any(map(_is_field, node.body)):
        yield ""
    for member in node.body if isinstance(node, ast.ClassDef) else ():
        if _is_field(member):
            yield "    " + ast.unparse(member).partition(" = struct.")[0].partition(" = dataclasses.")[0]
        elif isinstance(member, ast.FunctionDef) and (member.name == "__init__" or member.name[0] != "_"):
            yield from ("", *_indented("\n".join(_lines(member, ast.get_docstring(member) or ""))))


def page() -> str:
    parts = [_OPENING]
    for package in PACKAGES:
        module = importlib.import_module(package)
        parts.append(f"## `{package}`\n\n{(module.__doc__ or '').splitlines()[0]}\n")
        for name in sorted(module.__all__, key=str.lower):
            path, node, text = definition(package, name)
            body = "\n".join(_lines(node, text))
            parts.append(f"### [`{name}`](../{path.relative_to(ROOT)})\n\n```text\n{body}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page())
