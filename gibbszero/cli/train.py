"""Train by self-play, or resume the run in the folder."""

import argparse
import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from envs.registry import parse_value
from gibbszero.assembly import PLATFORMS
from gibbszero.cli.arguments import SETTING, add_setting, given_settings
from gibbszero.cli.progress import Progress
from gibbszero.config import setting_fields
from gibbszero.config_files import preset_names, preset_or_file
from gibbszero.errors import UsageError
from gibbszero.training import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PRESET_OR_TOML --out DIR [--SETTING VALUE ...]"
    parser.epilog = "A setting's default, in brackets, holds where the preset or file is silent."
    parser.add_argument("config", metavar="PRESET_OR_TOML", help=f"{', '.join(preset_names())}, or a file")
    parser.add_argument("--out", metavar="DIR", help="the run folder")
    parser.add_argument(
        "--platform", type=str.lower, choices=PLATFORMS, help="fail unless this kind of device is there"
    )
    parser.add_argument("--devices", type=int, metavar="N", help="how many to use; splits a CPU [all]")
    parser.add_argument(
        "--game",
        dest=f"{SETTING}game",
        metavar="GAME",
        default=argparse.SUPPRESS,
        help="another game, such as go:size=7,komi=9.5; or change one option, as in --game.size 7",
    )
    groups = {}
    for name, field in setting_fields():
        section = name.rpartition(".")[0] or "run"
        if section not in groups:
            groups[section] = parser.add_argument_group(section)
        add_setting(groups[section], name, field)


def add_game_flags(parser: argparse.ArgumentParser, words: list[str]) -> None:
    """Accepts whatever `--game.OPTION` the command line has. The game itself refuses one that it lacks."""
    for flag in {word.partition("=")[0] for word in words if word.startswith("--game.")}:
        parser.add_argument(
            flag,
            dest=SETTING + flag[2:],
            type=parse_value,
            default=argparse.SUPPRESS,
            help=argparse.SUPPRESS,
        )


def run(arguments: argparse.Namespace) -> None:
    config = preset_or_file(arguments.config, given_settings(arguments))
    if not arguments.out:
        raise UsageError("give the run folder as --out DIR")
    with Progress(config) as progress, _stop_at_once(progress, Path(arguments.out)):
        finished = train(
            config, arguments.out, progress.show, platform=arguments.platform, devices=arguments.devices
        )
    print(f"{finished.path} is at generation {finished.generations[-1]}.")


@contextlib.contextmanager
def _stop_at_once(progress: Progress, folder: Path) -> Iterator[None]:
    """The folder can be resumed at every instant, so a signal need not wait for a generation or a save."""

    def stop(number: int, frame: object) -> None:
        progress.restore_terminal()
        message = f"Stopped by {signal.Signals(number).name}. The same command resumes {folder}.\n"
        os.write(sys.stderr.fileno(), os.fsencode(message))
        os._exit(128 + number)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
