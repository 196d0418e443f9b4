"""Means over seeds, and differences between arms, with 95% intervals. One seed gives no interval: NaN."""

import itertools
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gibbszero.errors import UsageError, suggestion

if TYPE_CHECKING:
    import pandas as pd

FALSE_DISCOVERY_RATE, _POWER = 0.05, 0.8


def half_width(standard_error: Any, degrees_of_freedom: Any) -> Any:
    from scipy import stats

    return standard_error * stats.t.ppf(0.975, degrees_of_freedom)


def summarise_arms(runs: "pd.DataFrame", measures: Sequence[str]) -> "pd.DataFrame":
    """Each arm's mean with Student's interval, from a table that has `arm`, `seed` and a row a run."""
    import pandas as pd

    rows = []
    for measure in _checked(runs, measures):
        for arm, values in _samples(runs, measure).items():
            rows.append((measure, arm, len(values), *_test(values.to_numpy())[:3]))
    return pd.DataFrame(rows, columns=["measure", "arm", "seeds", "mean", "low", "high"])


def compare_arms(runs: "pd.DataFrame", measures: Sequence[str], paired: bool = False) -> "pd.DataFrame":
    """Each arm's mean minus each earlier arm's, with Welch's interval and `p`, from a table like the above.

    `q` is p after Benjamini and Hochberg's correction for all the rows, and a difference `stands` if that is
    under 0.05. If it does not, `more_seeds` is how many each arm would need besides, for an 80% chance that
    a true difference of this size stands. `paired` takes the differences seed by seed, which suits forks of
    the same runs.
    """
    import pandas as pd
    from scipy import stats

    rows, samples = [], []
    for measure in _checked(runs, measures):
        for (versus, base), (arm, values) in itertools.combinations(_samples(runs, measure).items(), 2):
            samples.append(
                [one.to_numpy() for one in ([(values - base).dropna()] if paired else [values, base])]
            )
            rows.append((measure, arm, versus, *_test(*samples[-1])))
    table = pd.DataFrame(rows, columns=["measure", "arm", "versus", "difference", "low", "high", "p"])
    tested = table.p.dropna().astype(float)
    table["q"] = pd.Series(stats.false_discovery_control(tested) if len(tested) else (), tested.index, float)
    table["stands"] = table.q < FALSE_DISCOVERY_RATE
    table["more_seeds"] = [
        _more_seeds(row.difference, own, FALSE_DISCOVERY_RATE / len(tested))
        if row.q >= FALSE_DISCOVERY_RATE
        else np.nan
        for row, own in zip(table.itertuples(), samples, strict=True)
    ]
    return table


def _test(*samples: np.ndarray) -> tuple[float, float, float, float]:
    """One sample's mean, or the difference of two's, with the ends of its interval and its p."""
    from scipy import stats

    if not min(map(len, samples)):
        return np.nan, np.nan, np.nan, np.nan
    centre = samples[0].mean() - sum(other.mean() for other in samples[1:])
    if min(map(len, samples)) < 2:
        return centre, np.nan, np.nan, np.nan
    if not any(map(np.ptp, samples)):  # Seeds that all agree show no spread to test against.
        return centre, centre, centre, np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # That one sample has no spread.
        found = (
            stats.ttest_ind(*samples, equal_var=False) if samples[1:] else stats.ttest_1samp(samples[0], 0)
        )
    return centre, *found.confidence_interval(), found.pvalue


def _more_seeds(gap: float, samples: Sequence[np.ndarray], level: float) -> float:
    """By the noncentral t distribution. It is infinite beyond ten thousand."""
    from scipy import stats

    seeds, spread = np.unique(np.geomspace(2, 10_000, 150).round()), sum(one.var(ddof=1) for one in samples)
    degrees = len(samples) * (seeds - 1)
    power = stats.nct.sf(stats.t.isf(level / 2, degrees), degrees, abs(gap) * (seeds / spread) ** 0.5)
    return max(seeds[power >= _POWER].min(initial=np.inf) - min(map(len, samples)), 1)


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
