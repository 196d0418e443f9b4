"""A setting's course over the generations: straight lines between points, and level beyond the ends."""

import dataclasses
import itertools
from typing import Any

from agents.errors import SettingError
from agents.settings.rules import Typed, checked

MOST_POINTS = 1000
Points = tuple[tuple[int, Any], ...]
"""Pairs of a generation and a value."""


def read_points(name: str, given: Any) -> Points:
    """From `[[0, 1.5], [40, 1]]`, or the text `0:1.5,40:1`. The values are left for `check_points`."""
    pairs = given
    if isinstance(given, str):
        parts = [item.partition(":") for item in given.split(",") if item.strip()]
        pairs = [
            (int(at) if at.strip().isdecimal() and len(at) < 20 else at, Typed(to)) for at, _, to in parts
        ]
    lists = isinstance(pairs, list | tuple) and all(isinstance(pair, list | tuple) for pair in pairs)
    if not lists or not all(
        len(pair) == 2 and type(pair[0]) is int and 0 <= pair[0] <= 2**24 for pair in pairs
    ):
        raise SettingError(
            f"{name} must be pairs of a generation and a value, as in [[0, 1.5], [40, 1]] or 0:1.5,40:1, "
            f"not {str(given)[:100]}"
        )
    if len(pairs) > MOST_POINTS:
        raise SettingError(f"{name} has {len(pairs):,} points, and the limit is {MOST_POINTS:,}")
    if any(later[0] <= earlier[0] for earlier, later in itertools.pairwise(pairs)):
        raise SettingError(f"the generations of {name} must rise")
    return tuple((at, value) for at, value in pairs)


def check_points(name: str, field: dataclasses.Field, points: Points) -> Points:
    """Refuses a setting that is not traced, and a value that it cannot take."""
    if not field.metadata.get("pytree_node") or field.default is None:
        raise SettingError(
            f"{name} cannot follow a schedule, since it is compiled in: only traced settings can, such as "
            "those that take a fraction outside the network"
        )
    return tuple((at, checked(f"each value in the schedule of {name}", field, value)) for at, value in points)
