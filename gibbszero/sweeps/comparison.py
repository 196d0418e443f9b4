"""Means over seeds, and differences between arms, with 95% intervals. One seed gives no interval: NaN."""

import itertools
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gibbszero.errors import UsageError, suggestion

if TYPE_CHECKING:
    import pandas as pd

FALSE_DISCOVERY_RATE, _POWER = 0.05, 0.8


class Mean(NamedTuple):
    """A mean or a difference of means, with the ends of its interval, and the p of its being 0."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p: float = np.nan
    degrees: float = np.nan  # of freedom


def half_width(standard_error: Any, degrees_of_freedom: Any) -> Any:
    from scipy import stats

    return standard_error * stats.t.ppf(0.975, degrees_of_freedom)


def t_test(values: "pd.Series", base: "pd.Series | None" = None, paired: bool = False) -> Mean:
    """Their mean by Student's test, or that minus the base's by Welch's. `paired` goes by the index."""
    from scipy import stats

    if base is not None and paired:
        values, base = values.align(base, join="inner")
    centre = values.mean() - (0 if base is None else base.mean())
    samples = _tested(values, base, paired)
    if min(map(len, samples)) < 2:
        return Mean(centre)
    if not any(map(np.ptp, samples)):  # Seeds that all agree show no spread to test against.
        return Mean(centre, centre, centre)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # That one sample has no spread.
        found = (
            stats.ttest_ind(*samples, equal_var=False) if samples[1:] else stats.ttest_1samp(samples[0], 0)
        )
    low, high = found.confidence_interval()
    return Mean(centre, low, high, found.pvalue, found.df)


def _tested(values: "pd.Series", base: "pd.Series | None", paired: bool) -> list["pd.Series"]:
    if base is None:
        return [values]
    return [(values - base).dropna()] if paired else [values, base]


def corrected(ps: Sequence[float]) -> np.ndarray:
    """By Benjamini and Hochberg's method. A NaN is no test: it stays, and does not count."""
    from scipy import stats

    qs = np.array(ps, float)
    if (tested := ~np.isnan(qs)).any():
        qs[tested] = stats.false_discovery_control(qs[tested])
    return qs


def summarise_arms(runs: "pd.DataFrame", measures: Sequence[str]) -> "pd.DataFrame":
    """Each arm's mean with Student's interval, from a table that has `arm`, `seed` and a row a run."""
    import pandas as pd

    rows = []
    for measure in _checked(runs, measures):
        for arm, values in _samples(runs, measure).items():
            rows.append((measure, arm, len(values), *t_test(values)[:3]))
    return pd.DataFrame(rows, columns=["measure", "arm", "seeds", "mean", "low", "high"])


def compare_arms(runs: "pd.DataFrame", measures: Sequence[str], paired: bool = False) -> "pd.DataFrame":
    """Each arm's mean minus each earlier arm's, with Welch's interval and `p`, from a table like the above.

    `q` is p after Benjamini and Hochberg's correction for all the rows, and a difference `stands` if that is
    under 0.05. If it does not, `more_seeds` is how many each arm would need besides, for an 80% chance that
    a true difference of this size stands. `paired` takes the differences seed by seed, which suits forks of
    the same runs.
    """
    import pandas as pd

    rows, samples = [], []
    for measure in _checked(runs, measures):
        for (versus, base), (arm, values) in itertools.combinations(_samples(runs, measure).items(), 2):
            samples.append(_tested(values, base, paired))
            rows.append((measure, arm, versus, *t_test(values, base, paired)[:4]))
    table = pd.DataFrame(rows, columns=["measure", "arm", "versus", "difference", "low", "high", "p"])
    table["q"] = corrected(table.p)
    table["stands"] = table.q < FALSE_DISCOVERY_RATE
    table["more_seeds"] = [
        _more_seeds(row.difference, own, FALSE_DISCOVERY_RATE / table.p.count())
        if row.q >= FALSE_DISCOVERY_RATE
        else np.nan
        for row, own in zip(table.itertuples(), samples, strict=True)
    ]
    return table


def _more_seeds(gap: float, samples: Sequence["pd.Series"], level: float) -> float:
    """By the noncentral t distribution. It is infinite beyond ten thousand."""
    from scipy import stats

    seeds = np.unique(np.geomspace(2, 10_000, 150).round())
    spread = sum(one.var(ddof=1) for one in samples)
    degrees = len(samples) * (seeds - 1)
    power = stats.nct.sf(stats.t.isf(level / 2, degrees), degrees, abs(gap) * (seeds / spread) ** 0.5)
    return max(seeds[power >= _POWER].min(initial=np.inf) - min(map(len, samples)), 1)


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
