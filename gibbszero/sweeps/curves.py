"""Each arm's course over its seeds, and the frontier: the best of those at each compute."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gibbszero.choices import DIRECTIONS
from gibbszero.errors import UsageError
from gibbszero.evaluation.labels import known_names, label_of
from gibbszero.sweeps.comparison import mean_intervals

if TYPE_CHECKING:
    import pandas as pd

FRONTIER_COLUMNS = ("arm", "seeds", "mean", "low", "high")


class Curve(NamedTuple):
    """An arm's runs, as they were measured and at common values of x."""

    runs: list[np.ndarray]  # Each is [points, 2].
    at: np.ndarray
    values: np.ndarray  # [len(at), runs], and NaN past the end of a run.


def arm_curves(table: "pd.DataFrame", measure: str, x: str) -> dict[Any, Curve]:
    """Of the arms that have the measure. Their runs are interpolated at the longest one's values of x.

    Seeds seldom spend quite the same compute. So that neither end of a mean rests on one of them, it begins
    once all have, and a finished run keeps its final value until the longest is finished too.
    """
    known_names([measure, x], table.columns, "the table has no column")
    points = table[[x, measure]].to_numpy(float)
    is_taken = ~np.isnan(points).any(1)
    holds = table.finished.to_numpy() if "finished" in table and x != "generation" else np.zeros(len(table))
    runs: dict[Any, list[tuple[np.ndarray, float]]] = {arm: [] for arm in table.arm.unique()}
    for (arm, _), rows in table.groupby(["arm", "seed"]).indices.items():
        rows = rows[points[rows, 0].argsort(kind="stable")]
        if len(run := points[rows[is_taken[rows]]]):
            is_final = holds[rows[-1]] and is_taken[rows[-1]]
            runs[arm].append((run, run[-1, 1] if is_final else np.nan))
    return {arm: _curve(own) for arm, own in runs.items() if own}


def _curve(runs_and_finals: list[tuple[np.ndarray, float]]) -> Curve:
    runs = [run for run, _ in runs_and_finals]
    longest, start = max(runs, key=lambda run: run[-1, 0]), max(run[0, 0] for run in runs)
    at = np.unique(np.maximum(longest[:, 0], start))
    values = [np.interp(at, run[:, 0], run[:, 1], right=final) for run, final in runs_and_finals]
    return Curve(runs, at, np.stack(values, 1))


def frontier(
    table: "pd.DataFrame", measure: str, x: str = "flops", better: str | None = None
) -> "pd.DataFrame":
    """The best mean over seeds that any arm reaches within each compute, from a table as of `load_sweep`.

    It has a row for each point that beats all cheaper ones, in the order of compute, with the columns
    `measure`, x, `arm`, `seeds`, `mean`, `low` and `high`. Unfinished runs and untrained networks are left
    out, and so are forks if any run is not one, since their compute lacks their source's. The best of noisy
    means is flattered, and its 95% interval does not allow for that.

    Args:
      better: `higher` or `lower`. It is needed unless that is known of the measure, as it is of `elo`.
    """
    import pandas as pd

    curves = arm_curves(contenders(table), measure, x)
    sign = 1 if direction(measure, better) == "higher" else -1
    points = [
        (at, mean, arm, values)
        for arm, curve in curves.items()
        for at, mean, values in zip(curve.at, curve.values.mean(1), curve.values, strict=True)
        if at > 0 and not np.isnan(mean)
    ]
    rows, best = [], -np.inf
    for at, mean, arm, values in sorted(points, key=lambda point: (point[0], -sign * point[1])):
        if sign * mean > best:
            best = sign * mean
            rows.append((measure, at, arm, *(column[0] for column in mean_intervals(values[None], measure))))
    return pd.DataFrame(rows, columns=["measure", x, *FRONTIER_COLUMNS])


def contenders(table: "pd.DataFrame") -> "pd.DataFrame":
    """The rows of the runs that may be on a frontier."""
    table = table[~has_head_start(table)]
    return table[table.finished] if "finished" in table else table.assign(finished=True)


def has_head_start(table: "pd.DataFrame") -> np.ndarray:
    """Whether each row is of a fork, in a table that has other runs too."""
    if "init_from" not in table:  # Then all runs agree in it.
        return np.zeros(len(table), bool)
    is_fork = (table.init_from.notna() & (table.init_from != "")).to_numpy()
    return is_fork & ~is_fork.all()


def direction(measure: str, better: str | None) -> str:
    """Whether a `higher` or a `lower` value is better: as given, or else as is known."""
    found = better or label_of(measure).better
    if found is None:
        raise UsageError(f"a frontier of {measure} needs `better`, to say whether higher or lower is better")
    if found not in DIRECTIONS:
        raise UsageError(f"better must be {' or '.join(DIRECTIONS)} for {measure}, not {found!r}")
    return found
