"""A model: one generation's parameters with its complete config, small enough to commit."""

import contextlib
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from agents.learning.network import Params
from gibbszero.config.files import load_config, to_toml
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.files import remove
from gibbszero.layout import CONFIG, MODEL_PARAMS
from gibbszero.runs.archives import read_archive, write_archive

SHIPPED = Path(__file__).parents[1] / "models"


def model_names() -> list[str]:
    """Those that ship with the package."""
    return sorted(path.parent.name for path in SHIPPED.glob(f"*/{MODEL_PARAMS}"))


@contextlib.contextmanager
def new_folder(out: Path) -> Iterator[None]:
    """For an export. If the block fails, the folder is left empty, so the same command can be tried again."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} exists already: export to a new folder")
    try:
        out.mkdir(parents=True, exist_ok=True)
        yield
    except BaseException as error:
        with contextlib.suppress(OSError):
            for entry in list(out.iterdir()):
                remove(entry)
        if isinstance(error, OSError):
            raise OSError(error.errno, error.strerror, str(out)) from None
        raise


def write_folder(out: Path, text_file: str, text: str, arrays: Mapping[str, Any]) -> None:
    with new_folder(out):
        write_archive(out / MODEL_PARAMS, arrays, compressed=True)
        (out / text_file).write_text(text, "utf-8")


def write_model(out: Path, config: Config, params: Params) -> None:
    write_folder(out, CONFIG, to_toml(config), params)


def read_arrays(folder: Path) -> dict[str, Any]:
    try:
        return read_archive(folder / MODEL_PARAMS)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise UsageError(f"{folder / MODEL_PARAMS} is damaged: {error}") from None


def read_model(folder: Path) -> tuple[Config, Params]:
    return load_config(folder / CONFIG), read_arrays(folder)
