"""Configs as TOML: the presets, a user's files and the one in a run folder."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import tomli_w

from envs.options import check as check_options
from envs.specs import split_spec
from gibbszero.config.settings import DEEPEST, STOPPING_RULE, Config, flatten, is_of_game, setting_fields
from gibbszero.errors import UsageError, as_usage_error
from gibbszero.files import as_path, check_format, read_text

FORMAT_VERSION = 1
_ADDED = {
    "training.sampling": "global",
    "checkpoints.state_every": 1,
    "search.reuse": False,
    "search.reuse_visits": 0,
    "init_offset": 0,
    "training.discount": 1.0,
    "checkpoints.format": "auto",
    "self_play.exploit_starts": 0.0,
    "grading.solve": False,
    "grading.exploit_every": None,
    "grading.exploit_budget": 1000,
    "network.extra_planes": False,
    "search_free.opening_label": "game",
    "self_play.resign": False,
    "self_play.resign_threshold": 0.9,
    "self_play.played_out_share": 0.25,
    "self_play.cache": "auto",
    "search.noise_alpha_by": "all",
    "self_play.long_opening": 0,
    "self_play.long_opening_share": 0.0,
}
"""Settings that a saved config may be older than, each with a value that keeps the meaning of its run."""
_PRESETS = Path(__file__).parents[1] / "presets"
_LARGEST_FILE = 2**20
_KEY_PART = r"""[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
# tomllib takes quadratic time over a key's parts.
_ENDLESS_KEY = re.compile(rf"(?:\.[ \t]*+(?:{_KEY_PART})[ \t]*+){{200}}")


def preset_names() -> list[str]:
    """The names that `preset` takes."""
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def preset(name: str, changes: Mapping[str, Any] | None = None) -> Config:
    """A preset, with some settings changed: `preset("hex5", {"search.softmax_temp": 1.25})`."""
    return load_config(_preset_file(name), changes)


def load_config(
    path: str | os.PathLike[str], changes: Mapping[str, Any] | None = None, check: bool = False
) -> Config:
    """A TOML file's config. Settings that it leaves out come from its `preset`, or else the defaults.

    A run's saved config that is older than a setting gets the value by which that run was trained.
    With `check`, settings that do not go together are refused too.
    """
    tables, source = read_toml(path), f"{path}: "
    with as_usage_error(source):
        layers = [(source, values) for values in (*_layers(tables), implied_settings(tables))]
    return _stacked([*layers, ("", flatten(changes or {}))], check)


def implied_settings(tables: Mapping[str, Any]) -> dict[str, Any]:
    """What a saved config means by the settings that it is older than. Nothing, for any other file."""
    values = flatten(tables)
    names = set(values)
    if not values.get("init_from"):
        names.add("init_offset")  # Only a fork saves one, so no other config is older for lacking it.
    always_saved = {"format_version", *dict(setting_fields())} - {*_ADDED, *STOPPING_RULE}
    return {name: _ADDED[name] for name in _ADDED if name not in names} if always_saved <= names else {}


def added_to(table: str) -> dict[str, Any]:
    """What a saved record of one table means by each setting that it lacks, named without the table."""
    return {name.partition(".")[2]: value for name, value in _ADDED.items() if name.startswith(f"{table}.")}


def from_tables(tables: Mapping[str, Any]) -> Config:
    return _stacked([("", values) for values in _layers(tables)])


def preset_or_file(source: str, changes: Mapping[str, Any] | None = None) -> Config:
    """The config that a command names, checked."""
    if source.lower() not in preset_names() and os.path.isdir(source):
        raise UsageError(f"{source} is a folder: to resume a run, give {Path(source) / 'config.toml'}")
    is_file = source.lower() not in preset_names() and (Path(source).suffix or os.path.exists(source))
    return load_config(source if is_file else _preset_file(source), changes, check=True)


def _preset_file(name: object) -> Path:
    if (plain := str(name).strip().lower()) not in preset_names():
        raise UsageError(f"unknown preset {name!r}: choose {', '.join(preset_names())}, or give a TOML file")
    return _PRESETS / f"{plain}.toml"


def _layers(tables: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The settings of a file's preset, if it has one, and then its own."""
    values = flatten(tables)
    check_format(values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    if "preset" in values:
        return [*_layers(read_toml(_preset_file(values.pop("preset")))), values]
    if not values.keys() & {"game", "game.name"}:
        raise UsageError('it names no game: add preset = "hex5", or a [game] table with a name')
    return [values]


def _stacked(layers: list[tuple[str, dict[str, Any]]], check: bool = False) -> Config:
    """Applies each source's settings in turn. The game comes last, since making it imports JAX."""
    config, game = Config(game=cast(Any, None)), None
    for source, values in layers:
        with as_usage_error(source):
            game = _foreseen_game(game, values)
    for of_game in (False, True):
        for source, values in layers:
            with as_usage_error(source):
                config = config.replace(
                    {name: values[name] for name in values if is_of_game(name) == of_game}
                )
        config = config.checked() if check else config
    return config


def _foreseen_game(game: str | None, values: Mapping[str, Any]) -> str | None:
    """Checks the options of one of our games. Gives its name after these settings, or None for any other."""
    options = {
        name.removeprefix("game."): values[name] for name in values if is_of_game(name) and name != "game"
    }
    if (spec := options.pop("name", values.get("game"))) is not None:
        game, in_spec = split_spec(spec) if isinstance(spec, str) else (None, {})
        options = in_spec | options
    if game is None or ":" in game:
        return None
    check_options(game, options)
    return game


def to_toml(config: Config, implied: Mapping[str, Any] | None = None) -> str:
    """Every setting, so that a later change to a preset or default leaves this config as it is.

    Only those that have their `implied` value are left out.
    """
    tables: dict[str, Any] = {"format_version": FORMAT_VERSION}
    for name, value in config.flat().items():
        spelt = "learner.name" if name == "learner" and config.own.values else name
        section, _, leaf = spelt.partition(".") if "." in spelt else ("", "", spelt)
        if value is not None and (name, value) not in (implied or {}).items():
            (tables.setdefault(section, {}) if section else tables)[leaf] = value
    return tomli_w.dumps(tables)


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    file = as_path(path)  # Our presets are plain, which spares a command the import of a decoder.
    text = file.read_text("utf-8") if file.parent == _PRESETS else read_text(file, _LARGEST_FILE)
    if _ENDLESS_KEY.search(text):
        raise UsageError(f"{path}: a name is nested too deeply: the limit is {DEEPEST} tables")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UsageError(f"{path}: a value is nested too deeply: the limit is {DEEPEST} tables") from None
    except ValueError as error:
        raise UsageError(f"{path}: it is not valid TOML: {error}{_at_fault(text, error)}") from None


def _at_fault(text: str, error: ValueError) -> str:
    """The line that the error names, and a cause that is hard to see in it."""
    if not (place := re.search(r"at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(place[1]) - 1]
    if foreign := re.search(r"[^\w\x00-\x7f]", line.partition("#")[0]):
        return f": {line[:80]!r} has a {unicodedata.name(foreign[0], 'control character').lower()}"
    if "\\" in line:
        return f": {line[:80]!r} has a backslash, so put its text in single quotes"
    return f": {line[:80]!r}"
