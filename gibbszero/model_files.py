"""A model: one generation's parameters with its complete config, small enough to commit."""

import contextlib
import os
import zipfile
from pathlib import Path

import numpy as np
from flax import traverse_util

from agents.network import Params
from gibbszero.config import Config
from gibbszero.config_files import load_config, to_toml
from gibbszero.errors import UsageError
from gibbszero.files import as_path
from gibbszero.runs.run import CONFIG, MODEL_PARAMS, Run, load_run, split_generation

SHIPPED = Path(__file__).parent / "models"


def model_names() -> list[str]:
    """Those that ship with the package."""
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MODEL_PARAMS}"))


def export(
    run: Run | str | os.PathLike[str], out: str | os.PathLike[str], generation: int | None = None
) -> None:
    """Saves a generation, by default the newest or that of `RUN@12`, as a folder that `load_agent` opens."""
    if isinstance(run, str) and generation is None:
        run, generation = split_generation(run)
    run = load_run(run)
    (generation, params), out = run.numbered_params(generation), as_path(out)
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} exists already: export to a new folder")
    arrays = traverse_util.flatten_dict(params, sep="/")
    try:
        out.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(out / MODEL_PARAMS, **arrays)
        (out / CONFIG).write_text(to_toml(run.config.replace({"generations": generation})), "utf-8")
    except OSError as error:
        for name in (MODEL_PARAMS, CONFIG):  # So that the same command can be tried again.
            with contextlib.suppress(OSError):
                (out / name).unlink()
        raise OSError(error.errno, error.strerror, str(out)) from None


def read_model(folder: Path) -> tuple[Config, Params]:
    config = load_config(folder / CONFIG)
    try:
        with np.load(folder / MODEL_PARAMS, allow_pickle=False) as arrays:
            return config, traverse_util.unflatten_dict(dict(arrays), sep="/")
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{folder / MODEL_PARAMS} is damaged: {error}") from None
