"""Drawing arms on Matplotlib axes. Each function takes a table such as `load_sweep` gives."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gibbszero.evaluation.figures import set_measure, set_x
from gibbszero.evaluation.labels import Labels, known_names, label_of, name_list, plain
from gibbszero.sweeps.comparison import mean_intervals, summarise_arms
from gibbszero.sweeps.curves import arm_curves, contenders, frontier
from gibbszero.sweeps.labels import chosen, value_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's, which stay apart under each kind of colour blindness, with grey for their yellow."""
_YELLOW = "#F0E442"
_DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
_MARKERS = "osD^vPX"
_ENOUGH_SEEDS = 5
_MOST_MARKED = 12


def band_meaning(table: "pd.DataFrame") -> str:
    """What the bands of `draw_arms` show for this table, in words for a caption."""
    return "the range of the seeds" if _has_few_seeds(table) else "95% intervals of the mean"


def draw_arms(
    axis: "Axes",
    table: "pd.DataFrame",
    measure: str,
    x: str = "generation",
    *,
    arms: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    log: bool | None = None,
) -> None:
    """Each arm's mean, a thin line for each seed, and a band. Runs are interpolated where their x differ.

    The band is the mean's 95% interval. If any arm has fewer than five seeds, that would swamp the figure,
    so it is the range of the seeds instead. `arms`, `labels` and `log` are as in `report_sweep`.
    """
    from matplotlib.collections import LineCollection

    table, labels = chosen(table, arms, labels)
    curves, styles, few = arm_curves(table, measure, x), _styles(table.arm.unique()), _has_few_seeds(table)
    log = is_log(table, x, log)
    least = 0 if log else -np.inf
    for arm, (runs, at, values) in curves.items():
        at, values, colour = at[at > least], values[at > least], styles[arm]["color"]
        _, mean, low, high = mean_intervals(values, measure)
        if few:
            low, high = np.nanmin(values, 1), np.nanmax(values, 1)
        style = styles[arm] if len(at) < _MOST_MARKED else styles[arm] | {"marker": None}
        axis.plot(at, mean, **style, label=plain(labels.arm(arm)))
        if len(at) == 1:
            axis.vlines(at, low, high, color=colour, linewidth=1)
        else:
            axis.fill_between(at, low, high, color=colour, alpha=0.12, linewidth=0)
            seeds = [run[run[:, 0] > least] for run in runs]
            alpha = min(0.4, 2 / len(runs))
            axis.add_collection(LineCollection(seeds, colors=colour, linewidths=0.4, alpha=alpha))
    if any(len(curve.at) > 1 for curve in curves.values()):
        frame(axis, table[measure][table[x] > least])
    set_x(axis, x, labels, log)
    _set_measure(axis, "y", measure, labels)


