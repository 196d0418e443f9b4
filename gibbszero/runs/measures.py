"""Joining the measures that were taken afterwards to a run's metrics."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gibbszero.files import read_rows

STAMP, VERSION = "stamp", "version"
Row = dict[str, Any]


def stamps(metrics: Iterable[Row]) -> dict[int, str]:
    """By generation, what tells it from one trained again: its metrics hold the time that it took."""
    return {
        row.get("generation", 0): hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:12]
        for row in metrics
    }


def with_measures(metrics: list[Row], folder: Path) -> list[Row]:
    """A measure replaces the whole column of its name, which may have been taken in another way."""
    paths = sorted(folder.glob("*.jsonl"))
    current = stamps(metrics) if paths else {}
    for path in paths:
        found = {
            row["generation"]: {name: value for name, value in row.items() if name not in (STAMP, VERSION)}
            for row in read_rows(path)
            if row.get("generation") in current and row.get(STAMP) == current[row["generation"]]
        }
        blank = dict.fromkeys(name for row in found.values() for name in row if name != "generation")
        metrics = [row | blank | found.get(row.get("generation"), {}) for row in metrics]
    return metrics
