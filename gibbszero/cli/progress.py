"""A line for each generation, and on a terminal a live bar beneath them."""

import os
import sys
import time
from typing import Self

import rich.progress
from rich.console import Console

from gibbszero.config import Config
from gibbszero.metrics import Row

# Each column's heading, metric and format.
_COLUMNS = (
    ("gen", "generation", "d"),
    ("time", "seconds", ".0f"),
    ("games", "games", "d"),
    ("policy", "policy_loss", ".3f"),
    ("value", "value_loss", ".3f"),
    ("perfect", "perfect_share", ".1%"),
    ("hard", "perfect_share_hard", ".1%"),
    ("black", "black_win_rate", ".0%"),
    ("length", "game_length", ".1f"),
    ("opens", "opening_move", "s"),
    ("share", "opening_top_share", ".0%"),
)


class Progress:
    def __init__(self, config: Config) -> None:
        self._config, self._started, self._headed = config, time.monotonic(), False
        self._bar = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            *rich.progress.Progress.get_default_columns(),
            console=Console(),
            transient=True,
            refresh_per_second=2,
        )
        self._live = sys.stdout.isatty()
        self._task = self._bar.add_task("Compiling", total=None)

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def show(self, row: Row) -> None:
        columns = [(name, key, form, max(len(name), 6)) for name, key, form in _COLUMNS if key in row]
        if not self._headed:
            print(*(name.rjust(width) for name, _, _, width in columns))
            self._headed = True
        cells = (
            ("-" if row[key] is None else format(row[key], form)).rjust(width)
            for _, key, form, width in columns
        )
        print(*cells, flush=True)
        limits = [
            (row["generation"], self._config.generations),
            (time.monotonic() - self._started, self._config.seconds),
        ]
        done = max(reached / limit if limit else 1 for reached, limit in limits if limit is not None)
        self._bar.update(
            self._task, description=f"Generation {row['generation'] + 1}", total=1, completed=done
        )

    def restore_terminal(self) -> None:
        """Clears the bar and shows the cursor. It takes no lock, so a signal handler may call it."""
        if self._live:
            os.write(1, b"\r\x1b[2K\x1b[?25h")