def draw_frontier(
    axis: "Axes",
    table: "pd.DataFrame",
    measure: str,
    x: str = "flops",
    better: str | None = None,
    *,
    arms: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    log: bool | None = None,
) -> None:
    """The `frontier` as a yellow staircase, over each arm's mean, which is marked where it is the best.

    Of more than eight arms, only those on the frontier have a colour and a label.
    """
    table, labels = chosen(table, arms, labels)
    best, styles = frontier(table, measure, x, better), _styles(table.arm.unique())
    curves = arm_curves(contenders(table), measure, x)
    log = is_log(table, x, log)
    for arm, (_, at, values) in curves.items():
        at, mean, steps = at[at > 0], np.nanmean(values[at > 0], 1), best[x][best.arm == arm]
        if len(steps) or len(styles) <= len(COLOURS):
            marked = np.flatnonzero(np.isin(at, steps) | (len(at) == 1))
            few = marked[:: len(marked) // 6 + 1].tolist()
            axis.plot(at, mean, **styles[arm], markevery=few, linewidth=1, label=plain(labels.arm(arm)))
        else:
            axis.plot(at, mean, color="0.8", linewidth=0.5, marker="." if len(at) == 1 else None, zorder=1)
    if len(best):
        end = max(curve.at[-1] for curve in curves.values())
        stairs = [*best[x], end], [*best["mean"], best["mean"].iloc[-1]]
        name = plain(labels.column("frontier"))
        axis.step(*stairs, where="post", color=_YELLOW, linewidth=4, zorder=1.5, label=name)
    set_x(axis, x, labels, log)
    _set_measure(axis, "y", measure, labels)


def draw_finals(
    axis: "Axes",
    runs: "pd.DataFrame",
    measure: str,
    arms: Sequence[str] = (),
    *,
    labels: Mapping[str, str] | None = None,
) -> None:
    """From a table with a row for each run: each seed as a ring, and each arm's mean and 95% interval.

    `arms` chooses and orders them. If it has every arm of the table, it may have others too, such as those
    with no finished run, so that each keeps the colour that `draw_arms` gives it.
    """
    means = summarise_arms(runs, [measure]).astype({"arm": str}).set_index("arm")
    seeds = {str(arm): values for arm, values in runs.groupby("arm", sort=False)[measure]}
    names = name_list(arms) or list(seeds)
    if not set(seeds) <= set(names):
        known_names(names, list(seeds), "there are no results for the arm")
    labels = Labels.checked(labels, runs.columns, dict.fromkeys([*seeds, *names]))
    for place, (arm, style) in enumerate(_styles(names).items()):
        if arm in means.index:
            colour, (mean, low, high) = style["color"], means.loc[arm, ["mean", "low", "high"]]
            axis.plot(seeds[arm], [place + 0.3] * len(seeds[arm]), "o", color=colour, ms=3, fillstyle="none")
            axis.errorbar(mean, place, xerr=[[mean - low], [high - mean]], fmt="s", color=colour, capsize=2)
    axis.set_yticks(range(len(names)), [plain(labels.arm(arm)) for arm in names], fontsize="small")
    axis.set_ylim(len(names) - 0.4, -0.6)
    axis.locator_params("x", nbins=4)
    _set_measure(axis, "x", measure, labels)


def draw_grid(
    axis: "Axes",
    runs: "pd.DataFrame",
    measure: str,
    across: str,
    down: str,
    *,
    arms: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
) -> None:
    """From a table with a row for each run: a heat map of the mean over seeds, by two settings' columns.

    Numbers are sorted. Other values, or all if `arms` is given, go in the order of the arms.
    """
    runs, labels = chosen(runs, arms, labels)
    known_names([measure, across, down], runs.columns, "the table has no column")
    means = runs.groupby([down, across])[measure].mean().unstack().astype(float) * label_of(measure).scale
    rows, columns = (in_order(runs[setting], arms) for setting in (down, across))
    means = means.iloc[_places(rows, means.index), _places(columns, means.columns)]
    image = axis.imshow(means, cmap="cividis", aspect="auto")
    for (row, column), value in np.ndenumerate(means):
        if means.size <= 100 and not np.isnan(value):
            ink = "black" if value > np.mean(image.get_clim()) else "white"
            text = _cell_text(value, largest=np.abs(image.get_clim()).max())
            axis.text(column, row, text, ha="center", va="center", color=ink, fontsize="small")
    axis.set_xticks(range(means.shape[1]), [plain(value_text(value)) for value in means.columns])
    axis.set_yticks(range(means.shape[0]), [plain(value_text(value)) for value in means.index])
    axis.set(xlabel=plain(labels.column(across)), ylabel=plain(labels.column(down)))
    axis.figure.colorbar(image, ax=axis, label=plain(labels.column(measure)))


def in_order(column: "pd.Series", arms: Sequence[str]) -> list[Any]:
    """A setting's values, each once. Numbers are sorted, unless the arms were given an order."""
    values = list(column.dropna().unique())
    return sorted(values) if column.dtype.kind in "biuf" and not len(arms) else values


def is_log(table: "pd.DataFrame", x: str, asked: bool | None) -> bool:
    """Unless asked otherwise, FLOPs are on a log scale, and so are evaluations if arms differ tenfold."""
    if asked is not None:
        return asked
    if x == "evaluations":
        ends = table.groupby("arm")[x].max()
        return bool(ends.max() >= 10 * ends[ends > 0].min())
    return x == "flops"


def frame(axis: "Axes", values: "pd.Series") -> None:
    """Fits the y axis to these, and not to a band, which is vast where few runs have got so far."""
    low, high = values.min(), values.max()
    if high > low:
        axis.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))


def _styles(arms: Sequence[Any]) -> dict[Any, dict[str, Any]]:
    return {
        arm: {
            "color": COLOURS[place % len(COLOURS)],
            "linestyle": _DASHES[place % len(_DASHES)],
            "marker": _MARKERS[place % len(_MARKERS)],
        }
        for place, arm in enumerate(arms)
    }


def _places(values: list[Any], index: "pd.Index") -> list[int]:
    return [list(index).index(value) for value in values if value in list(index)]


def _cell_text(value: float, largest: float) -> str:
    """With the decimals that give a heat map's largest value three figures."""
    form = f"z.{max(2 - math.floor(math.log10(largest)), 0)}f" if 1e-3 <= largest < 1e5 else ".3g"
    return format(value, form).replace("-", "\N{MINUS SIGN}")


def _has_few_seeds(table: "pd.DataFrame") -> bool:
    return bool(table.groupby("arm").seed.nunique().min() < _ENOUGH_SEEDS)


def _set_measure(axis: "Axes", side: str, measure: str, labels: Labels) -> None:
    set_measure(axis, side, labels.column(measure), label_of(measure).scale)
