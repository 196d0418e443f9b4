"""Each command's summary and flags. The module of the same name runs it, and is imported only then."""

import argparse

from agents.settings.registry import KINDS, has_settings
from agents.settings.rules import Typed
from envs.specs import parse_value
from gibbszero.choices import (
    AXES,
    BUILT_IN,
    COLOURS,
    DIRECTIONS,
    EXPORT_FORMATS,
    GPUS,
    LARGEST_FIGURE,
    MOST_CELLS,
    MOST_MEMBERS,
    MOST_POSITIONS,
    MOST_WORKERS,
    PANELS,
    PROTOCOLS,
)
from gibbszero.cli.arguments import (
    SETTING,
    add_game,
    add_hardware,
    add_json,
    add_node_limit,
    add_seed,
    add_setting,
    add_settings,
    local_path,
    number,
)
from gibbszero.config.files import preset_names
from gibbszero.config.settings import setting_fields
from gibbszero.evaluation.arena.settings import MatchSettings, RatingSettings

_OPEN_TABLES = ("--game.", "--learner.", "--schedules.")
_SHARED_TABLES = ("--network.", "--search.", "--training.")


def train(parser: argparse.ArgumentParser) -> None:
    """Train by self-play, or resume the run in the folder."""
    parser.usage = "%(prog)s PRESET_OR_TOML --out DIR [--SETTING VALUE ...]"
    parser.epilog = (
        "A setting's default, in brackets, holds where the preset or file is silent. The fields of your own "
        "class are flags too, as in --learner mine:Scaled --learner.alpha 0.75. A traced setting can follow "
        "a schedule over the generations, as in --schedules.search.softmax-temp 0:1.5,40:1."
    )
    _add_config(parser)
    parser.add_argument("--out", metavar="DIR", help="the run folder")
    parser.add_argument(
        "--accept-edits", action="store_true", help="resume although your own game or class has been edited"
    )
    add_hardware(parser)
    several = parser.add_argument_group("several hosts, each given the same command")
    several.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens, or auto")
    several.add_argument("--processes", type=number(1, 2**16), metavar="N", help="how many there are")
    several.add_argument("--process-id", type=number(0, 2**16), metavar="K", help="this one, from 0")
    _add_config_changes(parser)


def compile(parser: argparse.ArgumentParser) -> None:
    """Compile a config for a GPU that need not be there, and print its memory, launches and waits."""
    parser.usage = "%(prog)s PRESET_OR_TOML --for GPU [--devices N] [--hlo DIR] [--SETTING VALUE ...]"
    parser.epilog = "It needs JAX's CUDA build, but no card or driver."
    _add_config(parser)
    parser.add_argument("--for", dest="gpu", type=str.lower, choices=GPUS, required=True, help="with 80 GB")
    parser.add_argument("--devices", type=number(1, 2**12), default=1, metavar="N", help="cards [1]")
    parser.add_argument(
        "--population",
        type=number(1, MOST_MEMBERS),
        default=1,
        metavar="N",
        help="this many runs in one vmapped program, shared out over the cards [1]",
    )
    parser.add_argument(
        "--hlo", type=local_path, metavar="DIR", help="write self_play.txt and update.txt here"
    )
    add_json(parser)
    _add_config_changes(parser)


def _add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="PRESET_OR_TOML", help=f"{', '.join(preset_names())}, or a file")


def _add_config_changes(parser: argparse.ArgumentParser) -> None:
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
    """Accepts whatever flags the command line has for the game, a user's class or a schedule.

    The config refuses one that is no setting.
    """
    ours = {"--" + name.replace("_", "-") for name, _ in setting_fields()}
    values = [word.rpartition("=")[2].lower() for word in words]
    names_class = any(":" in word for word in words) or any(
        has_settings(kind, value) for kind in KINDS for value in values
    )
    may_name_class = names_class or not set(preset_names()) & set(words[1:2])
    tables = _OPEN_TABLES + _SHARED_TABLES if may_name_class else _OPEN_TABLES
    for flag in {word.partition("=")[0] for word in words if word.startswith(tables)} - ours:
        parser.add_argument(
            flag,
            dest=SETTING + flag[2:],
            type=parse_value if flag.startswith("--game.") else Typed,
            default=argparse.SUPPRESS,
            help=argparse.SUPPRESS,
        )


def sweep(parser: argparse.ArgumentParser) -> None:
    """Run every cell of a study, or go on with those that are not finished."""
    parser.add_argument("study", metavar="STUDY.toml")
    parser.add_argument("--out", metavar="DIR", help="the sweep's folder")
    parser.add_argument("--dry-run", action="store_true", help="check and list the cells, and start none")
    parser.add_argument(
        "--cell",
        type=number(0, MOST_CELLS),
        metavar="K",
        help="run only this one, from 0, in this process; with --population, this population",
    )
    _add_workers(parser)


