"""Means over seeds, and differences between arms, with 95% intervals. One seed gives no interval: NaN."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gibbszero.errors import UsageError, suggestion

if TYPE_CHECKING:
    import pandas as pd


def half_width(standard_error: Any, degrees_of_freedom: Any) -> Any:
    from scipy import stats

    return standard_error * stats.t.ppf(0.975, degrees_of_freedom)


def summarise_arms(runs: "pd.DataFrame", measures: Sequence[str]) -> "pd.DataFrame":
    """Each arm's mean with Student's interval, from a table that has `arm`, `seed` and a row a run."""
    import pandas as pd

    rows = []
    for measure in _checked(runs, measures):
        for arm, values in _samples(runs, measure).items():
            mean, half = values.mean(), half_width(values.sem(), len(values) - 1)
            rows.append((measure, arm, len(values), mean, mean - half, mean + half))
    return pd.DataFrame(rows, columns=["measure", "arm", "seeds", "mean", "low", "high"])


def compare_arms(runs: "pd.DataFrame", measures: Sequence[str], paired: bool = False) -> "pd.DataFrame":
    """Each arm's mean minus each earlier arm's, with Welch's interval, from a table like the above.

    `paired` takes the differences seed by seed instead, which suits forks of the same runs.
    """
    import pandas as pd

    rows = []
    for measure in _checked(runs, measures):
        for (versus, base), (arm, values) in itertools.combinations(_samples(runs, measure).items(), 2):
            variances, counts = np.array([base.sem(), values.sem()]) ** 2, np.array([len(base), len(values)])
            half = total = variances.sum()
            if total > 0:
                half = half_width(total**0.5, total**2 / (variances**2 / (counts - 1)).sum())
            gap = values.mean() - base.mean()
            if paired:
                gaps = (values - base).dropna()
                gap, half = gaps.mean(), half_width(gaps.sem(), len(gaps) - 1)
            rows.append((measure, arm, versus, gap, gap - half, gap + half))
    return pd.DataFrame(rows, columns=["measure", "arm", "versus", "difference", "low", "high"])


def arms_table(runs: "pd.DataFrame", measures: Sequence[str], digits: int = 3, paired: bool = False) -> str:
    """Markdown: the first arm's mean ± its interval; each other's mean, and (its difference ± that's)."""
    measures = _checked(runs, measures)
    first, means = runs.arm.iloc[0], summarise_arms(runs, measures).set_index(["arm", "measure"])
    gaps = compare_arms(runs, measures, paired)
    gaps = gaps[gaps.versus == first].set_index(["arm", "measure"])

    def cell(*key: str) -> str:
        if key not in means.index:
            return ""
        mean, high = means.loc[key, ["mean", "high"]]
        if key not in gaps.index:
            return f"{mean:.{digits}f} ± {high - mean:.{digits}f}"
        gap, high = gaps.loc[key, ["difference", "high"]]
        return f"{mean:.{digits}f} ({gap:+.{digits}f} ± {high - gap:.{digits}f})"

    rows = [["arm", *measures], ["---"] * (len(measures) + 1)]
    rows += [[f"`{arm}`", *(cell(arm, measure) for measure in measures)] for arm in runs.arm.unique()]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _checked(runs: "pd.DataFrame", measures: Sequence[str]) -> list[str]:
    measures = [measures] if isinstance(measures, str) else list(measures)
    for name in ("arm", "seed", *measures):
        if name not in runs:
            raise UsageError(f"the table has no column {name}{suggestion(name, runs.columns)}")
    if runs.duplicated(["arm", "seed"]).any():
        raise UsageError("the table has several rows for one arm and seed: choose one generation first")
    return measures


def _samples(runs: "pd.DataFrame", measure: str) -> dict[str, "pd.Series"]:
    known = runs.dropna(subset=measure).set_index("seed")
    return {arm: rows[measure].astype(float) for arm, rows in known.groupby("arm", sort=False)}
