"""Digests of what code computes, by which every cached or recorded result is keyed.

A traced function counts as its program, with the constants in it. A host function counts as its bytecode,
with the values and helpers that it refers to. Neither holds comments, docstrings or line numbers.
"""

import contextlib
import copyreg
import dis
import functools
import hashlib
import importlib
import importlib.util
import sys
import sysconfig
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.extend.core
import numpy as np

from envs.specs import MAIN
from envs.typed_keys import untyped

OURS = ("envs", "agents", "gibbszero")
LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))
_CALLS = {
    "jit": "jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "custom_vmap_call": "call",
}
"""The primitives that only call a program, and the option that holds it."""
_LABELS = ("name", "computation")
"""Options that add nothing to the program beside them."""
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
_BY_STRING = ("eval", "exec", "globals", "__import__", "import_module")
"""These reach values by a name that the bytecode does not show."""
_OF_DATACLASSES = "__create_fn__"
"""Where `dataclasses` makes a class's methods, which then pass for the user's."""


class _Opaque(Exception):
    """There is no telling what this value will make a function compute."""


def of_value(value: object) -> str | None:
    """Of a host function, a class or any other value. None if part of it cannot be seen into.

    Libraries, ours included, count by name, and so do files.
    """
    package = str(getattr(value, "__module__", "")).partition(".")[0]
    try:
        return _Values(package).digest(value)
    except Exception:  # Looking into a user's object runs their code.
        return None


def outline(cls: type) -> str:
    """What stands for the source of a class that has none, as far as it can be seen into.

    It has the names and digests of what the user wrote, and nothing that a library has added to that.
    """
    values, lines = _Values(""), []
    with contextlib.suppress(Exception):  # Looking into a user's object runs their code.
        values.digest(cls)
    for value in values.seen():
        with contextlib.suppress(Exception):
            lines.append(values.written(value))
    return "\n".join(sorted(set(lines)))


def of_program(function: Callable[..., Any], *arguments: Any, axes: Sequence[str] = ()) -> str | None:
    """Of what a function returns, for any arguments of these shapes. None if it cannot be traced.

    Names, unused work, the order of independent steps and the bounds of jitted helpers do not count.
    `axes` are those that the function may name in a collective operation.
    """
    try:
        program = jax.make_jaxpr(function, axis_env=[(axis, 1) for axis in axes])(*arguments)
        # An argument goes by its path, so that a new field of a record does not renumber the others.
        paths = [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(arguments)]
        return _whole_program(program, paths)
    except Exception:  # A user's code may raise anything, and whatever runs it next will show that.
        return None


def _joined(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _array(value: Any) -> str:
    array = np.asarray(untyped(value) if isinstance(value, jax.Array) else value)
    return _joined(str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest())


def _whole_program(program: Any, names: Sequence[object]) -> str:
    variables = getattr(program, "jaxpr", program).invars
    inputs = [_joined(name, str(variable.aval)) for name, variable in zip(names, variables, strict=True)]
    effects: list[str] = []
    return _joined(_results(program, inputs, effects), effects)


def _results(program: Any, inputs: Sequence[str], effects: list[str]) -> list[str]:
    """A digest for each result, made of the operation that gives it and the digests of its operands."""
    body = getattr(program, "jaxpr", program)
    known = dict(zip(body.invars, inputs, strict=True))
    known.update(zip(body.constvars, map(_array, getattr(program, "consts", ())), strict=True))

    def read(variable: Any) -> str:
        if isinstance(variable, jax.extend.core.Literal):
            return _joined(str(variable.aval), _array(variable.val))
        return known[variable]

    for equation in body.eqns:
        name, operands = equation.primitive.name, list(map(read, equation.invars))
        if name.startswith("debug_"):
            continue
        if name in _CALLS:
            results = _results(equation.params[_CALLS[name]], operands, effects)
        else:
            options = [(key, _option(x)) for key, x in sorted(equation.params.items()) if key not in _LABELS]
            step = _joined(name, options, operands)
            results = [f"{step}.{place}" for place in range(len(equation.outvars))]
            if any("Debug" not in type(effect).__name__ for effect in equation.effects):
                effects.append(step)
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, body.outvars))


def _option(value: Any) -> object:
    if hasattr(value, "eqns"):
        return _whole_program(value, range(len(getattr(value, "jaxpr", value).invars)))
    if isinstance(value, tuple | list):
        return list(map(_option, value))
    if callable(value) or isinstance(value, np.ndarray) or " at 0x" in repr(value):
        return _Values("").digest(value)  # Such as a callback to the host.
    return repr(value)


