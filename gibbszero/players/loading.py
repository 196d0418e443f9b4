"""Agents and players by name."""

import contextlib
import dataclasses
import functools
import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from agents.agent import Agent
from agents.learning.network import Params
from agents.othello.settings import HybridSettings
from agents.search import SearchSettings
from agents.settings import amended, changed, checked, setting
from agents.settings.fields import own_fields
from agents.settings.records import names_users_class, ruled_fields, users_fields
from agents.settings.registry import find
from envs import Env, Hex, Othello, from_spec, spec_of
from envs.registry import name_of
from envs.specs import split_spec
from gibbszero.assembly import build_learner, state_shapes
from gibbszero.buckets.places import local
from gibbszero.choices import BASELINES, BUILT_IN, TIMEOUT
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError, as_usage_error, suggestion
from gibbszero.files import as_path
from gibbszero.players import agent_files
from gibbszero.players.gtp import GtpPlayer
from gibbszero.players.hybrid import HybridPlayer
from gibbszero.players.inert import inert_in_search
from gibbszero.players.player import AgentPlayer, Follower, Player, seeded_key
from gibbszero.players.value_targets import learnt_rewards
from gibbszero.runs import stale
from gibbszero.runs.forking import counted_on
from gibbszero.runs.model_files import model_names
from gibbszero.runs.names import SHIPPED_PREFIX, locate, read_params
from gibbszero.runs.run import Run, load_run, split_generation

_CLASS = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")
_GTP = "gtp:"


@dataclasses.dataclass(frozen=True)
class _AnyAgent:
    temperature: float = setting(0.0, "draw each move from policy^(1/T)", high=100)


def load_agent(name: str | os.PathLike[str], env: Env | str | None = None, **options: Any) -> Agent:
    """A run (`RUN`, or `RUN@12` for a generation), a model, one of BASELINES, or your own module:Class.

    A trained agent plays to win: no noise, and no training temperatures unless the options ask.

    Args:
      name: may end in options, as in `runs/hex5@12:simulations=64`. Where a folder has the name of a
        shipped model, write `./hex5` or `shipped:hex5`.
      env: the game. A trained agent has its own, and takes another with the same board.
      options: `temperature`; `simulations` (0 is the network alone); any other search setting, those of
        the run's own policy and learner included; and for a search-free run, `certainty` and `rotation`.
    """
    with as_usage_error():
        if is_player(name):
            raise UsageError(f"{name} follows one game at a time: it is a Player and not an Agent")
        base, named = split_options(name)
        options = named | options
        given = {"temperature": options.pop("temperature")} if "temperature" in options else {}
        temperature = changed(_AnyAgent(), **given).temperature
        make = functools.partial(_untrained if _is_class(base) else _trained, base, _game(env))
        agent = make(dict(options))
        _refuse_idle_options(base, agent, options, make)
        return agent.replace(temperature=temperature).marked(agent.expects_rewards) if given else agent


def _refuse_idle_options(
    name: str, agent: Agent, options: dict[str, Any], make: Callable[[dict[str, Any]], Any]
) -> None:
    """Agents that differ only in such an option would give a false null result.

    It may restate the agent's value or the default, and may stand beside an explicit `simulations=0`.
    """
    search = getattr(agent, "search", None)
    searched = options.keys() - {"simulations"} and options.get("simulations") != 0
    if not searched or not isinstance(search, SearchSettings):
        return
    idle = inert_in_search(search, agent.env)
    for option in options:
        if (leaf := option.removeprefix("search.")) in idle:
            without = make({other: value for other, value in options.items() if other != option}).search
            is_new = getattr(search, leaf) not in (getattr(without, leaf), getattr(SearchSettings, leaf))
            if is_new and leaf in inert_in_search(without, agent.env):
                raise UsageError(f"the option {option} of {name} has no effect, since {idle[leaf]}")


