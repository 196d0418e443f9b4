"""`gibbszero match`."""

import argparse
import contextlib
import itertools
import json
import signal
import threading
from collections.abc import Iterator

from rich.console import Console

from gibbszero.cli.arguments import given_game, given_settings
from gibbszero.evaluation.arena.match import match
from gibbszero.evaluation.arena.result import MatchResult
from gibbszero.evaluation.arena.saving import UnsavedMatch


def run(arguments: argparse.Namespace) -> None:
    def show(result: MatchResult) -> None:
        print(json.dumps(result.summary()) if arguments.json else result)

    finished = itertools.count(1)
    try:
        with _unwinding_on_signals(), Console(stderr=True).status("Playing", refresh_per_second=2) as status:
            result = match(
                *arguments.sides,
                env=given_game(arguments),
                sgf=arguments.sgf,
                on_game=lambda record: status.update(f"Playing: {next(finished)} games finished"),
                **given_settings(arguments),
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
