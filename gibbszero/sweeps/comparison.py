"""Means over seeds, and differences between arms, with 95% intervals. One seed gives no interval: NaN."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gibbszero.errors import UsageError
from gibbszero.evaluation.labels import is_share, known_names, name_list

if TYPE_CHECKING:
    import pandas as pd

FALSE_DISCOVERY_RATE, _POWER = 0.05, 0.8
_ROUNDING = 1e-5  # By which a sum in float32 may pass 1.
_MOST_NONCENTRAL = 1000  # SciPy's series grows slow beyond it.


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


class _Samples(NamedTuple):
    """What a t test needs of each of many samples."""

    size: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "_Samples":
        """A sample is a row, less its NaNs. Its variance is exactly 0 if they all agree."""
        size = (~np.isnan(rows)).sum(1)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.nansum(rows, 1) / size
            varies = (rows > np.fmin.reduce(rows, 1, initial=np.inf, keepdims=True)).any(1)
            variance = np.nansum((rows - mean[:, None]) ** 2, 1) / (size - 1) * varies
        return cls(size, mean, np.where(size > 1, variance, np.nan))

    @classmethod
    def paired(cls, rows: np.ndarray, base: np.ndarray) -> "_Samples":
        """The differences where both have a value. Their mean rounds as the difference of the means does."""
        gaps = rows - base
        first, second = (cls.of(np.where(np.isnan(gaps), np.nan, one)).mean for one in (rows, base))
        return cls.of(gaps)._replace(mean=first - second)

    def at(self, places: np.ndarray) -> "_Samples":
        return _Samples(*(column[places] for column in self))


def t_test(values: "pd.Series", base: "pd.Series | None" = None, paired: bool = False) -> Mean:
    """Their mean by Student's test, or that minus the base's by Welch's. `paired` goes by the index."""
    given = [values] if base is None else values.align(base, join="inner") if paired else [values, base]
    rows = [np.asarray(one, float)[None] for one in given]
    samples = [_Samples.paired(*rows)] if paired and rows[1:] else [*map(_Samples.of, rows)]
    return Mean(*(column[0] for column in _t_tests(samples)))


def _t_tests(samples: Sequence[_Samples]) -> tuple[np.ndarray, ...]:
    """A column for each of Mean's fields. Of two sets of samples, the second is subtracted."""
    from scipy import stats

    centre = samples[0].mean - sum(one.mean for one in samples[1:])
    with np.errstate(invalid="ignore", divide="ignore"):
        square = np.sum([one.variance / one.size for one in samples], 0)
        degrees = square**2 / sum((one.variance / one.size) ** 2 / (one.size - 1) for one in samples)
        p = 2 * stats.t.sf(abs(centre) / square**0.5, degrees)
    # Seeds that all agree show no spread to test against.
    half = np.where(square == 0, 0, half_width(square**0.5, degrees))
    return centre, centre - half, centre + half, p, degrees


def corrected(ps: Sequence[float]) -> np.ndarray:
    """By Benjamini and Hochberg's method. A NaN is no test: it stays, and does not count."""
    from scipy import stats

    qs = np.array(ps, float)
    if (tested := ~np.isnan(qs)).any():
        qs[tested] = stats.false_discovery_control(qs[tested])
    return qs


def mean_intervals(values: np.ndarray, measure: str) -> tuple[np.ndarray, ...]:
    """For each row, less its NaNs: its size, its mean, and the two ends of Student's interval."""
    return share_intervals(values) if _are_shares(measure, values) else _plain_intervals(values)


