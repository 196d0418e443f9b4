"""One setting: what it means, and which values it takes."""

import dataclasses
from typing import Any, TypeVar, dataclass_transform

from agents.errors import SettingError
from agents.settings.registry import KINDS
from envs.limits import Rule, check_value
from envs.specs import parse_value, path_of

T = TypeVar("T")


class Typed(str):
    """A value as it stood on the command line, to be read once its setting's type is known."""


def setting(default: T, help: str, *, traced: bool = False, kind: type | None = None, **limits: Any) -> T:
    """A dataclass field whose values are checked. A component's field needs none to be a setting.

    Args:
      default: its type is the setting's.
      help: a few words on what it means.
      traced: for a whole number that fixes no shape, so that changing it needs no new compilation.
      kind: the type of a setting whose default is None.
      limits: `low` (0, unless the default is below) and `high` (1e9) for a number, or `choices`.
    """
    values: tuple[Any, ...] = default if isinstance(default, tuple) else (default,)
    kind = kind or (float if float in map(type, values) else type(values[0]) if values else int)
    negative = kind in (int, float) and any(value is not None and value < 0 for value in values)
    limits = {"low": -1e9 if negative else 0, "several": isinstance(default, tuple)} | limits
    rule = Rule(kind, help=help, **limits)
    static = rule.several or not (traced or kind is float)
    metadata = {"rule": rule, "static": static, "pytree_node": not static}
    return dataclasses.field(default=default, metadata=metadata)


@dataclass_transform(frozen_default=True)
def settings(cls: type[T]) -> type[T]:
    """Makes a record and registers it in one step."""
    import jax

    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True)(cls))


def checked(name: str, field: dataclasses.Field, value: Any) -> Any:
    """`value` in the setting's own type, if the setting can take it."""
    if value is None and field.default is None:
        return None
    return _checked(name, field.metadata["rule"], value)


def _checked(name: str, rule: Rule, value: Any) -> Any:
    if rule.several:
        if isinstance(value, Typed):
            value = [Typed(item) for item in value.strip("[]() ").split(",") if item.strip()]
        one = dataclasses.replace(rule, several=False)
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_checked(f"each of {name}", one, item) for item in items)
    if isinstance(value, Typed):
        value = str(value) if rule.kind is str else parse_value(value)
    if rule.component and isinstance(value, type):
        path = path_of(value)
        value = next((short for short, ours in KINDS[rule.component].ours.items() if ours == path), path)
    if rule.component and dataclasses.is_dataclass(value):
        raise SettingError(
            f"{name} takes the class {type(value).__name__} itself, and not an instance: "
            "give its fields as settings"
        )
    return check_value(name, value, rule, SettingError)
