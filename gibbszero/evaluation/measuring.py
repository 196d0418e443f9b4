"""Measures taken after training: any function of a saved generation, kept beside the run's own metrics."""

import logging
import numbers
import os
import re
import secrets
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from envs.limits import Rule, check_value
from gibbszero.buckets.results import publish
from gibbszero.errors import MISTAKES, UsageError
from gibbszero.files import is_writable, read_rows, write_rows
from gibbszero.layout import METRICS
from gibbszero.runs import digests, edits
from gibbszero.runs.measures import BOOKKEEPING, CODE, STAMP, VERSION, stamps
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
    and sweeps. They are computed again for a generation that has since been trained again, and after an
    edit to the run's own game or classes.

    Args:
      function: gives a number, or several by name.
      name: of the one number, and of the file; by default the function's.
      version: results of another are computed again. By default it stands for the function's code, and the
        values and helpers that it uses, but not for the files that it reads.
    """
    import pandas as pd

    run, name = load_run(run), name or getattr(function, "__name__", "")
    _check_name(name)
    every = check_value("every", every, Rule(int, 1), UsageError)
    path, last, code = run.measure_file(name), run.resolve(None), _code(run)
    before = version or _version(function)
    current = stamps(read_rows(run.path / METRICS))
    rows = {
        row["generation"]: row
        for row in read_rows(path)
        if before in _versions(row) and row.get(STAMP) == current.get(row.get("generation", -1))
        if code is not None and edits.is_same(row.get(CODE, {}), code)
    }
    wanted = [number for number in run.generations if number % every == 0 or number == last]
    if not (writable := is_writable(path)):
        _log.warning("%s cannot be written, so these results are not kept", path)
    first = next((_versions(row)[0] for row in rows.values()), before)
    for number in (number for number in wanted if number not in rows):
        rows[number] = {"generation": number, **_values(name, function(run, number))}
        # What the function does to its own values, as in filling a cache, does not make it another.
        versions = [first, version or _version(function)]
        if writable:
            _write(run, name, {n: row | {VERSION: versions} for n, row in rows.items()}, code)
    publish(path)
    return pd.DataFrame([rows[number] for number in wanted]).drop(columns=list(BOOKKEEPING), errors="ignore")


def keep(run: Run, name: str, rows: Mapping[int, Mapping[str, Any]]) -> None:
    """Saves a measure's values by generation, in place of any that it had."""
    _write(run, name, rows, _code(run))


def _write(
    run: Run, name: str, rows: Mapping[int, Mapping[str, Any]], code: dict[str, edits.Code] | None
) -> None:
    current, path = stamps(read_rows(run.path / METRICS)), run.measure_file(name)
    path.parent.mkdir(exist_ok=True)
    users = {CODE: code} if code else {}
    write_rows(path, [{"generation": n, STAMP: current.get(n), **rows[n], **users} for n in sorted(rows)])


def _code(run: Run) -> dict[str, edits.Code] | None:
    """None if the run's classes cannot be imported here, which a measure may not need."""
    try:
        return edits.code_of(run.config)
    except MISTAKES:
        return None


def _versions(row: Mapping[str, Any]) -> list[str]:
    """The function's, before it was first called and after its last call. An older row has one."""
    found = row.get(VERSION, "")
    return found if isinstance(found, list) else [found]


def _version(function: Measure) -> str:
    """A function that cannot be seen into is computed afresh each time."""
    return digests.of_value(function) or secrets.token_hex(8)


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
