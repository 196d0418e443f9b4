"""Saving any agent as a folder that `load_agent` opens."""

import os

from agents.agent import Agent
from envs import Env
from envs.limits import Rule, check_value
from gibbszero.buckets.folders import fetched
from gibbszero.choices import EXPORT_FORMATS
from gibbszero.config.files import to_toml
from gibbszero.errors import UsageError
from gibbszero.files import as_path, read_rows, write_rows, write_text
from gibbszero.layout import CONFIG, METRICS, MODEL_PARAMS
from gibbszero.players import agent_files
from gibbszero.players.loading import load_agent, run_of, split_options
from gibbszero.runs import model_files
from gibbszero.runs.names import read_params
from gibbszero.runs.run import Run, load_run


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
    as_orbax = check_value("format", format, Rule(str, choices=EXPORT_FORMATS), UsageError) == "orbax"
    source, named = None, None
    if isinstance(run, Run) and not env:
        source = run
    elif isinstance(run, str | os.PathLike) and not env and not split_options(run)[1]:
        place, named = run_of(run)
        source = load_run(fetched(place, "all" if as_orbax else "params")) if place else None
    if None not in (generation, named):
        raise UsageError(f"the generation is given twice, as {named} in the name and as {generation}")
    is_model = source is not None and (source.path / MODEL_PARAMS).exists()
    if source is None or (is_model and not as_orbax):
        if as_orbax:
            raise UsageError("only a run's generation or a model, without options, can be exported to Orbax")
        if generation is not None:
            raise UsageError("only a whole run has a generation to choose: name the agent as RUN@12")
        agent = run if isinstance(run, Agent) else load_agent(run.path if isinstance(run, Run) else run, env)
        return agent_files.write(agent, as_path(out))

    generation, params = read_params(source, generation if named is None else named)
    if generation is None:
        generation = source.config.generations or 0
    config = source.config.replace({"generations": generation})
    if not as_orbax:
        return model_files.write_model(as_path(out), config, params)
    copy = Run(as_path(out))
    with model_files.new_folder(copy.path):
        copy.saved_params.save(generation, params)
        rows = [row for row in read_rows(source.path / METRICS) if row["generation"] == generation]
        write_rows(copy.path / METRICS, rows)
        if generation in source.saved_states.generations():
            copy.saved_states.save(generation, source.saved_states.load(generation))
        write_text(copy.path / CONFIG, to_toml(config))
