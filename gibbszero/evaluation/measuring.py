"""Measures taken after training: any function of a saved generation, kept beside the run's own metrics."""

import inspect
import logging
import numbers
import os
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from envs.limits import Rule, check_value
from gibbszero.buckets.results import publish
from gibbszero.errors import UsageError
from gibbszero.files import is_writable, read_rows, write_rows
from gibbszero.layout import METRICS
from gibbszero.runs import sources
from gibbszero.runs.measures import STAMP, VERSION, stamps
from gibbszero.runs.run import Run, load_run

if TYPE_CHECKING:
    import pandas as pd

Measure = Callable[[Run, int], float | Mapping[str, Any] | None]
_KEPT_FOR_THE_RUN = (
    "generation",
    "games",
    "positions",
    "evaluations",
    "updates",
    "seconds",
    "arm",
    "seed",
    "finished",
    STAMP,
    VERSION,
)
_log = logging.getLogger("gibbszero")


def measure(
    run: Run | str | os.PathLike[str],
    function: Measure,
    name: str | None = None,
    every: int = 1,
    version: str | None = None,
) -> "pd.DataFrame":
    """`function(run, generation)` for every Nth saved generation and the last, as a row for each.

    The results are kept in the run's folder, so that they are computed once, and join its metrics in reports
    and sweeps. Those of a generation that has since been trained again are dropped.

    Args:
      function: gives a number, or several by name.
      name: of the one number, and of the file; by default the function's.
      version: results of another are computed again. By default it stands for the function's own source.
    """
    import pandas as pd

    run, name = load_run(run), name or getattr(function, "__name__", "")
    _check_name(name)
    every = check_value("every", every, Rule(int, 1), UsageError)
    path, version, last = run.measure_file(name), version or _version(function), run.resolve(None)
    current = stamps(read_rows(run.path / METRICS))
    rows = {
        row["generation"]: row
        for row in read_rows(path)
        if row.get(VERSION) == version and row.get(STAMP) == current.get(row.get("generation", -1))
    }
    wanted = [number for number in run.generations if number % every == 0 or number == last]
    if not (writable := is_writable(path)):
        _log.warning("%s cannot be written, so these results are not kept", path)
    for number in (number for number in wanted if number not in rows):
        values = _values(name, function(run, number))
        rows[number] = {"generation": number, STAMP: current.get(number), VERSION: version, **values}
        if writable:
            keep(run, name, rows)
    publish(path)
    return pd.DataFrame([rows[number] for number in wanted]).drop(columns=[STAMP, VERSION])


def keep(run: Run, name: str, rows: Mapping[int, Mapping[str, Any]]) -> None:
    """Saves a measure's values by generation, in place of any that it had."""
    current, path = stamps(read_rows(run.path / METRICS)), run.measure_file(name)
    path.parent.mkdir(exist_ok=True)
    write_rows(path, [{"generation": n, STAMP: current.get(n), **rows[n]} for n in sorted(rows)])


def _version(function: Measure) -> str:
    """A function whose source cannot be read is computed afresh each time."""
    try:
        return sources.digest(inspect.getsource(function).encode())
    except (OSError, TypeError):
        return os.urandom(8).hex()


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w{1,100}", name):
        raise UsageError(f"a measure needs a name of letters, digits and underscores, not {name!r}")
    if name in _KEPT_FOR_THE_RUN:
        raise UsageError(f"a measure cannot be called {name}, which runs and sweeps use themselves")


def _values(name: str, found: Any) -> dict[str, Any]:
    values = {}
    for column, value in (found if isinstance(found, Mapping) else {name: found}).items():
        value = np.asarray(value).item() if np.ndim(value) == 0 else value
        _check_name(str(column))
        if not isinstance(value, numbers.Real | str | None):
            raise UsageError(f"the measure {column} must be one number or a text, not {type(value).__name__}")
        values[str(column)] = None if isinstance(value, float) and not np.isfinite(value) else value
    return values
