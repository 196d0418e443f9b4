"""A sweep's report: each arm's curve over seeds, and tables of where the arms end."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gibbszero.buckets.folders import fetched
from gibbszero.buckets.results import publish
from gibbszero.choices import AXES
from gibbszero.errors import UsageError, suggestion
from gibbszero.evaluation.reports import FORMATS, add_caveats, check_figure
from gibbszero.files import is_writable, write_text
from gibbszero.sweeps import folder
from gibbszero.sweeps.caveats import caveats
from gibbszero.sweeps.comparison import compare_arms, summarise_arms
from gibbszero.sweeps.layout import sweep_figure
from gibbszero.sweeps.results import final_values, load_sweep, measures_named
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
    """Saves the figure, by default as `report.png`, `.svg` and `.pdf`, and the tables in the sweep.

    They are `arms.csv`, `.md` and `.tex`, and `differences.csv`. If the sweep is read-only, they go beside
    the figure.

    Args:
      against: `generations`, `evaluations` or `time`.
      measures: the metrics to show; by default the study's.
    """
    import matplotlib

    sweep = fetched(sweep, "metrics")
    path = check_figure(out or sweep / "report.png", against)
    table, manifest = load_sweep(sweep), folder.read_manifest(sweep)
    known = [name for name in table.select_dtypes("number") if name != "seed" and table[name].notna().any()]
    shown: list[str] = []
    for name in measures or manifest["measures"]:
        # A study's names are in lower case, whatever its file has.
        if not (found := measures_named(name, known, exactly=bool(measures))):
            hint = suggestion(name, known) or f": they have {', '.join(known)}"
            raise UsageError(f"no run of {sweep} has the measure {name}{hint}. Choose others with --measures")
        shown += [one for one in found if one not in shown]
    shown = shown or [name for name in _USUAL_MEASURES if name in known][:6]
    if not measures and "elo" in known and "elo" not in shown:
        shown.append("elo")

    ends = final_values(table, shown, manifest["last"])
    figure = sweep_figure(sweep.resolve().name, table, ends, shown, AXES[against])
    add_caveats(figure, caveats(sweep, table, shown))
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # Journals refuse the default's Type 3 fonts.
        for target in [path] if out else map(path.with_suffix, FORMATS):
            figure.savefig(target, dpi=110)
            publish(target)

    result = SweepReport(figure, summarise_arms(ends, shown), compare_arms(ends, shown), manifest["last"])
    tables = tables_folder(sweep, path)
    result.arms.to_csv(tables / "arms.csv", index=False)
    result.differences.to_csv(tables / "differences.csv", index=False)
    for form, suffix in (("markdown", "md"), ("latex", "tex")):
        write_text(tables / f"arms.{suffix}", paper_table(ends, shown, form))
    for file in (*tables.glob("arms.*"), tables / "differences.csv"):
        publish(file)
    return result


def tables_folder(sweep: Path, figure: Path) -> Path:
    return sweep if is_writable(sweep) else figure.parent