def tune(parser: argparse.ArgumentParser) -> None:
    """Search a study's ranges for the best settings, and measure the winner again on fresh seeds."""
    parser.add_argument("study", metavar="STUDY.toml")
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="the sweep's folder; the same one resumes"
    )
    _add_workers(parser)
    add_json(parser)


def _add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--population",
        type=number(1, MOST_MEMBERS),
        metavar="N",
        help="the most cells that train as one program [what fits an accelerator; on a CPU, 1]",
    )
    parser.add_argument(
        "--workers-per-device",
        type=number(1, MOST_WORKERS),
        metavar="N",
        help="processes that share each accelerator, or the CPU [1, or one for each core]",
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="run the cells on this Ray cluster")
    add_hardware(parser)


def report(parser: argparse.ArgumentParser) -> None:
    """Draw a run's learning curves, exact grades, Elo and opening policy; or compare a sweep's arms."""
    parser.add_argument("run", metavar="RUN_OR_SWEEP")
    parser.add_argument(
        "--against", type=str.lower, choices=AXES, help="the x axis [a sweep's budget, or generations]"
    )
    parser.add_argument(
        "--out", type=local_path, metavar="FILE", help="a .png, .svg or .pdf [report.png in the folder]"
    )
    parser.add_argument(
        "--no-elo", action="store_true", help="a run: leave out the ratings, which take matches to update"
    )
    parser.add_argument(
        "--measures", nargs="+", metavar="METRIC", help="what to show [a run's all, or the study's]"
    )
    parser.add_argument(
        "--size",
        nargs=2,
        type=number(1, LARGEST_FIGURE, float),
        metavar=("WIDTH", "HEIGHT"),
        help="in inches",
    )
    parser.add_argument("--title", metavar="TEXT", help="the figure's [its name, or none with --size]")
    parser.add_argument(
        "--label",
        nargs=2,
        action="append",
        metavar=("NAME", "TEXT"),
        help="what to call an arm, a measure, a setting or the x axis; may be repeated",
    )
    parser.add_argument(
        "--log", action=argparse.BooleanOptionalAction, help="a log scale for the x axis [for flops]"
    )
    sweep = parser.add_argument_group("a sweep")
    sweep.add_argument("--arms", nargs="+", metavar="ARM", help="those to show, in order [all]")
    sweep.add_argument(
        "--panels",
        nargs="+",
        type=str.lower,
        metavar="|".join(PANELS),
        help="each measure's [those that fit]",
    )
    sweep.add_argument(
        "--better",
        nargs=2,
        action="append",
        metavar=("METRIC", "|".join(DIRECTIONS)),
        help="gives a measure of your own a frontier; may be repeated",
    )


def grade(parser: argparse.ArgumentParser) -> None:
    """Grade an agent on solved positions, or a run's own saved games."""
    parser.add_argument("agent", metavar="AGENT", help="such as runs/hex5:simulations=0")
    add_game(parser)
    parser.add_argument("--suite", help="reporting, tuning or a file [reporting]")
    parser.add_argument(
        "--own-games", action="store_true", help="solve the self-play games that the run saved"
    )
    add_node_limit(parser)
    add_seed(parser)
    add_json(parser)


def exploit(parser: argparse.ArgumentParser) -> None:
    """Find games that beat an agent, or prove that there are none."""
    parser.add_argument(
        "agent", metavar="AGENT", help="such as hex5:simulations=0, or with --every a run or sweep"
    )
    add_game(parser)
    parser.add_argument(
        "--opening",
        action="append",
        metavar="MOVES",
        help='a start, such as "c3 b4", or "" for none; may be repeated [none, and each first move]',
    )
    parser.add_argument("--seat", type=str.lower, choices=COLOURS, help="the agent's [each that is not lost]")
    parser.add_argument(
        "--budget",
        type=number(1, MOST_POSITIONS),
        metavar="N",
        help="positions in which the agent moves, for each start [by the game and the agent's search]",
    )
    parser.add_argument(
        "--policy", action="store_true", help="also bound how often its sampled policy is beaten"
    )
    parser.add_argument(
        "--save", type=local_path, metavar="DIR", help="write the games that beat it in a new folder"
    )
    parser.add_argument(
        "--every",
        type=number(1, 10**9),
        metavar="N",
        help="add the metrics of exploitability to every Nth saved generation, for reports",
    )
    add_seed(parser)
    add_json(parser)


def match(parser: argparse.ArgumentParser) -> None:
    """Play two agents or outside engines against each other, from both seats."""
    names = f"RUN[@GENERATION], a model, {', '.join(BUILT_IN)}, with any :option=value,...; or gtp:COMMAND"
    parser.add_argument("sides", nargs=2, metavar="AGENT", help=names)
    add_game(parser)
    add_settings(parser, MatchSettings)
    parser.add_argument(
        "--sgf",
        metavar="PATH",
        help="save the games in a new .sgf or .txt file, or in a folder",
    )
    add_json(parser)