def load_player(name: str | os.PathLike[str], env: Env | str | None = None, **options: Any) -> Follower:
    """`hybrid`, `gtp:COMMAND`, or any agent. Close it after use.

    An engine's one option is `timeout`, in seconds. Those of `hybrid` are HybridSettings, and `device`.
    All take `seed`, which an engine ignores.
    """
    seed = options.pop("seed", 0)
    if not is_player(name):
        return AgentPlayer(load_agent(name, env, **options), seeded_key(seed))
    if not _is_engine(name):
        return _hybrid(os.fspath(name), env, options | ({"seed": seed} if seed else {}))
    if (env := _game(env)) is None:
        raise UsageError(f"{name} needs a game: give --game, or env= in Python")
    if unknown := options.keys() - {"timeout"}:
        raise UsageError(f"an engine's one option is timeout, not {min(unknown)}")
    return GtpPlayer(os.fspath(name)[len(_GTP) :], env, **options)


@contextlib.contextmanager
def load_sides(
    sides: Sequence[Any], env: Env | str | None = None, timeout: float = TIMEOUT
) -> Iterator[list[Any]]:
    """Agents and Players of one game, from names or as they are. Closes the engines that it started."""
    env = _game(env)
    with contextlib.ExitStack() as stack:
        loaded: list[Any] = [load_agent(side, env) if is_trained(side) else side for side in sides]
        games = {side.env for side in loaded if isinstance(side, Agent | Player)} | ({env} if env else set())
        if len(games) > 1:
            names = " and ".join(sorted(map(spec_of, games)))
            raise UsageError(
                f"the sides play different games, {names}: choose one with --game, or env= in Python"
            )
        env = next(filter(None, [*games, *map(game_of, loaded)]), None)
        for seat, side in enumerate(loaded):
            if _is_engine(side):
                loaded[seat] = stack.enter_context(load_player(side, env, timeout=timeout))
            elif is_player(side):
                loaded[seat] = load_player(side, env)
            elif isinstance(side, str):
                loaded[seat] = load_agent(side, env)
            elif not isinstance(side, Agent | Player):
                raise UsageError(f"a side must be an Agent, a Player or a name, not {type(side).__name__}")
        yield loaded


def game_of(side: Any) -> Env | None:
    """The game of an Agent, a Player or a name, if it has one of its own."""
    if isinstance(side, Agent | Player):
        return side.env
    if is_trained(side):
        folder = _locate(split_options(side)[0])[0]
        return agent_files.read(folder).env if agent_files.holds(folder) else load_run(folder).config.game
    if _base(side) in (None, "hybrid"):
        return Othello() if _base(side) else None
    return find("agent", split_options(side)[0]).only_game


def run_of(name: str | os.PathLike[str]) -> tuple[str | None, int | None]:
    """The folder or URL of the run or model that a name means, and the generation that it asks for.

    There is none for any other agent. The folder need not exist.
    """
    if not is_trained(name):
        return None, None
    place, generation = locate(split_options(name)[0])
    return (None, None) if agent_files.holds(local(place)) else (place, generation)


def is_player(name: object) -> bool:
    """Whether it names a Player, whose search is its own affair, and not an Agent."""
    return _is_engine(name) or _base(name) == "hybrid"


def split_options(name: str | os.PathLike[str]) -> tuple[str, dict[str, Any]]:
    """A name and its options. A path object has none, and is never a built-in name.

    A folder whose own name ends as options do is left whole.
    """
    if not isinstance(name, str):
        return os.path.join(".", name), {}
    built_in = name.partition(":")[0].lower() in (*BUILT_IN, *model_names())
    is_folder = not built_in and os.path.isdir(os.path.expanduser(split_generation(name)[0]))
    return (name, {}) if is_folder else split_spec(name)


def _game(env: Env | str | None) -> Env | None:
    if env is None or isinstance(env, Env):
        return env
    return from_spec(str(env))


