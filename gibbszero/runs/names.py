"""What a name means: a shipped model, or the folder of a run, a model or an exported agent."""

import os
from pathlib import Path

from agents.learning.network import Params
from gibbszero.errors import UsageError
from gibbszero.layout import MODEL_PARAMS
from gibbszero.runs.model_files import SHIPPED, model_names, read_arrays
from gibbszero.runs.run import Run, split_generation

SHIPPED_PREFIX = "shipped:"


def shipped_model(name: str) -> str | None:
    """The shipped model that the name could mean, with its prefix or without."""
    model = name.lower().removeprefix(SHIPPED_PREFIX)
    return model if model in model_names() else None


def locate(name: str) -> tuple[str, int | None]:
    """The folder or URL that a name means, and the generation that it asks for.

    A shipped model's bare name is refused where a folder of that name holds parameters too.
    """
    model, is_explicit = shipped_model(name), name.lower().startswith(SHIPPED_PREFIX)
    if is_explicit and not model:
        raise UsageError(f"{name[:200]!r} is not a shipped model: choose from {', '.join(model_names())}")
    if model and not is_explicit and (_is_exported(name) or Run(Path(name)).generations):
        raise UsageError(
            f"{name} is both a shipped model and a folder here: "
            f"write {SHIPPED_PREFIX}{model} for the model, or ./{name} for the folder"
        )
    if model:
        return str(SHIPPED / model), None
    return (name, None) if _is_exported(name) else split_generation(name)


def read_params(run: Run, generation: int | None) -> tuple[int | None, Params]:
    """A run's parameters with their generation, by default the newest; or a model's, with None."""
    if generation is None and _is_exported(run.path):
        return None, read_arrays(run.path)
    return run.numbered_params(generation)


def _is_exported(folder: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(os.path.expanduser(folder), MODEL_PARAMS))
