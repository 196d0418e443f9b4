"""`gibbszero match`."""

import argparse
import contextlib
import itertools
import json
import signal
import threading
from collections.abc import Iterator

from rich.console import Console

from agents.settings import changed
from gibbszero.cli.arguments import given_game, given_settings
from gibbszero.evaluation.arena.match import match
from gibbszero.evaluation.arena.result import MatchResult
from gibbszero.evaluation.arena.saving import UnsavedMatch
from gibbszero.evaluation.arena.settings import MatchSettings
from gibbszero.evaluation.grading.labels import heading, pinned


def run(arguments: argparse.Namespace) -> None:
    sides, settings = [pinned(name) for name in arguments.sides], given_settings(arguments)

    def show(result: MatchResult) -> None:
        chosen = changed(MatchSettings(), **settings)
        first, second = result.searches
        lengths = " or ".join(map(str, sorted({record.opening for record in result.records})))
        openings = f"{chosen.openings}, of length {lengths}, seed {chosen.seed}"
        if arguments.json:
            labels = {"agent_search": first, "opponent_search": second, "openings": openings}
            print(json.dumps(result.summary() | labels))
        else:
            print(result, heading({"search": f"{first}; against {second}", "openings": openings}), sep="\n")

    finished = itertools.count(1)
    try:
        with _unwinding_on_signals(), Console(stderr=True).status("Playing", refresh_per_second=2) as status:
            result = match(
                sides[0],
                sides[1],
                env=given_game(arguments),
                sgf=arguments.sgf,
                on_game=lambda record: status.update(f"Playing: {next(finished)} games finished"),
                **settings,
            )
    except UnsavedMatch as error:
        show(error.result)
        raise
    show(result)


@contextlib.contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """A scheduler's SIGTERM or a closed terminal then ends a match as Ctrl-C does, with its score."""

    def stop(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    numbers = []
    if threading.current_thread() is threading.main_thread():
        numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
