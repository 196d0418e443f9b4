"""Lists every public name of a checkout, with its arguments. From a release's root, this makes its file:

python path/to/interface.py > tests/released/COMMIT.json
"""

import ast
import dataclasses
import importlib
import inspect
import json
import re
import sys
from pathlib import Path

PACKAGES = ("envs", "agents", "gibbszero")


def arguments(function):
    """As in a signature, without annotations: `a`, `b=`, `*c` for one that is keyword-only, and `**`."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        "**" if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) else
        "*" * (p.kind == p.KEYWORD_ONLY) + p.name + "=" * (p.default is not p.empty)
        for p in parameters
    ]  # fmt: skip


def members(cls):
    """The names that our own classes give it."""
    ours = [base for base in cls.__mro__ if base.__module__.split(".")[0] in PACKAGES]
    names = {name for base in ours for name in vars(base) if not name.startswith("_")}
    return sorted(
        names - {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else names
    )


def _offered(root):
    """What each module defines or declares, and whatever any file imports from it."""
    for path in sorted(root.rglob("*")):
        parts = path.relative_to(root).with_suffix("").parts
        if path.suffix not in (".py", ".md", ".ipynb") or parts[0].startswith(".") or parts[-1] == "__main__":
            continue
        text = path.read_text()
        if path.suffix != ".py":
            found = re.findall(rf"from ((?:{'|'.join(PACKAGES)})[\w.]*) import ([\w, ]+)", text)
            yield from ((module, name.split()[0]) for module, names in found for name in names.split(","))
            continue
        tree, module = ast.parse(text), ".".join(parts).removesuffix(".__init__")
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] in PACKAGES:
                yield from ((node.module, alias.name) for alias in node.names)
        if parts[0] in PACKAGES:
            yield from ((module, name) for name in getattr(importlib.import_module(module), "__all__", ()))
            for node in tree.body:
                targets = getattr(node, "targets", [getattr(node, "target", None)])
                names = [
                    n.id
                    for target in filter(None, targets)
                    for n in ast.walk(target)
                    if isinstance(n, ast.Name)
                ]
                yield from ((module, name) for name in (*names, getattr(node, "name", "_")))


def imported(module, name):
    return getattr(__import__(module, fromlist=[name]), name)


def interface(root):
    found = {}
    for module, name in sorted(set(_offered(root))):
        if not name.startswith("_") and name != "T":
            value = imported(module, name)
            found[f"{module}:{name}"] = arguments(value)
            for member in members(value) if isinstance(value, type) else ():
                found[f"{module}:{name}.{member}"] = arguments(getattr(value, member))
    return found


if __name__ == "__main__":
    sys.path[0] = "."
    lines = (f"{json.dumps(name)}: {json.dumps(given)}" for name, given in interface(Path()).items())
    print("{\n" + ",\n".join(lines) + "\n}")
