"""Giving a learner's scheduled settings their values in a generation."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from agents.settings.records import ruled_fields

_RECORDS = {"training": "training_settings", "self_play": "self_play_settings"}
"""The learner's fields that are not named as their tables are."""


def _places(learner: Any) -> Iterator[tuple[str, str, str]]:
    """Each scheduled setting's dotted name, the learner's field that holds it, and its own name."""
    for name in learner.schedules or ():
        table, _, leaf = name.partition(".")
        fields = {field.name.lower(): field.name for field in dataclasses.fields(learner)}
        if field := fields.get(leaf if table == "learner" else _RECORDS.get(table, table)):
            yield name, field, "" if table == "learner" else leaf


def current(learner: Any) -> dict[str, Any]:
    """The values that its scheduled settings have now, by dotted name."""

    def value(held: Any, leaf: str) -> Any:
        if not leaf:
            return held
        return getattr(held, leaf) if leaf in ruled_fields(held) else dict(held.own.values)[leaf]

    return {name: value(getattr(learner, field), leaf) for name, field, leaf in _places(learner)}


def applied(learner: Any, generation: Array | int) -> Any:
    """Between a schedule's points a value follows a straight line."""
    before = current(learner)
    for name, field, leaf in _places(learner):
        value = _like(before[name], jnp.interp(generation, *learner.schedules[name]))
        held = getattr(learner, field)
        if leaf:
            change = {leaf: value} if leaf in ruled_fields(held) else {"own": held.own.updated({leaf: value})}
            value = dataclasses.replace(held, **change)
        learner = learner.replace(**{field: value})
    return learner


def _like(old: Any, value: Array) -> Any:
    """In the setting's own type, so that the compiled programs take it."""
    value = value.round().astype(int) if jnp.issubdtype(jnp.result_type(old), jnp.integer) else value
    return value if isinstance(value, jax.core.Tracer) else value.item()
