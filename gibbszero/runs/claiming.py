"""Whether a folder can take a config's run, and holding it against other processes."""

import contextlib
import os
from pathlib import Path
from typing import Any

from gibbszero import files
from gibbszero.config.files import implied_settings, read_toml, to_toml
from gibbszero.config.settings import STOPPING_RULE, Config
from gibbszero.errors import UsageError
from gibbszero.layout import CONFIG, PROVENANCE, SUITE
from gibbszero.runs.forking import pinned_as
from gibbszero.runs.run import Run

_LOCK = ".lock"
_HARMLESS = {CONFIG + files.PARTIAL, ".DS_Store"}
MAY_CHANGE = ("checkpoints.state_every", "checkpoints.format", "training.updates_per_call", "self_play.cache")
"""The settings, besides the stopping rule, that may change when a run resumes."""


def check_folder(path: Path, config: Config) -> Config:
    """Refuses a folder that is neither empty nor this config's run. Returns the config to go on with."""
    try:
        names = os.listdir(path) if os.path.lexists(path) else []
    except OSError as error:
        raise UsageError(f"cannot use {path} as a run folder: {error.strerror}") from None
    entries = {name for name in names if not name.startswith(_LOCK)} - _HARMLESS  # A lease is named so too.
    if not entries:
        return config
    # A run writes its config and then its provenance, so a kill can leave the config alone.
    begun = PROVENANCE in entries or Run(path).generations
    if CONFIG not in entries or not (begun or _only_saved_config(path, entries)):
        raise UsageError(
            f"{path} is not a run folder and is not empty (it holds {min(entries)}): choose another"
        )
    config, differences = continuing(Run(path), config)
    if differences:
        raise UsageError(
            f"the settings conflict with {path / CONFIG}: {differences}. Resume with that "
            "file as the config, or fork into another folder with --init-from"
        )
    return config


def continuing(run: Run, config: Config) -> tuple[Config, str]:
    """The config with what the run has settled filled in, and its conflicts with the run's own."""
    defaults = Config(game=config.game).flat()  # Any other value was asked for, and may conflict.
    implied = implied_by(run.path).items()
    settled = {name: value for name, value in implied if config.flat()[name] == defaults[name] != value}
    suite, copy = files.as_path(config.grading.suite), run.path / SUITE
    if os.path.isfile(suite) and copy.is_file() and files.read_text(suite) == files.read_text(copy):
        settled["grading.suite"] = run.config.grading.suite  # The same one, named from another folder.
    config = pinned_as(run.config, config).replace(settled)
    return config, conflicts(run.config, config)


def conflicts(saved: Config, config: Config) -> str:
    """The settings that differ, in words, apart from those that a run may change."""

    def matters(name: str) -> bool:
        return name not in (*STOPPING_RULE, *MAY_CHANGE)

    if saved.differences(config, matters):
        # A class may have gained a field since, whose default then holds.
        with contextlib.suppress(UsageError):
            config, saved = config.completed(), saved.completed()
    return saved.differences(config, matters)


def _only_saved_config(path: Path, entries: set[str]) -> bool:
    if entries != {CONFIG}:
        return False
    return (path / CONFIG).read_text("utf-8", "replace") == to_toml(Run(path).config, implied_by(path))


def implied_by(path: Path) -> dict[str, Any]:
    """What the folder's config means by the settings that it is older than."""
    return implied_settings(read_toml(path / CONFIG)) if (path / CONFIG).exists() else {}


def claim(path: Path, timeout: float = 0) -> contextlib.AbstractContextManager[None]:
    """Holds the folder against other processes."""
    return files.locked(path / _LOCK, "another process is training in it", timeout)
