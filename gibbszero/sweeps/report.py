"""A sweep's report: each arm's curve over seeds, and tables of where the arms end."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gibbszero.buckets.folders import fetched
from gibbszero.buckets.results import publish
from gibbszero.choices import PANELS
from gibbszero.errors import UsageError, suggestion
from gibbszero.evaluation.figures import (
    FORMATS,
    axis_advice,
    checked_path,
    checked_size,
    save_figure,
    x_column,
)
from gibbszero.evaluation.labels import checked_text, known_names, label_of, name_list, refuse_twins
from gibbszero.files import is_writable, write_text
from gibbszero.runs.stopping import Limits
from gibbszero.sweeps import folder
from gibbszero.sweeps.caveats import caveats
from gibbszero.sweeps.comparison import compare_arms, summarise_arms
from gibbszero.sweeps.curves import FRONTIER_COLUMNS, direction, frontier
from gibbszero.sweeps.labels import chosen
from gibbszero.sweeps.layout import Choices, sweep_figure
from gibbszero.sweeps.results import final_values, load_sweep, measures_named
from gibbszero.sweeps.study import cell_name
from gibbszero.sweeps.tables import paper_table

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_USUAL_MEASURES = (
    "elo",
    "exploitable_openings",
    "perfect_share_hard",
    "value_sign_accuracy",
    "opening_merged_entropy",
    "loss",
    "black_win_rate",
    "game_length",
)
_log = logging.getLogger("gibbszero")


class SweepReport(NamedTuple):
    figure: "Figure"
    arms: "pd.DataFrame"
    differences: "pd.DataFrame"
    last: int
    frontier: "pd.DataFrame"
    caption: str


def report_sweep(
    sweep: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    against: str | None = None,
    measures: Sequence[str] = (),
    *,
    arms: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    size: tuple[float, float] | None = None,
    panels: Sequence[str] = (),
    better: Mapping[str, str] | None = None,
    log: bool | None = None,
) -> SweepReport:
    """Saves the figure, by default as `report.png`, `.svg` and `.pdf`, and the tables in the sweep.

    They are `arms.csv`, `.md` and `.tex`, `differences.csv` and `frontier.csv`. If the sweep is read-only,
    they go beside the figure. The result has `figure`, `caption`, `arms`, `differences` and `frontier`.

    Args:
      against: `generations`, `evaluations`, `flops` or `time`. By default the compute that limits every arm,
        or else generations.
      measures: the metrics to show; by default the study's.
      arms: those to show, in order. Differences are from the first.
      labels: plain text for any arm, measure, setting or x axis, by its name. `arm:NAME` is only an arm.
      title: by default the sweep's name and the caption, or nothing if `size` is given.
      size: the width and height in inches.
      panels: each measure's, of `curves`, `finals`, `grid` and `frontier`. By default its curves, against
        `flops` its frontier, and its grid or final values, or the first of those that fit in `size`.
      better: `higher` or `lower` for a measure, by its name, so that one of your own has a frontier.
      log: whether x has a log scale. By default `flops` has, and `evaluations` if the arms differ tenfold.
    """
    sweep = fetched(sweep, "metrics")
    path, size = checked_path(out or sweep / "report.png"), checked_size(size)
    title = title if title is None else checked_text(title, "the title")
    arms, panels = name_list(arms), known_names(panels, PANELS, "there is no panel")
    table, labels = chosen(load_sweep(sweep), arms, labels)
    manifest = folder.read_manifest(sweep)
    x = x_column(_usual_axis(table, manifest["arms"].values()) if against is None else against)
    _check_axis(table, x)
    shown = _shown(sweep, table, name_list(measures), manifest["measures"])
    refuse_twins({name: labels.get(name, name) for name in shown})
    better = _directions(shown, better or {})

    ends = final_values(table, shown, manifest["last"])
    choices = Choices(labels, arms, panels, better, title, size, log)
    figure, caption = sweep_figure(sweep.resolve().name, table, ends, shown, x, choices)
    for note in caveats(sweep, table, shown, arms):
        _log.warning("%s", note)
    for target in [path] if out else map(path.with_suffix, FORMATS):
        save_figure(figure, target)

    found = {
        "arms": summarise_arms(ends, shown),
        "differences": compare_arms(ends, shown),
        "frontier": _frontiers(table, better, x),
    }
    texts = {}
    for name, rows in found.items():
        rows["measure"] = rows.measure.map(lambda measure: labels.get(measure, measure))
        for column in {"arm", "versus"} & set(rows):
            rows[column] = rows[column].map(labels.arm)
        texts[f"{name}.csv"] = rows.to_csv(index=False, lineterminator="\n")
    for form, suffix in (("markdown", "md"), ("latex", "tex")):
        texts[f"arms.{suffix}"] = paper_table(ends, shown, form, labels=labels)
    for name, text in texts.items():
        write_text(tables_folder(sweep, path) / name, text)
        publish(tables_folder(sweep, path) / name)
    return SweepReport(figure=figure, last=manifest["last"], caption=caption, **found)


def _usual_axis(table: "pd.DataFrame", rules: Collection[Limits]) -> str:
    for unit in ("flops", "evaluations"):
        if all(rule.get(unit) is not None for rule in rules) and unit in table and table[unit].notna().all():
            return unit
    return "generations"


def _check_axis(table: "pd.DataFrame", x: str) -> None:
    counts = table.reindex(columns=["arm", "seed", x]).groupby(["arm", "seed"], sort=False)[x].count()
    if lacking := [cell_name(*cell) for cell in counts.index[counts == 0]]:
        others = f", nor have {len(lacking) - 1} more runs" if lacking[1:] else ""
        raise UsageError(f"{lacking[0]} has no metric {x}{others}: {axis_advice(x)}")


def _shown(sweep: Path, table: "pd.DataFrame", asked: list[str], studys: list[str]) -> list[str]:
    """The measures that were asked for, or else the study's or the usual ones, with Elo if it is known."""
    known = [name for name in table.select_dtypes("number") if name != "seed" and table[name].notna().any()]
    shown: list[str] = []
    for name in asked or studys:
        # A study's names are in lower case, whatever its file has.
        if not (found := measures_named(name, known, exactly=bool(asked))):
            hint = suggestion(name, known) or f": they have {', '.join(known)}"
            if name == "elo":
                hint = " until the sweep is rated"
            raise UsageError(f"no run of {sweep} has the measure {name}{hint}. Choose others with --measures")
        shown += [one for one in found if one not in shown]
    shown = shown or [name for name in _USUAL_MEASURES if name in known][:6]
    if not asked and "elo" in known and "elo" not in shown:
        shown.append("elo")
    if not shown:
        raise UsageError(f"{sweep} has none of the usual measures yet: choose some with --measures")
    return shown


def _directions(shown: list[str], better: Mapping[str, str]) -> dict[str, str]:
    """Whether higher or lower is better, for each measure of which that is known."""
    if not isinstance(better, Mapping):
        raise UsageError(f"better must be a dict from a measure to higher or lower, not {better!r}")
    known_names(list(better), shown, "the report does not show the measure")
    directed = [name for name in shown if name in better or label_of(name).better]
    return {name: direction(name, better.get(name)) for name in directed}


def _frontiers(table: "pd.DataFrame", better: Mapping[str, str], x: str) -> "pd.DataFrame":
    import pandas as pd

    found = [frontier(table, measure, x, way) for measure, way in better.items()]
    rows = [row for one in found for row in one.itertuples(index=False, name=None)]
    return pd.DataFrame(rows, columns=["measure", x, *FRONTIER_COLUMNS])


def tables_folder(sweep: Path, figure: Path) -> Path:
    return sweep if is_writable(sweep) else figure.parent
