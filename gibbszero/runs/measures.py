"""Joining the measures that were taken afterwards to a run's metrics."""

import contextlib
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gibbszero.config.files import load_config
from gibbszero.errors import MISTAKES
from gibbszero.files import read_rows
from gibbszero.layout import CONFIG
from gibbszero.runs import edits

STAMP, VERSION, CODE = "stamp", "version", "user's code"
BOOKKEEPING = (STAMP, VERSION, CODE)
Row = dict[str, Any]


def stamps(metrics: Iterable[Row]) -> dict[int, str]:
    """By generation, what tells it from one trained again: its metrics hold the time that it took."""
    return {
        row.get("generation", 0): hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:12]
        for row in metrics
    }


def with_measures(metrics: list[Row], folder: Path) -> list[Row]:
    """As far as it goes, a measure replaces the column of its name, which was taken in another way.

    Values that were taken under rules which have since been edited are left out.
    """
    paths = sorted(folder.glob("*.jsonl"))
    current = stamps(metrics) if paths else {}
    for path in paths:
        rows = read_rows(path)
        rules = _present_rules(folder.parent) if any(CODE in row for row in rows) else {}
        found = {
            row["generation"]: {name: value for name, value in row.items() if name not in BOOKKEEPING}
            for row in rows
            if row.get("generation") in current and row.get(STAMP) == current[row["generation"]]
            if not edits.edited(row.get(CODE, {}), rules)
        }
        blank = dict.fromkeys(name for row in found.values() for name in row if name != "generation")
        last = max(found, default=-1)
        metrics = [
            row | blank | found.get(row.get("generation"), {}) if row.get("generation", 0) <= last else row
            for row in metrics
        ]
    return metrics


def _present_rules(run: Path) -> dict[str, edits.Code]:
    with contextlib.suppress(*MISTAKES):  # Metrics can be read without the game's module.
        return edits.code_of_game(load_config(run / CONFIG).game)
    return {}