def _is_engine(name: object) -> bool:
    return isinstance(name, str) and name.lower().startswith(_GTP)


def _base(name: object) -> str | None:
    """A name without its options, unless it is an engine's."""
    return split_options(name)[0].lower() if isinstance(name, str) and not _is_engine(name) else None


def is_trained(name: object) -> bool:
    """Whether it names a folder, and not a class of agent or a Player."""
    if isinstance(name, str) and _base(name) not in (None, "hybrid"):
        return not _is_class(split_options(name)[0])
    return isinstance(name, os.PathLike)


def _is_class(name: str) -> bool:
    """Whether it names a class of agent. A folder comes before a module:Class of the same name."""
    if name.lower().startswith(SHIPPED_PREFIX):
        return False
    return name.lower() in BASELINES or (bool(_CLASS.fullmatch(name)) and not os.path.exists(name))


def _othello(name: str, env: Env | None) -> Othello:
    if env not in (None, Othello()):
        raise UsageError(f"{name} plays only othello, not {spec_of(env or Othello())}")
    return Othello()


def _hybrid(name: str, env: Env | str | None, options: dict[str, Any]) -> Follower:
    with as_usage_error():
        options = split_spec(name)[1] | options
        device = options.pop("device", None)
        if not isinstance(device, jax.Device | None):
            raise UsageError(f"device must be one of jax.devices(), given in Python, not {device!r}")
        return HybridPlayer(_othello("hybrid", _game(env)), changed(HybridSettings(), **options), device)


def _untrained(name: str, env: Env | None, options: dict[str, Any]) -> Agent:
    cls = find("agent", name)
    if cls.only_game and env and env != cls.only_game:
        raise UsageError(f"{name} plays only {name_of(cls.only_game)}, not {spec_of(env)}")
    if (env := env or cls.only_game) is None:
        raise UsageError(f"{name} needs a game: give --game, or env= in Python")
    return cls.from_options(env, options)


def _trained(name: str, env: Env | None, options: dict[str, Any]) -> Agent:
    folder, generation = _locate(name)
    if agent_files.holds(folder):
        agent = agent_files.read(folder)
        return _with_options(agent.replace(env=_playable(name, agent.env, env)), options)
    run = load_run(folder)
    generation, params = read_params(run, generation)
    config = run.config if generation is None else as_at(run.config, generation)
    check_params(name, config, params)
    if isinstance(own := config.game, Hex) and own.swap and env == dataclasses.replace(own, swap=False):
        config = dataclasses.replace(config, game=env)
        params = _without_swap(name, config, params)
    return trained_agent(
        dataclasses.replace(config, game=_playable(name, config.game, env)), params, **options
    )


def _without_swap(name: str, config: Config, params: Params) -> Params:
    """The swap is the last action, so its weights are whole layers, or the last of an axis."""
    had = traverse_util.flatten_dict(params)
    wanted = traverse_util.flatten_dict(_parameter_shapes(dataclasses.replace(config, generations=None)))
    if not all(key in had and np.shape(had[key])[:-1] == shape[:-1] for key, shape in wanted.items()):
        raise UsageError(f"the network of {name} cannot play without the swap")
    return traverse_util.unflatten_dict(
        {key: had[key][tuple(map(slice, shape))] for key, shape in wanted.items()}
    )


def check_params(name: object, config: Config, params: Params) -> None:
    """Refuses parameters that the config's network and game no longer fit, as after an edit to either."""
    stale.refresh(config.completed())
    if jax.tree.map(np.shape, params) != _parameter_shapes(dataclasses.replace(config, generations=None)):
        raise UsageError(
            f"the parameters of {name} do not fit the network in its config, {config.network}, for "
            f"observations of shape {config.game.observation_shape}: has the game or the network changed?"
        )


def generation_agent(run: Run, generation: int, **options: Any) -> Agent:
    """The agent of one saved generation."""
    params = run.params(generation)
    check_params(f"{run.path}@{generation}", run.config, params)
    return trained_agent(as_at(run.config, generation), params, **options)


