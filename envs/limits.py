"""Checking a value against its limits: a game's option, a setting, a flag or a function's argument."""

import dataclasses
import math
import numbers
import os
from collections.abc import Callable
from typing import Any

Limit = Callable[[Any], Any]
"""Gives a value in its plain form, or raises ValueError with what it must be."""


@dataclasses.dataclass(frozen=True)
class Rule:
    """The Limit of a truth value, a text or a number. A text may be in any letter case.

    Attributes:
      noun: what the `choices` are, where their names do not say.
      help: what a setting means.
      component: for a setting that names a class, its kind in agents.settings.registry.
      several: whether a setting is a tuple of such values.
    """

    kind: type
    low: float = 0
    high: float = 1e9
    choices: tuple[Any, ...] = ()
    noun: str = ""
    help: str = ""
    component: str = ""
    several: bool = False

    def __call__(self, value: Any) -> Any:
        if self.kind is bool:
            if not isinstance(value, bool):
                raise ValueError("true or false")
            return value
        return self._text(value) if self.kind is str else self._number(value)

    def _text(self, value: Any) -> str:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if isinstance(value, str):
            if not self.choices or (self.component and ":" in value):
                return value.strip()
            for choice in self.choices:
                if choice.lower() == value.strip().lower():
                    return choice
        if self.noun:
            raise ValueError(f"{self.noun} ({', '.join(self.choices)})")
        others = ", or your own module:Class" if self.component and self.choices else ""
        raise ValueError((" or ".join(self.choices) or "text") + others)

    def _number(self, value: Any) -> int | float:
        whole = self.kind is int
        number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if self.choices and not (number and value in self.choices):
            raise ValueError(" or ".join(map(str, self.choices)))
        if not number or not self.low <= value <= self.high or (whole and value != math.floor(value)):
            kind = "a whole number" if whole else "a number"
            raise ValueError(f"{kind} from {self.low:.10g} to {self.high:.10g}")
        return int(value) if whole else float(value)


def check_value(name: str, value: Any, limit: Limit, error: type[Exception]) -> Any:
    """The value in its plain form. Raises `error` with what it must be, if it is beyond the limit."""
    try:
        return limit(value)
    except ValueError as meant:
        raise error(f"{name} must be {meant}, not {value!r}") from None
