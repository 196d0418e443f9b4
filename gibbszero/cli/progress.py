"""A line for each generation or cell, and on a terminal a live bar beneath them."""

import contextlib
import os
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import rich.progress
from rich.console import Console

from gibbszero.buckets import lease
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.runs.stopping import Reached, limits_of
from gibbszero.sweeps.folder import reached
from gibbszero.sweeps.running import Outcome
from gibbszero.sweeps.study import Study
from gibbszero.training.metrics import Row

# Each column's heading, metric and format.
_COLUMNS = (
    ("gen", "generation", "d"),
    ("time", "seconds", ".0f"),
    ("games", "games", "d"),
    ("policy", "policy_loss", ".3f"),
    ("value", "value_loss", ".3f"),
    ("perfect", "perfect_share", ".1%"),
    ("hard", "perfect_share_hard", ".1%"),
    ("attack", "attack", ".1%"),
    ("defence", "defence", ".1%"),
    ("black", "black_win_rate", ".0%"),
    ("length", "game_length", ".1f"),
    ("opens", "opening_move", "s"),
    ("share", "opening_top_share", ".0%"),
)
_BUDGETS = (("evaluations", "evaluations", ".2e"), ("   flops", "flops", ".2e"))  # Shown if they are limits.


class Bar:
    def __init__(self, first_words: str) -> None:
        self._bar = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            *rich.progress.Progress.get_default_columns(),
            console=Console(),
            transient=True,
            refresh_per_second=2,
        )
        self._live, self._started = sys.stdout.isatty(), time.monotonic()
        self._task = self._bar.add_task(first_words, total=None)

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def restore_terminal(self) -> None:
        """Clears the bar and shows the cursor. It takes no lock, so a signal handler may call it."""
        if self._live:
            os.write(1, b"\r\x1b[2K\x1b[?25h")


class Progress(Bar):
    """A limit in seconds is for this call, unless the run is a sweep's cell."""

    def __init__(self, config: Config, is_cell: bool = False) -> None:
        super().__init__("Compiling")
        self._limits, self._is_cell, self._headed = limits_of(config), is_cell, False
        self._columns = [*_COLUMNS, *(column for column in _BUDGETS if column[1] in self._limits)]

    def show(self, row: Row, member: str = "") -> None:
        columns = [(name, key, form, max(len(name), 6)) for name, key, form in self._columns if key in row]
        if not self._headed:
            print(*(name.rjust(width) for name, _, _, width in columns))
            self._headed = True
        cells = (
            ("-" if row[key] is None else format(row[key], form)).rjust(width)
            for _, key, form, width in columns
        )
        print(" ".join([*cells, member] if member else cells), flush=True)
        seconds = row["seconds"] if self._is_cell else time.monotonic() - self._started
        done = Reached.of(row | {"seconds": seconds}).share_of(self._limits)
        self._bar.update(
            self._task, description=f"Generation {row['generation'] + 1}", total=1, completed=done
        )


class SweepProgress(Bar):
    def __init__(self, study: Study, out: Path) -> None:
        super().__init__("Checking")
        self._cells, self._out = study.cells, out
        self._told: set[str] | None = None

    def show(self, outcome: Outcome) -> None:
        total = len(self._cells)
        if self._told is None:
            self._told = set(outcome.skipped)
            print(f"{total} cells, of which {total - len(self._told)} to run", flush=True)
        for name in [*outcome.trained, *outcome.failed]:
            if name not in self._told:
                self._told.add(name)
                result = f"failed: {outcome.failed[name]}" if name in outcome.failed else "finished"
                seconds = time.monotonic() - self._started
                print(f"{len(self._told)}/{total} after {seconds:.0f} s: {name} {result}", flush=True)
        if self._live:
            with contextlib.suppress(UsageError, OSError):  # A damaged run is its worker's to report.
                going = (cell for cell in self._cells if cell.name not in self._told)
                done = len(self._told) + sum(
                    reached(self._out / c.name).share_of(limits_of(c.config)) for c in going
                )
                self._bar.update(self._task, description="Training", total=total, completed=done)


@contextlib.contextmanager
def stop_at_once(bar: Bar, folder: Path | str) -> Iterator[None]:
    """The folder can be resumed at every instant, so a signal need not wait for a generation or a save."""

    def stop(number: int, frame: object) -> None:
        bar.restore_terminal()
        message = f"Stopped by {signal.Signals(number).name}. The same command resumes {folder}.\n"
        os.write(sys.stderr.fileno(), os.fsencode(message))
        lease.release_all()
        os._exit(128 + number)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
