"""Reading a class's fields as settings."""

import contextlib
import copy
import dataclasses
import inspect
import math
import sys
import types
import typing
from collections.abc import Collection
from typing import Any, NamedTuple

from agents.settings.nnx_classes import declared
from agents.settings.registry import KINDS
from envs.limits import Rule
from envs.specs import import_class

_PLAIN = (bool, int, float, str)
_LARGEST = {int: 2**31 - 1, float: 3.4e38}


class Fields(NamedTuple):
    """A class's fields, by their names in lower case.

    Attributes:
      faults: why each field that is no setting cannot be one.
      tolerated: those of the faults that do not stop a run: a network's functions and dtypes.
    """

    settings: dict[str, dataclasses.Field]
    faults: dict[str, str]
    tolerated: set[str]


def rule_of(cls: type, annotation: Any, default: Any) -> Rule | None:
    """What a field's annotation, or else its default, allows. None if no TOML file could hold it."""
    if isinstance(annotation, str):
        with contextlib.suppress(NameError, AttributeError, KeyError):
            holder = types.SimpleNamespace(__annotations__={"field": annotation})
            annotation = typing.get_type_hints(holder, vars(sys.modules[cls.__module__]))["field"]
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        kinds = [kind for kind in typing.get_args(annotation) if kind is not type(None)]
        annotation = kinds[0] if len(kinds) == 1 else None
    parts, given = typing.get_args(annotation), default is not None and default is not dataclasses.MISSING
    if typing.get_origin(annotation) is typing.Literal and {type(part) for part in parts} in ({str}, {int}):
        return Rule(type(parts[0]), -_LARGEST[int], _LARGEST[int], choices=parts)
    several = isinstance(default, tuple) if given else typing.get_origin(annotation) is tuple
    values = () if not given else default if several else (default,)
    if not all(type(value) in _PLAIN for value in values):
        return None
    annotated = (parts[0] if parts else None) if several else annotation
    seen = {type(value) for value in values}
    kind = float if float in seen else annotated if annotated in _PLAIN else next(iter(seen), None)
    if kind is None or not seen <= ({int, float} if kind is float else {kind}):
        return None
    largest = math.inf if {math.inf, -math.inf} & set(values) else _LARGEST.get(kind, 0)
    return Rule(kind, -largest, largest, several=several)


def field_rule(cls: type, field: dataclasses.Field, annotation: Any, default: Any) -> Rule | None:
    """The same, or the rule that `setting` gave the field. `x: float = setting(1, ...)` takes fractions."""
    implied, given = rule_of(cls, annotation, default), field.metadata.get("rule")
    return (
        dataclasses.replace(given, kind=float)
        if given and implied and implied.kind is float
        else given or implied
    )


def own_fields(kind: str, cls: type, taken: Collection[str] = ()) -> Fields:
    """`taken` are the names of our own settings in the same table."""
    known, found = KINDS[kind], Fields({}, {}, set())
    cls, base = declared(cls), import_class(known.base)
    inherited = {field.name: field for field in dataclasses.fields(base)} if kind != "network" else {}
    for field in dataclasses.fields(cls):
        name, default = field.name.lower(), _default(cls, field)
        if name.startswith("_") or not field.init:
            continue
        rule = field_rule(cls, field, field.type, default)
        redeclared = field.name in inherited and field.type != inherited[field.name].type
        if field.name in known.supplied and not (rule and redeclared):
            continue
        if kind == "network" and callable(default):
            found.faults[name] = f"its field {field.name} cannot be saved in a config, and keeps its default"
            found.tolerated.add(name)
        elif redeclared or name in (*taken, "name", "own") or _hides_method(cls, field.name):
            found.faults[name] = f"its field {field.name} has the name of one of ours: rename it"
        elif name in found.settings:
            found.faults[name] = f"two of its fields are called {name}, but for letter case"
        elif rule:
            found.settings[name] = ruled = copy.copy(field)
            traced = kind != "network" and field.metadata.get("pytree_node")
            ruled.default = default
            ruled.metadata = types.MappingProxyType({"rule": rule, "pytree_node": traced})
        elif default is not None:
            found.faults[name] = (
                f"its field {field.name} cannot be saved in a config, which holds numbers, truth values, "
                "texts and tuples of them: make it one of those, or a constant by leaving out its annotation"
            )
    return found


def _hides_method(cls: type, name: str) -> bool:
    hidden = (vars(base).get(name) for base in cls.__mro__[1:])
    return any(
        isinstance(each, types.FunctionType | staticmethod | classmethod | property) for each in hidden
    )


def _default(cls: type, field: dataclasses.Field) -> Any:
    """A subclass may give another without an annotation, which dataclasses itself would ignore."""
    for base in cls.__mro__:
        if field.name in inspect.get_annotations(base):
            break
        if field.name in vars(base):
            return vars(base)[field.name]
    return field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
