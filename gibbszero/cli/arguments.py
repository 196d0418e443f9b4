"""Arguments that several commands share."""

import argparse
import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import envs
from envs.limits import Rule, check_value
from envs.specs import parse_value
from gibbszero.choices import PLATFORMS
from gibbszero.errors import UsageError
from gibbszero.files import as_path

SETTING = "setting:"
_PLACEHOLDERS = {bool: "true|false", int: "N", float: "X", str: "TEXT"}


def add_setting(parser: Any, name: str, field: dataclasses.Field) -> None:
    """A flag for a setting. Its value is checked where the setting is made."""
    rule = field.metadata["rule"]
    parser.add_argument(
        "--" + name.replace("_", "-"),
        dest=SETTING + name,
        type=str if rule.kind is str else parse_value,
        metavar="|".join(rule.choices) or _PLACEHOLDERS[rule.kind],
        default=argparse.SUPPRESS,
        help=rule.help + ("" if field.default in (None, "") else f" [{str(field.default).lower()}]"),
    )


def add_settings(parser: argparse.ArgumentParser, record: type) -> None:
    for field in dataclasses.fields(record):
        add_setting(parser, field.name, field)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        name.removeprefix(SETTING): value
        for name, value in vars(arguments).items()
        if name.startswith(SETTING)
    }


def given_workers(arguments: argparse.Namespace) -> dict[str, Any]:
    """Where and how cells run, as `sweep` and `tune` take it."""
    names = ("platform", "workers_per_device", "ray", "tensorboard", "wandb", "population")
    return {name: getattr(arguments, name) for name in names}


def given_game(arguments: argparse.Namespace) -> "envs.Env | None":
    return None if arguments.game is None else envs.from_spec(arguments.game)


def number(low: float, high: float, kind: type = int) -> Callable[[str], Any]:
    """The `type` of a flag that takes one."""

    def read(text: str) -> Any:
        return check_value("it", parse_value(text), Rule(kind, low, high), argparse.ArgumentTypeError)

    return read


def local_path(text: str) -> Path:
    try:
        return as_path(text)
    except UsageError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_game(parser: argparse.ArgumentParser, required: bool = False) -> None:
    default = "" if required else " [a trained agent's own]"
    parser.add_argument("--game", required=required, help=f"such as hex:size=5,swap=false{default}")


def add_seed(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seed", type=number(0, 2**32 - 1), default=0, metavar="N", help="of every random choice [0]"
    )


def add_node_limit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--node-limit", type=number(1, 10**15), metavar="N", help="the solver's, for each position"
    )


def add_hardware(parser: argparse.ArgumentParser) -> None:
    """The flags that say where a run trains and logs, none of which changes its result."""
    parser.add_argument(
        "--platform", type=str.lower, choices=PLATFORMS, help="fail unless this kind of device is there"
    )
    parser.add_argument("--devices", type=int, metavar="N", help="how many a run uses; splits a CPU [all]")
    parser.add_argument("--tensorboard", action="store_true", help="also log the metrics for TensorBoard")
    parser.add_argument("--wandb", metavar="PROJECT", help="also log them to Weights & Biases")


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
