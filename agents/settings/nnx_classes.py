"""A Flax NNX module has no fields, so its constructor's arguments stand for them."""

import copy
import dataclasses
import functools
import inspect
import sys
from typing import Any

_NO_SETTINGS = ("rngs", "view_shape")


def is_nnx(cls: type) -> bool:
    nnx = sys.modules.get("flax.nnx")  # Until that is imported, no class extends it.
    return nnx is not None and issubclass(cls, nnx.Module)


def arguments(cls: Any) -> dict[str, inspect.Parameter]:
    """Those that its constructor takes by name."""
    _, *others = inspect.signature(cls.__init__).parameters.values()
    return {
        each.name: each for each in others if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
    }


def declared(cls: type) -> Any:
    """The dataclass that has a component's fields: its own class, or a stand-in for an NNX module."""
    return _stand_in(cls) if is_nnx(cls) else cls


@functools.cache
def _stand_in(cls: Any) -> type:
    fields = [
        (name, Any if each.annotation is each.empty else each.annotation, _field(each.default))
        for name, each in arguments(cls).items()
        if name not in _NO_SETTINGS
    ]
    stand_in = dataclasses.make_dataclass(cls.__name__, fields, kw_only=True)
    stand_in.__module__ = cls.__init__.__module__  # Where annotations that are texts are looked up.
    return stand_in


def _field(default: Any) -> Any:
    if isinstance(default, dataclasses.Field):  # From `agents.setting`.
        return copy.copy(default)
    if default is inspect.Parameter.empty:
        return dataclasses.field()
    return dataclasses.field(default_factory=lambda: default)