def _playable(name: str, own: Env, env: Env | None) -> Env:
    ours, theirs = ((type(game), game.num_actions, game.observation_shape) for game in (own, env or own))
    if ours != theirs:
        raise UsageError(f"{name} plays {spec_of(own)}, and cannot play {spec_of(env or own)}")
    return env or own


def _with_options(agent: Any, options: dict[str, Any]) -> Agent:
    """An exported agent's options are its own settings, and those of its search."""
    fields = own_fields("agent", type(agent)).settings
    own = {
        field.name: checked(name, field, options.pop(name))
        for name, field in fields.items()
        if name in options
    }
    if not options:
        return agent.replace(**own)
    if not dataclasses.is_dataclass(search := getattr(agent, "search", None)):
        raise UsageError(
            f"unknown setting {next(iter(options))}: choose from {', '.join(['temperature', *fields])}"
        )
    options = {name.removeprefix("search."): value for name, value in options.items()}
    search = _search(search, options) if isinstance(search, SearchSettings) else changed(search, **options)
    return agent.replace(**own, search=search)


def as_at(config: Config, generation: int) -> Config:
    """The config of a run's generation, whose agent plays with the scheduled values that it had then."""
    return dataclasses.replace(config, generations=generation)


def trained_agent(config: Config, params: Params, /, **options: Any) -> Agent:
    """The agent of the config's learner. Schedules are read at the generation at which the config stops."""
    learner = build_learner(config.completed()).at(counted_on(config, config.generations or 0))
    search = amended(config.search, kind=options.get("kind", config.search.kind))
    of_learner, of_policy = users_fields(config).settings, users_fields(search, "search.").settings
    of_search = [*ruled_fields(search), *of_policy]
    known = ["temperature", *learner.agent_options, *of_search, *of_learner]
    dotted = [*(f"search.{name}" for name in of_policy), *(f"learner.{name}" for name in of_learner)]
    if unknown := options.keys() - {*known, *dotted}:
        name = min(unknown)
        hint = suggestion(name.rpartition(".")[2], known) or f": choose from {', '.join(known)}"
        raise UsageError(f"unknown setting {name}{hint}")
    for name in [name for name in options if name not in of_search]:
        if field := of_learner.get(name.removeprefix("learner.")):
            learner = learner.replace(**{field.name: checked(name, field, options.pop(name))})
    options = {name.removeprefix("search."): value for name, value in options.items()}
    learner = learner.for_agent(
        **{name: options.pop(name) for name in learner.agent_options if name in options}
    )
    agent = learner.agent(jax.device_put(params), _search(learner.search_to_win(), options))
    return agent.marked(learnt_rewards(config, learner))


@functools.lru_cache(maxsize=16)
def _parameter_shapes(config: Config) -> Params:
    return jax.tree.map(lambda leaf: leaf.shape, state_shapes(build_learner(config.completed())).params)


def _locate(name: str) -> tuple[Path, int | None]:
    """The folder of a model or a run, and the generation that the name asks for."""
    path, generation = locate(name)
    if not os.path.exists(as_path(path)):
        known = ", ".join([*BUILT_IN, *model_names()])
        raise UsageError(
            f"unknown agent {name[:200]!r}: that folder does not exist, and the built-in agents are {known}"
        )
    return as_path(path), generation


def _search(trained: SearchSettings, options: dict[str, Any]) -> SearchSettings:
    if isinstance(count := options.get("simulations"), int) and count < 0:
        raise UsageError(f"simulations must be 0, for the network alone, or more, not {count}")
    if count == 0:
        return dataclasses.replace(_search(trained, options | {"simulations": 1}), simulations=0)
    search = changed(trained, **options)
    search.check()
    if names_users_class(search):
        stale.forget_edited([find("search", search.kind)])
    return search
