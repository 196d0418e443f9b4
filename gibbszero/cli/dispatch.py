"""Parsing a command, running it, and turning its errors into a line and a status."""

import argparse
import importlib
import logging
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from gibbszero.cli import hardware
from gibbszero.cli.arguments import given_settings
from gibbszero.cli.commands import COMMANDS, add_game_flags
from gibbszero.config.files import preset_or_file
from gibbszero.config.local_modules import TRUST_FLAG, LocalModules
from gibbszero.errors import MISTAKES, TrainingError, UsageError, suggestion
from gibbszero.hardware import backends

_WITH_CONFIG = ("train", "compile")
_BAD_PATHS = (FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


class _Notes(logging.Handler):
    """Looks `sys.stderr` up each time, so that a live display can keep the line above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def dispatch(words: Sequence[str]) -> int:
    logger, handler = logging.getLogger("gibbszero"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    _hush_orbax()
    try:
        arguments = _parse([_plain_flag(word) for word in words])
        with LocalModules(Path.cwd(), arguments.trust_code).installed():
            _run(arguments)
    except (*MISTAKES, TrainingError) as error:
        print(f"gibbszero: error: {error}", file=sys.stderr)
        return 1 if isinstance(error, TrainingError) else 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python complains again on exit.
        return 141
    except OSError as error:
        print(f"gibbszero: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, _BAD_PATHS) else 1
    finally:
        logger.removeHandler(handler)
    return 0


def _run(arguments: argparse.Namespace) -> None:
    """JAX is imported here, after the flags and the config have been checked."""
    if arguments.command in _WITH_CONFIG:
        with backends.before_import(hardware.jax_options(arguments)):  # A user's game may start JAX.
            arguments.config = preset_or_file(arguments.config, given_settings(arguments))
    if arguments.command == "train" and not arguments.out:
        raise UsageError("give the run folder as --out DIR")
    from gibbszero.hardware import compiling

    with hardware.chosen(arguments), compiling.cached(compiling.users_folder()):
        importlib.import_module(f"gibbszero.cli.{arguments.command}").run(arguments)


def _plain_flag(word: str) -> str:
    """A flag may be spelled as its setting is, with underscores."""
    return re.sub(r"^--[\w.-]+", lambda flag: flag[0].lower().replace("_", "-"), word)


def _parse(words: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="gibbszero", description="Self-play research in pure JAX.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, add_flags in COMMANDS.items():
        summary = add_flags.__doc__
        add_flags(commands.add_parser(name, help=summary, description=summary, allow_abbrev=False))
        commands.choices[name].add_argument(
            TRUST_FLAG,
            action="store_true",
            help="import a module:Class even from inside a run, sweep or model",
        )
    for name in _WITH_CONFIG:
        add_game_flags(commands.choices[name], words)
    for name in hardware.ON_REQUEST:
        hardware.add_platform(commands.choices[name])
    if not words or words[0] not in COMMANDS:
        return parser.parse_args(words)  # It prints the help, or refuses.
    command = commands.choices[words[0]]
    arguments, unknown = command.parse_known_intermixed_args(words[1:], argparse.Namespace(command=words[0]))
    if unknown:
        word = next((word for word in unknown if word.startswith("--")), unknown[0]).partition("=")[0]
        flags = re.findall(r"--[\w.-]*\w", command.format_help())
        kind = "flag" if word.startswith("-") else "argument"
        raise UsageError(f"unknown {kind} {word}{suggestion(word, flags)}")
    return arguments


def _hush_orbax() -> None:
    """Besides raising a failed save, Orbax logs pages about it, and its abandoned writes print tracebacks."""
    for name in ("absl", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL)

    def report(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            sys.__unraisablehook__(unraisable)

    sys.unraisablehook = report
