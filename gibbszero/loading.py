"""Agents by name."""

import dataclasses
import os
from typing import Any

import jax

from agents.agent import Agent
from agents.search import SearchSettings
from agents.settings import changed
from envs import Env
from envs.registry import split_spec
from gibbszero.assembly import build_learner
from gibbszero.errors import MISTAKES, UsageError
from gibbszero.runs.run import load_run, split_generation


def load_agent(name: str | os.PathLike[str], env: Env | None = None, **options: Any) -> Agent:
    """A run's newest generation, or another as `RUN@12`. It plays to win: no noise, no training temperatures.

    Args:
      name: may end in options, as in `runs/hex5@12:simulations=64`.
      env: the game to play, if not the run's own: another komi, say.
      options: `simulations` (0 is the network alone; by default the run's), or any other search setting.
    """
    try:
        name, named = split_spec(os.fspath(name))
        return _trained_agent(name, env, named | options)
    except MISTAKES as error:
        raise UsageError(str(error)) from None


def _trained_agent(name: str, env: Env | None, options: dict[str, Any]) -> Agent:
    path, generation = split_generation(name)
    run = load_run(path)
    config, params = run.config, run.params(generation)
    if env is not None:
        ours, theirs = ((type(game), game.num_actions, game.observation_shape) for game in (config.game, env))
        if ours != theirs:
            raise UsageError(f"{name} plays {config.game}, and cannot play {env}")
        config = dataclasses.replace(config, game=env)
    return build_learner(config).agent(jax.device_put(params), _search(config.search, options))


def _search(trained: SearchSettings, options: dict[str, Any]) -> SearchSettings:
    if options.get("simulations") == 0:
        return dataclasses.replace(_search(trained, options | {"simulations": 1}), simulations=0)
    search = changed(trained.to_win(), **options)
    search.check_backend()
    return search
