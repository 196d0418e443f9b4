"""Frozen records of settings. Nothing in this package imports JAX, so a config is checked at once.

The code that takes a record under `jit` registers it as a pytree.
A float is a leaf, so `jit` traces it and runs that differ only in such numbers share a compilation.
Anything else fixes a shape or a code path and is static, unless it is marked as traced.
"""

import dataclasses
import math
import numbers
import os
from typing import Any, TypeVar, dataclass_transform

from agents.errors import SettingError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Rule:
    """What a setting means and which values it takes."""

    help: str
    kind: type
    low: float = 0
    high: float = 1e9
    choices: tuple[str, ...] = ()


def setting(default: T, help: str, *, traced: bool = False, kind: type | None = None, **limits: Any) -> T:
    """A dataclass field. `kind` gives the type of a setting whose default is None."""
    rule = Rule(help, kind or type(default), **limits)
    return dataclasses.field(
        default=default, metadata={"rule": rule, "static": not (traced or rule.kind is float)}
    )


@dataclass_transform(frozen_default=True)
def settings(cls: type[T]) -> type[T]:
    """Makes a record and registers it in one step."""
    import jax

    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))


def checked(name: str, field: dataclasses.Field, value: Any) -> Any:
    """`value` in the setting's own type, if the setting can take it."""
    rule: Rule = field.metadata["rule"]
    if value is None and field.default is None:
        return None
    if rule.kind is bool:
        if not isinstance(value, bool):
            raise SettingError(f"{name} must be true or false, not {value!r}")
        return value
    if rule.kind is str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if not isinstance(value, str) or (rule.choices and value.strip().lower() not in rule.choices):
            raise SettingError(f"{name} must be {' or '.join(rule.choices) or 'text'}, not {value!r}")
        return value.strip().lower() if rule.choices else value.strip()
    whole = rule.kind is int
    number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not number or not rule.low <= value <= rule.high or (whole and value != math.floor(value)):
        kind = "a whole number" if whole else "a number"
        raise SettingError(f"{name} must be {kind} from {rule.low:.10g} to {rule.high:.10g}, not {value!r}")
    return int(value) if whole else float(value)


def changed(record: Any, prefix: str = "", /, **values: Any) -> Any:
    """A copy of a record of settings with these values, each checked."""
    fields = {field.name: field for field in dataclasses.fields(record) if "rule" in field.metadata}
    for name in values.keys() - fields.keys():
        raise SettingError(f"unknown setting {prefix}{name}: choose from {', '.join(fields)}")
    return dataclasses.replace(record, **{k: checked(prefix + k, fields[k], v) for k, v in values.items()})
