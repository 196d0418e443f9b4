"""Packing the classes of a notebook or a script for workers, which cannot import them.

The bytes go down a pipe, or to Ray, and never into a file. cloudpickle does the work, but it makes a class
empty and fills it afterwards, which JAX's register of pytrees does not follow.
"""

import contextlib
import dataclasses
import functools
import inspect
import io
import re
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cloudpickle
import jax
from flax import struct

from agents.settings.nnx_classes import declared
from envs.specs import MAIN, path_of
from gibbszero.errors import UsageError
from gibbszero.runs.sources import in_main
from gibbszero.sweeps.study import Study


def packed(study: Study, choices: Iterable[object] = ()) -> bytes:
    """A pickled dict of the study's classes in `__main__`, by name, with all that they refer to.

    `choices` are further values of settings, which may be such classes too, or name them.
    """
    values = [value for cell in study.arms.values() for value in cell.config.flat().values()]
    values += [path_of(choice) if isinstance(choice, type) else choice for choice in choices]
    scope = vars(sys.modules[MAIN])
    classes = [name for name in sorted(in_main(values)) if isinstance(scope.get(name), type)]
    annotations = [word for name in classes for word in _in_annotations(scope[name]) if word in scope]
    file = io.BytesIO()
    try:
        _Pickler(file).dump({name: scope[name] for name in (*classes, *annotations)})
    except Exception as error:  # Pickling a user's object runs their code.
        raise UsageError(
            f"{' or '.join(classes)} uses something that cannot be sent to a worker ({error}): "
            "make that inside a method, or put the class in a module"
        ) from error
    return file.getvalue()


def _in_annotations(cls: type) -> Iterator[str]:
    """An annotation that is a text is evaluated in its class's module."""
    for base in declared(cls).__mro__:
        for annotation in inspect.get_annotations(base).values():
            if base.__module__ == MAIN and isinstance(annotation, str):
                yield from re.findall(r"\w+", annotation)


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if value is dataclasses.MISSING:  # A copy would pass for a field's default.
            return getattr, (dataclasses, "MISSING")
        if isinstance(value, functools.cached_property):  # It may hold a lock.
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if callable(value) and hasattr(value, "cache_parameters") and value.__module__ == MAIN:
            return _cached, (value.__wrapped__, value.cache_parameters())
        recipe = super().reducer_override(value)
        is_copied = isinstance(value, type) and recipe is not NotImplemented
        if not is_copied or value.__module__ == "builtins" or not jax.tree_util.is_tree_node(value):
            return recipe
        make, arguments, state, _, _, fill = recipe
        if issubclass(value, struct.PyTreeNode):
            own = [
                field for field in dataclasses.fields(value) if field.name in inspect.get_annotations(value)
            ]
            traced = {field.name: field.metadata.get("pytree_node", True) for field in own}
            bases = vars(value).get("__orig_bases__", value.__bases__)
            make, arguments = _blank_node, (value.__module__, value.__name__, bases, traced)
        return make, arguments, (fill, state, _traced_fields(value)), None, None, _fill_node


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    return functools.lru_cache(**options)(function)


def _traced_fields(cls: Any) -> list[str] | None:
    """The fields that are a registered dataclass's leaves. None for any other pytree."""
    with contextlib.suppress(Exception):  # Its own way of flattening may raise anything.
        blank = object.__new__(cls)
        for field in dataclasses.fields(cls):
            object.__setattr__(blank, field.name, field.name)
        return jax.tree.leaves(blank)
    return None


def _blank_node(module: str, name: str, bases: tuple[type, ...], traced: dict[str, bool]) -> type:
    """Flax registers such a class as it is made, so it must have its fields from the start."""
    body: dict[str, Any] = {"__module__": module, "__annotations__": dict.fromkeys(traced, Any)}
    for field, is_traced in traced.items():
        body[field] = dataclasses.field(kw_only=True, metadata={"pytree_node": is_traced})
    return types.new_class(name, bases, exec_body=lambda namespace: namespace.update(body))


def _fill_node(cls: Any, recipe: tuple[Callable[..., Any], Any, list[str] | None]) -> None:
    """Gives a pytree's class its members, and registers it unless making it has done so."""
    fill, state, traced = recipe
    fill(cls, state)
    if jax.tree_util.is_tree_node(cls):
        return
    if hasattr(cls, "tree_flatten_with_keys"):
        jax.tree_util.register_pytree_with_keys_class(cls)
    elif hasattr(cls, "tree_flatten"):
        jax.tree_util.register_pytree_node_class(cls)
    elif traced is not None:
        static = [field.name for field in dataclasses.fields(cls) if field.init and field.name not in traced]
        jax.tree_util.register_dataclass(cls, traced, static)
    else:
        raise TypeError(f"{cls.__name__} is a pytree, but neither a dataclass nor has it tree_flatten")
