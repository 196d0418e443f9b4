"""Saving any agent as a folder that `load_agent` opens."""

import os

from agents.agent import Agent
from envs import Env
from gibbszero.choices import BUILT_IN
from gibbszero.errors import UsageError
from gibbszero.files import as_path
from gibbszero.layout import MODEL_PARAMS
from gibbszero.players import agent_files
from gibbszero.players.loading import load_agent
from gibbszero.runs import model_files
from gibbszero.runs.run import Run, load_run, split_generation


def export(
    run: Agent | Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    generation: int | None = None,
    env: Env | str | None = None,
) -> None:
    """Saves an agent in the new folder `out`.

    Args:
      run: a run, which gives a model with its whole config; an `Agent`; or any name that `load_agent` takes.
      generation: a run's, by default the newest or that of `RUN@12`.
      env: the game, for a name that needs one.
    """
    if isinstance(run, Agent) or env is not None or not _is_run(run):
        if generation is not None:
            raise UsageError("only a whole run has a generation to choose: name the agent as RUN@12")
        agent = run if isinstance(run, Agent) else load_agent(run.path if isinstance(run, Run) else run, env)
        return agent_files.write(agent, as_path(out))
    if isinstance(run, str) and generation is None:
        run, generation = split_generation(run)
    run = load_run(run)
    generation, params = run.numbered_params(generation)
    model_files.write_model(as_path(out), run.config.replace({"generations": generation}), params)


def _is_run(name: Run | str | os.PathLike[str]) -> bool:
    """Whether it is no other kind of agent."""
    if isinstance(name, Run):
        return True
    if (folder := as_path(split_generation(os.fspath(name))[0])).exists():
        return not (folder / MODEL_PARAMS).exists()
    return ":" not in os.fspath(name) and os.fspath(name).lower() not in (
        *BUILT_IN,
        *model_files.model_names(),
    )
