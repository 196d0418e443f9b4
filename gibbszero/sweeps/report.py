"""A sweep's report: each arm's curve over seeds, and tables of where the arms end."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gibbszero.choices import AXES
from gibbszero.config.settings import plain_name
from gibbszero.errors import UsageError, suggestion
from gibbszero.evaluation.reports import add_caveats, check_figure
from gibbszero.files import as_path, is_writable
from gibbszero.sweeps import folder
from gibbszero.sweeps.caveats import caveats
from gibbszero.sweeps.comparison import compare_arms, half_width, summarise_arms
from gibbszero.sweeps.results import final_values, load_sweep

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_USUAL_MEASURES = (
    "perfect_share_hard",
    "value_sign_accuracy",
    "opening_merged_entropy",
    "loss",
    "black_win_rate",
    "game_length",
)


class SweepReport(NamedTuple):
    figure: "Figure"
    arms: "pd.DataFrame"
    differences: "pd.DataFrame"
    last: int


def report_sweep(
    sweep: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    against: str = "generations",
    measures: Sequence[str] = (),
) -> SweepReport:
    """Saves the figure, by default as `report.png`, and `arms.csv` and `differences.csv` in the sweep.

    If the sweep is read-only, the tables go beside the figure.

    Args:
      against: `generations`, `evaluations` or `time`.
      measures: the metrics to show; by default the study's.
    """
    from matplotlib.figure import Figure

    sweep = as_path(sweep)
    path = check_figure(out or sweep / "report.png", against)
    table, manifest = load_sweep(sweep), folder.read_manifest(sweep)
    known = [name for name in table.select_dtypes("number") if name != "seed" and table[name].notna().any()]
    shown = list(dict.fromkeys(map(plain_name, measures or manifest["measures"])))
    for name in shown:
        if name not in known:
            hint = suggestion(name, known) or f": they have {', '.join(known)}"
            raise UsageError(f"no run of {sweep} has the measure {name}{hint}. Choose others with --measures")
    shown = shown or [name for name in _USUAL_MEASURES if name in known]

    columns = 2 if len(shown) == 4 else min(3, len(shown))
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(4.6 * columns + 2, 3.3 * rows + 0.4), layout="constrained")
    figure.suptitle(f"{sweep.resolve().name}: means, with 95% intervals over seeds", parse_math=False)
    for index, name in enumerate(shown):
        draw_arms(figure.add_subplot(rows, columns, index + 1, title=name), table, name, AXES[against])
    lines = {line.get_label(): line for axis in figure.axes for line in axis.lines}
    seeds = table.groupby("arm").seed.nunique()
    figure.legend(lines.values(), [f"{arm} (n = {seeds[arm]})" for arm in lines], loc="outside right center")
    add_caveats(figure, caveats(sweep, table))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)

    ends = final_values(table, shown, manifest["last"])
    result = SweepReport(figure, summarise_arms(ends, shown), compare_arms(ends, shown), manifest["last"])
    result.arms.to_csv(tables_folder(sweep, path) / "arms.csv", index=False)
    result.differences.to_csv(tables_folder(sweep, path) / "differences.csv", index=False)
    return result


def tables_folder(sweep: Path, figure: Path) -> Path:
    return sweep if is_writable(sweep) else figure.parent


def draw_arms(axis: "Axes", table: "pd.DataFrame", measure: str, x: str = "generation") -> None:
    """Each arm's mean over its seeds, and a 95% band. Runs are interpolated where their x differ."""
    import pandas as pd

    styles = itertools.cycle(itertools.product(("-", "--", ":", "-."), range(10)))
    for (arm, rows), (dashes, colour) in zip(table.groupby("arm", sort=False), styles, strict=False):
        runs = [run for _, run in rows.dropna(subset=measure).groupby("seed")]
        if not runs:
            continue
        at = max(runs, key=lambda run: run[x].max())[x].to_numpy()
        values = pd.DataFrame([np.interp(at, r[x], r[measure].astype(float), np.nan, np.nan) for r in runs])
        mean, half = values.mean(), half_width(values.sem(), values.count() - 1)
        axis.plot(at, mean, dashes, color=f"C{colour}", label=arm, marker="." if len(at) < 12 else None)
        axis.fill_between(at, mean - half, mean + half, color=f"C{colour}", alpha=0.15, linewidth=0)
    low, high = table[measure].min(), table[measure].max()
    if high > low:  # With few seeds, a band can be far wider than anything that was seen.
        axis.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))
    axis.set_xlabel(x)
    axis.grid(alpha=0.3)
    axis.locator_params("x", integer=True, nbins=6)
