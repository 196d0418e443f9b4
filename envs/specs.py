"""The `name:option=value,...` text that stands for a game or an agent."""

import importlib
import sys
from typing import Any

from envs.errors import GameError

LONGEST_SPEC = 10_000
MAIN = "__main__"
"""The module of whatever a notebook or a script defines."""
_MOVED = {
    "agents.alphazero": "agents.learning.alphazero",
    "agents.learner": "agents.learning.learner",
    "agents.learning": "agents",
    "agents.network": "agents.learning.network",
    "agents.optimiser": "agents.learning.optimiser",
    "agents.search_free": "agents.learning.search_free",
    "agents.search_free.agent": "agents.learning.search_free.agent",
    "agents.search_free.learner": "agents.learning.search_free.learner",
    "agents.search_free.network": "agents.learning.search_free.network",
}
"""Where the classes now are that a stored config or agent names by an old path."""


def split_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """`name:option=value,...` as the name and its options. The name may hold colons itself."""
    if len(spec) > LONGEST_SPEC:
        raise GameError(
            f"{spec[:40]!r}... is too long: a name with its options has at most {LONGEST_SPEC:,} characters"
        )
    name, colon, tail = spec.strip().rpartition(":")
    if not colon or "=" not in tail or "/" in tail:
        return spec.strip(), {}
    options = {}
    for item in filter(str.strip, tail.split(",")):
        key, equals, value = item.partition("=")
        key = key.strip().lower().replace("-", "_")
        if not equals or not key or key in options:
            raise GameError(f"cannot read {item.strip()!r} in {spec!r}: give each option once, as name=value")
        options[key] = parse_value(value)
    return name.strip(), options


def parse_value(text: str) -> bool | int | float | str:
    """A typed value as a truth value or a number where it reads as one."""
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return text


def import_class(path: str) -> type:
    """The class that `module:Class` names.

    Raises:
      ImportError: with the cause.
      GameError: for a class of a notebook or script that this process does not have.
    """
    module, _, name = path.partition(":")
    parts = module.split(".")
    is_program = MAIN in parts[1:]
    if is_program or not all(part.isidentifier() for part in (*parts, name)):
        raise ImportError(f"{path!r} is not of the form module:Class")
    try:
        found = getattr(importlib.import_module(_MOVED.get(module, module)), name, None)
    except ImportError:
        raise
    except Exception as error:  # A user's module may raise anything.
        cause = " ".join(str(error).split())[:300]
        raise ImportError(f"importing {module} raised {type(error).__name__}: {cause}") from error
    if not isinstance(found, type) and module == MAIN:
        raise GameError(
            f"this needs the class {name}, which was defined in a notebook or script and is not defined "
            "here: run the cell or the code that defines it, and then do this from that Python session"
        )
    if not isinstance(found, type):
        raise ImportError(f"module {module} has no class {name}")
    return found


def path_of(cls: type) -> str:
    """The `module:Class` that names a class. If it has been defined again, that finds the newest."""
    found = getattr(sys.modules.get(cls.__module__), cls.__name__, None)
    if found is not cls and not is_redefined(cls):
        raise GameError(
            f"a run finds its classes by name, and cannot find {cls.__qualname__} in {cls.__module__}: "
            "define it at the top level of a cell, a script or a module, and not inside a function or class"
        )
    return f"{cls.__module__}:{cls.__name__}"


def is_redefined(cls: type) -> bool:
    """Whether a later class has taken its name at the top level of its module."""
    found = getattr(sys.modules.get(cls.__module__), cls.__qualname__, None)
    return isinstance(found, type) and found is not cls
