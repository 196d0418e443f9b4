"""Changing a record of settings.

A record may have one setting that names a class, such as `search.kind`. The fields of a user's class then
join the record's table, and their values are kept in its `own`.
"""

import dataclasses
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from agents.errors import SettingError
from agents.settings import registry
from agents.settings.fields import Fields, own_fields
from agents.settings.rules import checked

Record = TypeVar("Record", bound=Any)


@dataclasses.dataclass(frozen=True)
class Own:
    """The values of a user's class's settings, and the names of those that are traced."""

    values: tuple[tuple[str, Any], ...] = ()
    traced: tuple[str, ...] = dataclasses.field(default=(), compare=False, repr=False)

    def updated(self, values: Mapping[str, Any]) -> "Own":
        merged = dict(self.values) | {name: _frozen(value) for name, value in values.items()}
        return Own(tuple(sorted(merged.items())), self.traced)

    def tree_flatten(self) -> tuple[list[Any], Any]:
        values = dict(self.values)
        return [values.pop(name) for name in self.traced], (self.traced, tuple(values.items()))

    @classmethod
    def tree_unflatten(cls, static: Any, leaves: Any) -> "Own":
        traced, fixed = static
        return cls(
            tuple(sorted([*fixed, *zip(traced, leaves, strict=True)], key=lambda pair: pair[0])), traced
        )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def ruled_fields(record: Any) -> dict[str, dataclasses.Field]:
    """Our own settings in a record."""
    return {field.name: field for field in dataclasses.fields(record) if "rule" in field.metadata}


def selector(record: Any) -> tuple[str, str]:
    """The setting that names a class, and the kind of that class; both empty if the record has none."""
    kinds = ((name, field.metadata["rule"].component) for name, field in ruled_fields(record).items())
    return next(((name, kind) for name, kind in kinds if kind), ("", ""))


def names_users_class(record: Any) -> bool:
    return bool(name := selector(record)[0]) and registry.is_users(getattr(record, name))


def has_own_settings(record: Any) -> bool:
    """Whether the fields of the class that it names join its table."""
    chooser, kind = selector(record)
    return bool(chooser) and registry.has_settings(kind, getattr(record, chooser))


def amended(record: Record, prefix: str = "", /, **values: Any) -> Record:
    """A copy with these values. Those for a user's class are kept unchecked, so that nothing is imported."""
    fields, chooser = ruled_fields(record), selector(record)[0]
    ours = {name: checked(prefix + name, fields[name], values.pop(name)) for name in fields if name in values}
    if chooser in ours and ours[chooser] != getattr(record, chooser):
        ours["own"] = Own()
    record = dataclasses.replace(record, **ours)
    if values and not has_own_settings(record):
        raise SettingError(f"unknown setting {prefix}{next(iter(values))}: choose from {', '.join(fields)}")
    return dataclasses.replace(record, own=record.own.updated(values)) if values else record


def users_fields(record: Any, prefix: str = "") -> Fields:
    """Imports the class that the record names, if that has settings of its own."""
    if not has_own_settings(record):
        return Fields({}, {}, set())
    chooser, kind = selector(record)
    cls = registry.find(kind, getattr(record, chooser), prefix + chooser)
    return own_fields(kind, cls, ruled_fields(record) if chooser != kind else ())


def completed(record: Record, prefix: str = "") -> Record:
    """A copy in which each setting of a user's class is checked, or has its default."""
    if not has_own_settings(record):
        return record
    chooser, fields = selector(record)[0], users_fields(record, prefix)
    table = "learner." if chooser == "learner" and not prefix else prefix
    values = check_values(
        getattr(record, chooser), fields, dict(record.own.values), table, ruled_fields(record)
    )
    traced = tuple(name for name, field in fields.settings.items() if field.metadata.get("pytree_node"))
    return dataclasses.replace(record, own=Own(tuple(sorted(values.items())), traced))


def check_values(
    owner: str, fields: Fields, given: Mapping[str, Any], prefix: str = "", ours: Collection[str] = ()
) -> dict[str, Any]:
    """Every setting of the class `owner`, by name. `ours` are the other settings of its table."""
    if unknown := given.keys() - fields.settings.keys():
        name = min(unknown)
        if name in fields.faults:
            raise SettingError(f"{prefix}{name} cannot be set in {owner}: {fields.faults[name]}")
        choices = ", ".join(fields.settings) or "no settings of its own"
        close = get_close_matches(name[:100], ours, 1, 0.75)
        hint = f" (did you mean {prefix}{close[0]}?)" if close else ""
        raise SettingError(f"unknown setting {prefix}{name[:100]}{hint}: {owner} has {choices}")
    values = {}
    for name, field in fields.settings.items():
        if (value := given.get(name, field.default)) is dataclasses.MISSING:
            raise SettingError(f"{owner} needs the setting {prefix}{name}")
        values[name] = checked(prefix + name, field, value)
    return values


def changed(record: Record, prefix: str = "", /, **values: Any) -> Record:
    """A copy of a record of settings with these values, each checked."""
    return completed(amended(record, prefix, **values), prefix)


def built(record: Any, prefix: str = "", /, **supplied: Any) -> Any:
    """The component that a record names, with its settings and those of `supplied` that it has fields for."""
    chooser, kind = selector(record)
    cls = registry.find(kind, getattr(record, chooser), prefix + chooser)
    values = supplied | dict(record.own.values)
    fields = (field.name for field in dataclasses.fields(cls))
    return cls(**{name: values[name.lower()] for name in fields if name.lower() in values})
