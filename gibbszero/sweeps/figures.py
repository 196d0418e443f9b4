"""Drawing arms on Matplotlib axes. Each function takes a table such as `load_sweep` gives."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from gibbszero.sweeps.comparison import half_width, summarise_arms
from gibbszero.sweeps.labels import label_of, plain, value_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's, which stay apart under each kind of colour blindness, with grey for their yellow."""
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_ENOUGH_SEEDS = 5


def band_meaning(table: "pd.DataFrame") -> str:
    """What the bands of `draw_arms` show for this table, in words for a caption."""
    return "the range of the seeds" if _has_few_seeds(table) else "95% intervals of the mean"


def draw_arms(axis: "Axes", table: "pd.DataFrame", measure: str, x: str = "generation") -> None:
    """Each arm's mean, a thin line for each seed, and a band. Runs are interpolated where their x differ.

    The band is the mean's 95% interval. If any arm has fewer than five seeds, that would swamp the figure,
    so it is the range of the seeds instead.
    """
    import pandas as pd
    from matplotlib.collections import LineCollection

    styles, few = zip(itertools.cycle(COLOURS), itertools.cycle(_DASHES)), _has_few_seeds(table)
    for (arm, rows), (colour, dashes) in zip(table.groupby("arm", sort=False), styles, strict=False):
        runs = [run[[x, measure]].to_numpy(float) for _, run in rows.dropna(subset=measure).groupby("seed")]
        if not runs:
            continue
        at = max(runs, key=lambda run: run[:, 0].max())[:, 0]
        values = pd.DataFrame([np.interp(at, run[:, 0], run[:, 1], np.nan, np.nan) for run in runs])
        mean, half = values.mean(), half_width(values.sem(), values.count() - 1)
        marker = "." if len(at) < 12 else None
        axis.plot(at, mean, linestyle=dashes, color=colour, linewidth=2, label=plain(arm), marker=marker)
        band = (values.min(), values.max()) if few else (mean - half, mean + half)
        axis.fill_between(at, *band, color=colour, alpha=0.12, linewidth=0)
        axis.add_collection(
            LineCollection(runs, colors=colour, linewidths=0.5, alpha=min(0.5, 2 / len(runs)))
        )
    low, high = table[measure].min(), table[measure].max()
    if high > low:
        axis.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    axis.set_xlabel(plain(label_of(x)))
    axis.locator_params("x", integer=True, nbins=5)
    _measure_on(axis, "y", measure)


def draw_finals(axis: "Axes", runs: "pd.DataFrame", measure: str, arms: Sequence[str] = ()) -> None:
    """From a table with a row for each run: each seed as a ring, and each arm's mean and 95% interval.

    Give `arms` in the order of `draw_arms`, if some have no finished run, and each keeps its colour.
    """
    arms, means = list(arms) or list(runs.arm.unique()), summarise_arms(runs, [measure]).set_index("arm")
    for (place, arm), colour in zip(enumerate(arms), itertools.cycle(COLOURS), strict=False):
        if arm in means.index:
            values, (mean, high) = runs[measure][runs.arm == arm], means.loc[arm, ["mean", "high"]]
            axis.plot(values, [place + 0.2] * len(values), "o", color=colour, markersize=4, fillstyle="none")
            axis.errorbar(mean, place, xerr=high - mean, fmt="s", color=colour, markersize=5, capsize=3)
    axis.set_yticks(range(len(arms)), [plain(arm) for arm in arms], fontsize="small")
    axis.set_ylim(len(arms) - 0.4, -0.6)
    axis.locator_params("x", nbins=5)
    _measure_on(axis, "x", measure)


def draw_grid(axis: "Axes", runs: "pd.DataFrame", measure: str, across: str, down: str) -> None:
    """From a table with a row for each run: a heat map of the mean over seeds, by two settings' columns."""
    label = label_of(measure)
    means = runs.groupby([down, across])[measure].mean().unstack().astype(float) * label.scale
    image = axis.imshow(means, cmap="cividis", aspect="auto")
    for (row, column), value in np.ndenumerate(means):
        if means.size <= 100 and not np.isnan(value):
            ink = "black" if value > np.mean(image.get_clim()) else "white"
            axis.text(column, row, f"{value:.3g}", ha="center", va="center", color=ink, fontsize="small")
    axis.set_xticks(range(means.shape[1]), [plain(value_text(value)) for value in means.columns])
    axis.set_yticks(range(means.shape[0]), [plain(value_text(value)) for value in means.index])
    axis.set(xlabel=plain(label_of(across)), ylabel=plain(label_of(down)))
    axis.figure.colorbar(image, ax=axis, label=plain(label))


def _has_few_seeds(table: "pd.DataFrame") -> bool:
    return bool(table.groupby("arm").seed.nunique().min() < _ENOUGH_SEEDS)


def _measure_on(axis: "Axes", side: str, measure: str) -> None:
    label, own = label_of(measure), getattr(axis, f"{side}axis")
    own.set_label_text(plain(label))
    if label.scale != 1:
        own.set_major_formatter(lambda value, _: f"{round(value * label.scale, 6):g}")
    axis.grid(alpha=0.25)
    axis.spines[["top", "right"]].set_visible(False)