def rate(parser: argparse.ArgumentParser) -> None:
    """Rate agents, the generations of runs or the arms of a sweep on one scale, by a tournament."""
    names = "any side of a match; a run without @ stands for its generations; or one sweep"
    parser.add_argument("agents", nargs="+", metavar="AGENT_OR_RUN", help=names)
    parser.add_argument(
        "--anchor", metavar="AGENT", help="has 0 Elo, and takes part [the first; in a sweep, the arms' mean]"
    )
    add_game(parser)
    add_settings(parser, RatingSettings)
    add_json(parser)


def solve(parser: argparse.ArgumentParser) -> None:
    """Draw a position with the exact value of every move."""
    add_game(parser, required=True)
    parser.add_argument("moves", nargs="*", metavar="MOVE", help="from the start of the game")
    add_node_limit(parser)
    add_json(parser)


def suite(parser: argparse.ArgumentParser) -> None:
    """Make a game's tuning and reporting suites of solved positions."""
    add_game(parser, required=True)
    parser.add_argument(
        "--out", type=local_path, required=True, metavar="DIR", help="the folder for the two files"
    )
    parser.add_argument(
        "--positions",
        type=number(2, 100_000),
        default=1600,
        metavar="N",
        help="at most, in each [1600]",
    )
    parser.add_argument(
        "--moves", type=int, nargs=2, metavar=("FEWEST", "MOST"), help="random moves in a position"
    )
    add_seed(parser)


def export(parser: argparse.ArgumentParser) -> None:
    """Save one generation with its config, or any other agent, as a small folder that loads as an agent."""
    parser.add_argument("run", metavar="AGENT", help="RUN[@GENERATION], or any agent with its options")
    add_game(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=EXPORT_FORMATS,
        default="npz",
        help="orbax gives a run's generation, or a model, as Orbax checkpoints [npz]",
    )


def import_(parser: argparse.ArgumentParser) -> None:
    """Turn another program's checkpoint into a model. Nothing in the file is run."""
    parser.add_argument("program", type=str.lower, choices=("hexhex",))
    parser.add_argument("file", metavar="FILE", help="such as HexHex's 11_2w4_2000.pt")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new folder")


def play(parser: argparse.ArgumentParser) -> None:
    """Play an agent in the terminal, or watch two."""
    parser.add_argument(
        "agent", metavar="AGENT", help="such as hex5, go7:simulations=200, hybrid or gtp:COMMAND"
    )
    parser.add_argument("other", nargs="?", metavar="OTHER", help="watch AGENT play this one, which is White")
    add_game(parser)
    parser.add_argument("--as", dest="colour", type=str.lower, choices=COLOURS, help="your side [black]")
    parser.add_argument("--from", dest="record", metavar="RECORD", help="go on with a saved game")
    parser.add_argument("--save", metavar="FILE", help="write the game to this new file on leaving")
    parser.add_argument(
        "--delay",
        type=number(0, 3600, float),
        default=0.5,
        metavar="SECONDS",
        help="between watched moves [0.5]",
    )
    parser.add_argument(
        "--seed", type=number(0, 2**32 - 1), metavar="N", help="of the deal and searches [random]"
    )


def analyze(parser: argparse.ArgumentParser) -> None:
    """Show the win-rate curve and the worst moves of a recorded game."""
    parser.add_argument("record", metavar="RECORD", help="SGF, PGN, WTHOR, .psq or a list of moves")
    parser.add_argument("agent", metavar="AGENT", help="such as go7:simulations=200")
    parser.add_argument("--game", help="for a list of moves that does not name its game [the agent's]")
    parser.add_argument(
        "--number", type=number(1, 10**6), default=1, metavar="N", help="which game of the file [1]"
    )
    parser.add_argument("--worst", type=number(0, 10**4), default=5, metavar="N", help="moves to list [5]")
    parser.add_argument("--figure", metavar="FILE", help="also draw the curve, as PNG, SVG or PDF")
    add_seed(parser)
    add_json(parser)


def engine(parser: argparse.ArgumentParser) -> None:
    """Play for another program, over standard input and output."""
    parser.add_argument("agent", metavar="AGENT", help="such as go7:simulations=200, hybrid or runs/renju9")
    parser.add_argument(
        "colour", nargs="?", type=str.lower, choices=COLOURS, metavar="Black|White", help="its side, for cs2"
    )
    covered = "; ".join(f"{protocol}: {games}" for protocol, games in PROTOCOLS.items())
    parser.add_argument("--protocol", type=str.lower, choices=tuple(PROTOCOLS), required=True, help=covered)
    add_game(parser)
    add_seed(parser)


COMMANDS = {
    command.__name__.rstrip("_"): command
    for command in (
        train,
        compile,
        sweep,
        tune,
        report,
        grade,
        exploit,
        match,
        rate,
        solve,
        suite,
        export,
        import_,
        play,
        analyze,
        engine,
    )
}
