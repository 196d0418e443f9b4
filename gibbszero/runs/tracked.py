"""What a tracker is told of a run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from gibbszero.buckets.places import MANIFEST
from gibbszero.runs.run import Run

Log = Callable[[dict[str, Any]], None]


def name_and_group(run: Path) -> tuple[str, str]:
    """The run's name and its group: in a sweep its cell and its arm, and otherwise its folder's, twice."""
    run = run.absolute()
    in_sweep = (run.parent.parent / MANIFEST).is_file()
    return (f"{run.parent.name}/{run.name}", run.parent.name) if in_sweep else (run.name, run.name)


def settings_of(run: Path) -> dict[str, Any]:
    values = Run(run).config.flat().items()
    return {name: x if isinstance(x, int | float | str) else str(x) for name, x in values if x is not None}


def nested(settings: dict[str, Any]) -> dict[str, Any]:
    """As tables, in place of dotted names. A setting that heads a table, as `learner` may, is its `name`."""
    tables: dict[str, Any] = {}
    heads = {name.rpartition(".")[0] for name in settings}
    for name, value in settings.items():
        *path, leaf = (f"{name}.name" if name in heads else name).split(".")
        table = tables
        for part in path:
            table = table.setdefault(part, {})
        table[leaf] = value
    return tables


def numbers_of(row: dict[str, Any]) -> dict[str, float]:
    return {name: float(x) for name, x in row.items() if name != "generation" and isinstance(x, int | float)}