class _Values:
    """One walk through a value and all that it refers to. `package` is the user's, even if installed."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._seen: dict[int, tuple[object, str]] = {}  # It holds each value, so that no id is used twice.

    def digest(self, value: Any) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, f"cycle {len(self._seen)}"
            self._seen[id(value)] = value, _joined(*map(self.digest, self._parts(value)))
        return self._seen[id(value)][1]

    def seen(self) -> list[object]:
        return [value for value, _ in self._seen.values()]

    def written(self, value: Any) -> str:
        """A line of `outline`, for a user's class or function: its words, and the data that it uses."""
        if isinstance(value, type) and self._is_users(value.__module__):
            members = sorted(pair for pair in vars(value).items() if not pair[0].startswith("_"))
            return f"{value.__name__} {[(name, self.digest(x)) for name, x in members if _is_data(x)]}"
        if not isinstance(value, types.FunctionType) or not self._is_users(_home(value)):
            return ""
        code = value.__code__
        if code.co_qualname.startswith(_OF_DATACLASSES):
            return ""
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        used = [value.__defaults__, value.__kwdefaults__, *cells, *self._referred(code, value.__globals__)]
        data = [self.digest(x) for x in used if _is_data(x)]
        return " ".join([code.co_qualname, self.digest(code), *data, *_words(code)])

    def _parts(self, value: Any) -> Sequence[object]:
        kind = type(value)
        if kind in (tuple, list):
            return [kind.__name__, *value]
        if kind in (set, frozenset):
            return ["set", *sorted(map(self.digest, value))]
        if kind in (dict, types.MappingProxyType):
            return ["dict", *value.keys(), *value.values()]
        if isinstance(value, jax.Array) or (kind is np.ndarray and not value.dtype.hasobject):
            return ["array", _array(value)]
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.CodeType):
            return _instructions(value)
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if isinstance(value, functools.partial):
            return [value.func, value.args, value.keywords]
        is_wrapper = (callable(value) or isinstance(value, classmethod)) and hasattr(value, "__wrapped__")
        if is_wrapper and not self._is_users(kind.__module__):  # Such as jax.jit gives.
            return [kind.__name__, value.__wrapped__]
        return _as_pickled(value)

    def _is_users(self, name: str) -> bool:
        """Whether the module of this name is. It need not have been imported."""
        top = name.partition(".")[0]
        if top in OURS:
            return False
        if top in (MAIN, self._package) and top not in sys.stdlib_module_names:
            return True
        if module := sys.modules.get(name):
            place = vars(module).get("__file__") or next(iter(vars(module).get("__path__", ())), None)
        else:
            place = getattr(importlib.util.find_spec(top), "origin", None)
        if place in (None, "built-in", "frozen"):
            return top not in sys.stdlib_module_names and (top == name or self._is_users(top))
        return not str(place).startswith(LIBRARIES)

    def _module(self, module: types.ModuleType) -> list[object]:
        if not self._is_users(module.__name__):
            return [module.__name__]
        return [{name: value for name, value in vars(module).items() if not name.startswith("__")}]

    def _class(self, cls: type) -> list[object]:
        if not self._is_users(cls.__module__):
            return [cls.__module__, cls.__qualname__]
        members = {
            name: value
            for name, value in sorted(vars(cls).items())  # A worker's copy has them in another order.
            if name != "_abc_impl" and (not name.startswith("__") or callable(value))
        }
        fields = getattr(cls, "__dataclass_fields__", {})
        return [cls.__name__, cls.__bases__, list(fields), members]

    def _function(self, function: types.FunctionType) -> list[object]:
        code, module = function.__code__, _home(function)
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        given = [function.__defaults__, function.__kwdefaults__, cells]
        if self._is_users(module):
            return [code, *given, vars(function), *self._referred(code, function.__globals__)]
        # What a library's decorator or factory made may hold the user's functions and numbers.
        is_made = "<" in code.co_qualname and (
            not hasattr(function, "__wrapped__") or self._is_users(function.__module__ or "builtins")
        )
        return [module, code.co_qualname, given if is_made else function.__qualname__]

    def _referred(self, code: types.CodeType, scope: dict[str, Any]) -> Iterator[object]:
        """The globals that the code reads and what it imports, with those of the functions inside it."""
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps):
            if step.opcode in dis.hasname and step.argval in _BY_STRING:
                raise _Opaque
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
                yield self._attribute(scope[step.argval], steps[place + 1 :])
            elif step.opname == "IMPORT_NAME":
                level, names = steps[place - 2].argval, steps[place - 1].argval
                if level or self._is_users(step.argval):
                    module = importlib.__import__(step.argval, scope, None, names or (), level)
                    yield [getattr(module, name) for name in names] if names else module
        for constant in code.co_consts:
            if isinstance(constant, types.CodeType):
                yield from self._referred(constant, scope)

    def _attribute(self, value: object, following: Sequence[dis.Instruction]) -> object:
        """`helpers.f` refers to that function, and not to the rest of its module."""
        for step in following:
            is_users_module = isinstance(value, types.ModuleType) and self._is_users(value.__name__)
            if not is_users_module or step.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                break
            value = getattr(value, step.argval)
        return value


def _home(function: types.FunctionType) -> str:
    return function.__globals__.get("__name__") or MAIN


def _is_data(value: object) -> bool:
    return isinstance(value, (*_PLAIN, tuple, list, dict, set, frozenset, np.generic, np.ndarray, jax.Array))


def _words(code: types.CodeType) -> Iterator[str]:
    for part in _instructions(code):
        if isinstance(part, types.CodeType):
            yield from _words(part)
        elif isinstance(part, str):
            yield part


def _instructions(code: types.CodeType) -> list[object]:
    """A constant goes by its value and not its index, which a docstring would shift."""
    parts: list[object] = [code.co_argcount, code.co_kwonlyargcount, code.co_varnames, code.co_exceptiontable]
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasconst:
            parts += [step.opname, code.co_consts[step.arg or 0]]
        else:
            parts += [step.opname, step.arg, step.argval if step.opcode in dis.hasname else None]
    return parts


def _as_pickled(value: Any) -> list[object]:
    """What would make the value again. It raises for one such as a connection or an open file."""
    reduce = copyreg.dispatch_table.get(type(value))
    recipe = reduce(value) if reduce else value.__reduce_ex__(4)
    if isinstance(recipe, str):
        return [type(value), getattr(value, "__module__", None), recipe]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
