"""Configs as TOML: the presets, a user's files and the one in a run folder."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from gibbszero.config import Config, flatten
from gibbszero.errors import UsageError
from gibbszero.runs.files import read_text

FORMAT_VERSION = 1
_PRESETS = Path(__file__).parent / "presets"
_LARGEST_FILE = 2**20


def preset_names() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def preset(name: str, changes: Mapping[str, Any] | None = None) -> Config:
    """A preset, with some settings changed: `preset("hex5", {"search.softmax_temp": 1.25})`."""
    if str(name).strip().lower() not in preset_names():
        raise UsageError(f"unknown preset {name!r}: choose {', '.join(preset_names())}, or give a TOML file")
    return load_config(_PRESETS / f"{name.strip().lower()}.toml", changes)


def load_config(path: str | os.PathLike[str], changes: Mapping[str, Any] | None = None) -> Config:
    """A TOML file's config. Settings that it leaves out come from its `preset`, or else the defaults."""
    tables = read_toml(path)
    try:
        config = from_tables(tables)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return config.replace(changes or {})


def from_tables(tables: Mapping[str, Any]) -> Config:
    values = flatten(tables)
    version = values.pop("format_version", FORMAT_VERSION)
    if version != FORMAT_VERSION:
        raise UsageError(f"format_version is {version!r}, and this GibbsZero reads {FORMAT_VERSION}")
    base = preset(values.pop("preset")) if "preset" in values else None
    if base is None and not values.keys() & {"game", "game.name"}:
        raise UsageError('it names no game: add preset = "hex5", or a [game] table with a name')
    return (base or Config()).replace(values)


def preset_or_file(source: str, changes: Mapping[str, Any] | None = None) -> Config:
    if source.lower() not in preset_names() and os.path.isdir(source):
        raise UsageError(f"{source} is a folder: to resume a run, give {Path(source) / 'config.toml'}")
    is_file = source.lower() not in preset_names() and (Path(source).suffix or os.path.exists(source))
    return load_config(source, changes) if is_file else preset(source, changes)


def to_toml(config: Config) -> str:
    """Every setting, so that a later change to a preset or default leaves this config as it is."""
    tables: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name, value in config.flat().items():
        section, _, leaf = name.rpartition(".")
        if value is not None:
            (tables.setdefault(section, {}) if section else tables)[leaf] = value
    return tomli_w.dumps(tables)


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    text = read_text(Path(path).expanduser(), _LARGEST_FILE)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path}: it is not valid TOML: {error}") from None