def share_intervals(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """The same for a share, whose interval is taken on the logit scale, by the delta method.

    So it stays within 0 and 1, and near either, where seeds are skewed, it covers the truth more often than
    the plain one does.
    """
    from scipy.special import expit, logit

    size, mean, low, high = _plain_intervals(values.clip(0, 1))
    varies = (high > mean) & (mean > 0) & (mean < 1)
    centre = mean[varies]
    half = (high[varies] - centre) / (centre * (1 - centre))
    low[varies] = np.minimum(expit(logit(centre) - half), centre)
    high[varies] = np.maximum(expit(logit(centre) + half), centre)
    return size, mean, low.clip(0, 1), high.clip(0, 1)


def _plain_intervals(values: np.ndarray) -> tuple[np.ndarray, ...]:
    samples = _Samples.of(values)
    mean, low, high, _, _ = _t_tests([samples])
    return samples.size, mean, low, high


def _are_shares(measure: str, values: np.ndarray) -> bool:
    """A user's measure may be named like a share and yet be in percent."""
    return is_share(measure) and not ((values < -_ROUNDING) | (values > 1 + _ROUNDING)).any()


def summarise_arms(runs: "pd.DataFrame", measures: Sequence[str]) -> "pd.DataFrame":
    """Each arm's mean with Student's interval, from a table that has `arm`, `seed` and a row a run.

    A share's interval is taken on the logit scale, and so stays within 0 and 1.
    """
    import pandas as pd

    rows: list[tuple[Any, ...]] = []
    for measure in _checked(runs, measures):
        arms, values = _by_seed(runs, measure)
        rows += zip([measure] * len(arms), arms, *mean_intervals(values, measure), strict=True)
    return pd.DataFrame(rows, columns=["measure", "arm", "seeds", "mean", "low", "high"])


def compare_arms(runs: "pd.DataFrame", measures: Sequence[str], paired: bool = False) -> "pd.DataFrame":
    """Each arm's mean minus each earlier arm's, with Welch's interval and `p`, from a table like the above.

    `q` is p after Benjamini and Hochberg's correction for all the rows, and a difference `stands` if that is
    under 0.05. If it does not, `more_seeds` is how many each arm would need besides, for an 80% chance that
    a true difference of this size stands. `paired` takes the differences seed by seed, which suits forks of
    the same runs. The interval of a difference of shares is cut at -1 and 1.
    """
    import pandas as pd

    rows: list[tuple[Any, ...]] = []
    for measure in _checked(runs, measures):
        arms, values = _by_seed(runs, measure)
        (versus, arm), each = np.triu_indices(len(arms), 1), _Samples.of(values)
        samples = (
            [_Samples.paired(values[arm], values[versus])] if paired else [each.at(arm), each.at(versus)]
        )
        spread = np.sum([one.variance for one in samples], 0)
        seeds = np.min([one.size for one in samples], 0)
        *interval, p, _ = _t_tests(samples)
        if _are_shares(measure, values):  # The truth is within these limits, so no coverage is lost.
            interval = [column.clip(-1, 1) for column in interval]
        rows += zip([measure] * len(arm), arms[arm], arms[versus], *interval, p, spread, seeds, strict=True)
    table = pd.DataFrame(
        rows, columns=["measure", "arm", "versus", "difference", "low", "high", "p", "spread", "seeds"]
    )
    table["q"] = corrected(table.p)
    table["stands"] = table.q < FALSE_DISCOVERY_RATE
    table["more_seeds"] = np.nan
    if len(undecided := table[table.q >= FALSE_DISCOVERY_RATE]):
        effects = abs(undecided.difference) / undecided.spread**0.5
        needed = _seeds_for(effects.to_numpy(), 1 if paired else 2, FALSE_DISCOVERY_RATE / table.p.count())
        table["more_seeds"] = np.maximum(needed - undecided.seeds, 1)
    return table.drop(columns=["spread", "seeds"])


def _seeds_for(effects: np.ndarray, samples: int, level: float) -> np.ndarray:
    """By the noncentral t distribution. It is infinite beyond ten thousand.

    It finds the least effect that each number of seeds would show, which serves for every comparison.
    """
    from scipy import stats

    seeds = np.unique(np.geomspace(2, 10_000, 150).round())
    degrees = samples * (seeds - 1)
    critical = stats.t.isf(level / 2, degrees)
    # The noncentrality that has the power, as a multiple of the critical value, by bisection.
    low, high = np.ones_like(seeds), np.full_like(seeds, 2)
    for _ in range(20):
        middle = (low + high) / 2
        enough = stats.nct.sf(critical, degrees, np.minimum(middle * critical, _MOST_NONCENTRAL)) >= _POWER
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    least = high * critical / seeds**0.5
    return np.append(seeds, np.inf)[np.searchsorted(-least, -effects)]


def _checked(runs: "pd.DataFrame", measures: Sequence[str]) -> list[str]:
    measures = name_list(measures)
    known_names(["arm", "seed", *measures], runs.columns, "the table has no column")
    if runs.duplicated(["arm", "seed"]).any():
        raise UsageError("the table has several rows for one arm and seed: choose one generation first")
    return measures


def _by_seed(runs: "pd.DataFrame", measure: str) -> tuple[np.ndarray, np.ndarray]:
    """The arms that have the measure, and its values as [arms, seeds]."""
    known = runs.dropna(subset=measure)
    (rows, arms), (columns, seeds) = known.arm.factorize(), known.seed.factorize()
    values = np.full((len(arms), len(seeds)), np.nan)
    values[rows, columns] = known[measure].to_numpy(float)
    return np.asarray(arms), values
