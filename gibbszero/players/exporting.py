"""Saving any agent as a folder that `load_agent` opens."""

import os
from pathlib import Path

from agents.agent import Agent
from envs import Env
from envs.limits import Rule, check_value
from gibbszero.buckets.folders import fetched
from gibbszero.choices import BUILT_IN, EXPORT_FORMATS
from gibbszero.config.files import to_toml
from gibbszero.errors import UsageError
from gibbszero.files import as_path, read_rows, write_rows, write_text
from gibbszero.layout import CONFIG, METRICS, MODEL_PARAMS
from gibbszero.players import agent_files
from gibbszero.players.loading import load_agent, split_options
from gibbszero.runs import model_files
from gibbszero.runs.names import locate, read_params
from gibbszero.runs.run import Run, load_run, split_generation


def export(
    run: Agent | Run | str | os.PathLike[str],
    out: str | os.PathLike[str],
    generation: int | None = None,
    env: Env | str | None = None,
    format: str = "npz",
) -> None:
    """Saves an agent in the new folder `out`.

    Args:
      run: a run, which gives a model with its whole config; an `Agent`; or any name that `load_agent` takes.
      generation: a run's, by default the newest or that of `RUN@12`.
      env: the game, for a name that needs one.
      format: "orbax" gives a run's generation, or a model, as a run folder that has only that generation. Its
        parameters, and its full state if that was kept, are Orbax checkpoints, however the run saved them.
    """
    if check_value("format", format, Rule(str, choices=EXPORT_FORMATS), UsageError) == "orbax":
        return _export_orbax(run, as_path(out), generation)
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


def _export_orbax(name: Agent | Run | str | os.PathLike[str], out: Path, generation: int | None) -> None:
    if isinstance(name, Agent) or str(name).lower() in BUILT_IN:
        raise UsageError("only a run's generation or a model can be exported to Orbax")
    if isinstance(name, str):
        name, named = locate(name)
        generation = named if generation is None else generation
    source = load_run(name if isinstance(name, Run) else fetched(name, "all"))
    generation, params = read_params(source, generation)
    if generation is None:
        generation = source.config.generations or 0
    with model_files.new_folder(out):
        copy = Run(out)
        copy.saved_params.save(generation, params)
        write_rows(
            out / METRICS,
            [row for row in read_rows(source.path / METRICS) if row["generation"] == generation],
        )
        if generation in source.saved_states.generations():
            copy.saved_states.save(generation, source.saved_states.load(generation))
        write_text(out / CONFIG, to_toml(source.config.replace({"generations": generation})))


def _is_run(name: Run | str | os.PathLike[str]) -> bool:
    """Whether it is no other kind of agent."""
    if isinstance(name, Run):
        return True
    base, options = split_options(name)
    if options:
        return False
    if (folder := as_path(locate(base)[0])).exists():
        return not (folder / MODEL_PARAMS).exists()
    return ":" not in base and base.lower() not in BUILT_IN
