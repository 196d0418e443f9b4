"""What a user's classes compute, as runs and their results record it, and whether that has changed since."""

import dataclasses
import functools
import importlib.metadata
import math
import secrets
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import agents
import envs
from agents.agent import Agent
from agents.learning import generation
from agents.learning.learner import BATCH_AXIS, Learner
from agents.settings.registry import is_users
from envs import Env
from envs.compiler import kernels
from gibbszero.assembly import build_learner
from gibbszero.config.settings import Config
from gibbszero.files import read_rows
from gibbszero.layout import METRICS, PROVENANCE
from gibbszero.runs import digests, sources, stale

Code = dict[str, str | None]
"""The digests of one class, each None where it could not be taken.

`program` is what it was traced to, and `tracer` all else that a trace depends on. `bytecode` and `source`
hold from one tracer to the next, under the same `python`. `older source` is all that an older run recorded.
"""
CODE_OF = "the code of "
_NEUTRAL = {"self_play.cache": "off", "training.updates_per_call": 1}
"""These change the program and not its results, and may differ when a run resumes."""
_TRACING_OPTIONS = ("enable_x64", "default_matmul_precision", "default_prng_impl", "threefry_partitionable")


def code_of(config: Config) -> dict[str, Code]:
    """For each of the user's classes, by `the code of module:Class`. With none, it traces nothing."""
    stale.refresh(config)
    classes = [cls for cls in sources.users_classes(config).values() if cls is not type(config.game)]
    if not classes:
        return code_of_game(config.game)
    learner = build_learner(config.replace(_NEUTRAL).completed())
    program = _traced(_train, learner)
    return code_of_game(config.game) | {_name(cls): _code(cls, program) for cls in classes}


def code_of_game(env: Env) -> dict[str, Code]:
    """The game's part of `code_of`."""
    if sources.is_ours(type(env).__module__):
        return {}
    stale.forget_edited([type(env)])
    return {_name(type(env)): _code(type(env), _rules(env))}


def play_digests(agent: Agent) -> dict[str, str]:
    """Of the rules and of how an agent moves, if the user wrote any of that.

    What cannot be traced is unlike anything else, so that its results are computed again.
    """
    found = {"rules": _rules(agent.env)} if _holds_users_code(agent.env) else {}
    if _holds_users_code(agent.replace(env=None)):
        found["agent"] = _traced(_move, agent)
    return {name: digest or secrets.token_hex() for name, digest in found.items()}


def program_of(agent: Agent) -> str:
    """A digest of the rules and of how an agent moves, whoever wrote them, but not of its numbers.

    One that asks a solver on the host cannot be traced whole, so its source and the solver's stand in.
    """
    classes = [type(part) for part in (agent, getattr(agent, "solver", None)) if part is not None]
    move = _traced(_move, agent) or [sources.source_digest(cls, True) for cls in classes]
    return sources.digest(repr((_rules(agent.env), move)).encode())


def _holds_users_code(value: object) -> bool:
    """Whether it or any of its fields is of a user's class, names one, or is a function."""
    if isinstance(value, str):
        return is_users(value)
    if isinstance(value, tuple | list):
        return any(map(_holds_users_code, value))
    if not dataclasses.is_dataclass(value) or isinstance(value, type):
        return callable(value)
    parts = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return not sources.is_ours(type(value).__module__) or any(map(_holds_users_code, parts))


def is_same(then: Mapping[str, Code], now: Mapping[str, Code]) -> bool:
    """Whether the classes are shown to compute what they did, traced or on the host."""
    return then.keys() == now.keys() and all(
        _agree(then[name], now[name], kind) for name in now for kind in ("program", "bytecode")
    )


def edited(then: Mapping[str, Code], now: Mapping[str, Code]) -> list[str]:
    """The classes that are shown to have been edited. Another JAX or device alone shows nothing."""
    names = [name for name in now if name in then and _is_edited(then[name], now[name])]
    # Several classes share one program, so this picks out those that changed it.
    return [name for name in names if not _agree(then[name], now[name], "bytecode")] or names


def edited_since_training(path: Path, now: Mapping[str, Code]) -> list[str]:
    """The classes that were edited after the last call that trained the run in this folder."""
    if not now or not (calls := read_rows(path / PROVENANCE)) or not read_rows(path / METRICS):
        return []
    return edited(recorded(calls[-1]), now)


