"""Any agent as a folder: its fields in `agent.json`, and their arrays beside that. Nothing is pickled.

A value that JSON lacks is an object with one key, which says what it is.
"""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

import envs
from agents.agent import Agent
from agents.component import Component
from agents.settings import Own
from agents.settings.nnx_classes import is_nnx
from agents.settings.records import ruled_fields
from agents.settings.search import SearchSettings
from agents.solvers import Solver, solver_for
from envs.specs import import_class
from gibbszero.config.files import added_to
from gibbszero.errors import UsageError
from gibbszero.files import check_format, read_text
from gibbszero.runs import model_files

FILE = "agent.json"
FORMAT_VERSION = 1


def holds(folder: Path) -> bool:
    return (folder / FILE).is_file()


def write(agent: Agent, out: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    text = json.dumps(
        {"format_version": FORMAT_VERSION, "agent": _described(agent, "agent", arrays)}, indent=1
    )
    model_files.write_folder(out, FILE, text + "\n", arrays)


def read(folder: Path) -> Agent:
    text, arrays = read_text(folder / FILE), model_files.read_arrays(folder)
    try:
        saved = json.loads(text)
        check_format(saved["format_version"], FORMAT_VERSION)
        if not isinstance(agent := _made(saved["agent"], arrays), Agent):
            raise TypeError("it holds no agent")
    except (ImportError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UsageError(f"cannot load {folder / FILE}: {cause}") from None
    return agent


def _is_record(cls: type) -> bool:
    """Whether it is one of the kinds of class that an agent is made of. A file can call no other."""
    known = issubclass(cls, Component | envs.Env | nn.Module | Own)
    return dataclasses.is_dataclass(cls) and (known or bool(ruled_fields(cls)))


def _described(value: Any, place: str, arrays: dict[str, np.ndarray]) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic | jax.Array) and not jnp.issubdtype(
        value.dtype, jax.dtypes.extended
    ):
        name, array = str(len(arrays)), np.asarray(value)
        arrays[name] = array
        return {"array": [name, array.dtype.name]}
    if type(value) in (tuple, list):
        return {
            type(value).__name__: [_described(item, f"{place}[{n}]", arrays) for n, item in enumerate(value)]
        }
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _described(item, f"{place}[{key!r}]", arrays) for key, item in value.items()}}
    if isinstance(value, Solver):
        return {"solver": [_described(value.env, place, arrays), value.node_limit]}
    if isinstance(value, type) and is_nnx(value):
        return {"nnx": _name(value, place)}
    if not _is_record(cls := type(value)):
        raise UsageError(
            f"cannot export {place}, a {cls.__name__}: an agent's fields must be numbers, texts, arrays, "
            "games, networks, components or settings, or tuples, lists and dicts of those"
        )
    name, fields = _name(cls, place), {}
    for field in dataclasses.fields(value):
        item = getattr(value, field.name)
        is_flaxs = isinstance(value, nn.Module) and field.name in ("parent", "name")
        if field.init and not is_flaxs and not (callable(item) and item is field.default):
            fields[field.name] = _described(item, f"{place}.{field.name}", arrays)
    return {"record": [name, fields]}


def _name(cls: type, place: str) -> str:
    if cls.__module__ == "__main__" or cls.__qualname__ != cls.__name__:
        raise UsageError(
            f"cannot export {place}: put its class, {cls.__name__}, at the top level of a module"
        )
    return f"{cls.__module__}:{cls.__name__}"


def _made(saved: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    match saved:
        case None | bool() | int() | float() | str():
            return saved
        case {"array": [name, dtype]}:
            return jnp.asarray(arrays[name].astype(jnp.dtype(dtype)))
        case {"tuple": [*items]}:
            return tuple(_made(item, arrays) for item in items)
        case {"list": [*items]}:
            return [_made(item, arrays) for item in items]
        case {"dict": dict(named)}:
            return {key: _made(item, arrays) for key, item in named.items()}
        case {"solver": [env, node_limit]}:
            return solver_for(_made(env, arrays), node_limit)
        case {"nnx": str(name)} if is_nnx(cls := import_class(name)):
            return cls
        case {"record": [name, dict(fields)]} if _is_record(cls := import_class(name)):
            implied = added_to("search") if cls is SearchSettings else {}
            return cls(**implied | {key: _made(item, arrays) for key, item in fields.items()})
    raise ValueError(f"{json.dumps(saved)[:80]} is nothing that an agent is made of")
