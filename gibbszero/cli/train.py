"""Train by self-play, or resume the run in the folder."""

import argparse
from pathlib import Path

from envs.registry import parse_value
from gibbszero import hosts
from gibbszero.cli.arguments import SETTING, add_hardware, add_setting, given_settings, whole_number
from gibbszero.cli.progress import Progress, stop_at_once
from gibbszero.config import setting_fields
from gibbszero.config_files import preset_names, preset_or_file
from gibbszero.errors import UsageError
from gibbszero.training import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PRESET_OR_TOML --out DIR [--SETTING VALUE ...]"
    parser.epilog = "A setting's default, in brackets, holds where the preset or file is silent."
    parser.add_argument("config", metavar="PRESET_OR_TOML", help=f"{', '.join(preset_names())}, or a file")
    parser.add_argument("--out", metavar="DIR", help="the run folder")
    add_hardware(parser)
    several = parser.add_argument_group("several hosts, each given the same command")
    several.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens, or auto")
    several.add_argument("--processes", type=whole_number(1, 2**16), metavar="N", help="how many there are")
    several.add_argument("--process-id", type=whole_number(0, 2**16), metavar="K", help="this one, from 0")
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
    if arguments.coordinator:
        hosts.join(arguments.coordinator, arguments.processes, arguments.process_id)
    elif arguments.processes is not None or arguments.process_id is not None:
        raise UsageError("--processes and --process-id need --coordinator")
    with Progress(config) as progress, stop_at_once(progress, Path(arguments.out)):
        finished = train(
            config,
            arguments.out,
            progress.show,
            platform=arguments.platform,
            devices=arguments.devices,
            tensorboard=arguments.tensorboard,
        )
    print(f"{finished.path} is at generation {finished.generations[-1]}.")