def recorded(call: Mapping[str, Any]) -> dict[str, Code]:
    """What a line of provenance says of the code. An older one has only a digest of the source."""
    python = call.get("versions", {}).get("python", "").rpartition(".")[0]
    inputs = call.get("inputs", {}).items()
    older = {
        name: {"older source": digest, "python": python}
        for name, digest in inputs
        if name.startswith(CODE_OF)
    }
    return older | call.get("code", {})


def _is_edited(then: Code, now: Code) -> bool:
    if _agree(then, now, "program"):
        return False
    if _agree(then, now, "tracer") and then["program"] and now["program"]:
        return True
    source = "source" if "source" in then else "older source"
    if _agree(then, now, "bytecode") or _agree(then, now, source):
        return False
    # A class without a file may have no source, and its bytecode holds what the libraries wrapped it in.
    is_comparable = (then[source] and now[source]) or _agree(then, now, "tracer")
    return bool(is_comparable) and _agree(then, now, "python")


def _agree(then: Code, now: Code, kind: str) -> bool:
    return then.get(kind) is not None and then[kind] == now[kind]


def _name(cls: type) -> str:
    return f"{CODE_OF}{cls.__module__}:{cls.__name__}"


def _code(cls: type, program: str | None) -> Code:
    return {
        "program": program,
        "tracer": _tracer(),
        "older source": sources.source_digest(cls, False),  # First, since the next may import more modules.
        "bytecode": _bytecode(cls),
        "source": sources.source_digest(cls, True),
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
    }


# These are kept as long as JAX keeps a class's programs, whatever becomes of its globals: see `stale`.
_bytecode = functools.cache(digests.of_value)


@functools.cache
def _tracer() -> str:
    """Our own code is part of it, since a user's class is traced together with ours."""
    versions = [importlib.metadata.version(name) for name in ("jax", "jaxlib", "flax", "optax", "numpy")]
    options = [getattr(jax.config, f"jax_{name}", None) for name in _TRACING_OPTIONS]
    devices = jax.default_backend(), jax.device_count(), kernels.usable()
    ours = [path for package in (envs, agents) for path in sorted(Path(package.__path__[0]).rglob("*.py"))]
    texts = [path.read_bytes() for path in (*ours, Path(__file__), Path(digests.__file__))]
    return sources.digest(b"".join([repr((versions, options, devices)).encode(), *texts]))


@functools.cache
def _rules(env: Env) -> str | None:
    """All of the game that training and play can depend on. How it names or draws a move is no part."""

    def rules(key: jax.Array, action: jax.Array) -> Any:
        start = env.init(key)
        # The barrier makes every part of the state unknown, even one that `init` gives as a constant.
        state = jax.lax.optimization_barrier(start)
        view, actions = env.canonical(env.observe(state))
        cells = np.arange(math.prod(env.observation_shape)).reshape(env.observation_shape)
        return (
            (env.num_actions, env.max_steps, env.perfect_information, env.has_swap),
            [(symmetry.actions, symmetry.observation(cells)) for symmetry in env.symmetries],
            (start, env.step(state, action), env.determinize(state, key), env.playout(state, key)),
            (env.legal_action_mask(state), env.current_player(state), env.is_terminal(state)),
            (env.rewards(state), env.score(state), env.ownership(state), env.observe(state)),
            (view, actions, env.extra_planes(view[None]), env.bordered(view[None])),
        )

    return digests.of_program(rules, *_key_and_number())


def _train(learner: Learner, key: jax.Array, number: jax.Array) -> Any:
    state = learner.initialise(key)
    programs = generation.unsharded_self_play, generation.unsharded_update
    return state, generation.advance(learner.at(number), state, key, number, *programs)


def _move(agent: Agent, key: jax.Array, number: jax.Array) -> Any:
    return agent.analyze(jax.vmap(agent.env.init)(jax.random.split(key)), key, number)


def _traced(function: Callable[..., Any], component: Learner | Agent) -> str | None:
    """Components that differ only in their traced numbers, as a sweep's cells may, are traced once."""
    leaves, structure = jax.tree.flatten(component)
    shapes = tuple(jax.ShapeDtypeStruct(np.shape(leaf), jnp.result_type(leaf)) for leaf in leaves)
    return _traced_once(function, structure, shapes)


@functools.lru_cache(maxsize=256)
def _traced_once(function: Callable[..., Any], structure: Any, shapes: tuple[Any, ...]) -> str | None:
    component = jax.tree.unflatten(structure, shapes)
    return digests.of_program(function, component, *_key_and_number(), axes=[BATCH_AXIS])


def _key_and_number() -> tuple[Any, Any]:
    return jax.eval_shape(lambda: (jax.random.key(0), jnp.int32(0)))
