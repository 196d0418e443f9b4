"""Which panels a sweep's figure has, and where."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gibbszero.sweeps.figures import COLOURS, band_meaning, draw_arms, draw_finals, draw_grid
from gibbszero.sweeps.labels import label_of, plain, value_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_PANELS = 4
_WIDTH, _HEIGHT = 3.9, 3.0  # Of a panel, in inches.


def sweep_figure(
    title: str, table: "pd.DataFrame", ends: "pd.DataFrame", measures: Sequence[str], x: str
) -> "Figure":
    """For each measure, its course and then where the arms end. `ends` has a row for each finished run.

    A grid over two settings has a panel for each value of one, and a heat map. More arms than there are
    colours get no curves.
    """
    from matplotlib.figure import Figure

    grid, along = _grid(table), _line(table)
    if along:
        values = dict(zip(table.arm, table[along].map(value_text), strict=True))
        table, ends = (rows.assign(arm=rows.arm.map(values)) for rows in (table, ends))
    varied = grid[0] if grid else along
    setting = plain(label_of(varied)) if varied else None
    parts = {"": table}
    if grid:
        ends = ends.merge(table[["arm", *grid]].drop_duplicates(), on="arm")
        named = table.assign(arm=table[grid[0]].map(value_text))
        parts = {f"{label_of(grid[1])} {value_text(value)}": rows for value, rows in named.groupby(grid[1])}
    if len(parts) > _MOST_PANELS or any(rows.arm.nunique() > len(COLOURS) for rows in parts.values()):
        parts = {}
    abreast = min(len(measures), max(_MOST_PANELS // (len(parts) + 1), 1))
    rows, columns = -(-len(measures) // abreast), abreast * (len(parts) + 1)
    height = _HEIGHT if grid else max(_HEIGHT, 0.22 * table.arm.nunique())
    figure = Figure(figsize=(max(_WIDTH * columns, 7.5), height * rows + 1), layout="constrained")
    places, lines = figure.add_gridspec(rows, columns), dict[Any, Any]()
    for number, measure in enumerate(measures):
        row, first, shared = number // abreast, number % abreast * (len(parts) + 1), None
        has_course = table.groupby(["arm", "seed"])[measure].count().max() > 1
        for column, (heading, part) in enumerate(parts.items() if has_course else (), first):
            shared = figure.add_subplot(places[row, column], title=plain(heading), sharey=shared)
            draw_arms(shared, part, measure, x)
            lines |= {line.get_label(): line for line in shared.lines}
        if shared and (spread := table[measure].max() - table[measure].min()):
            shared.set_ylim(table[measure].min() - 0.05 * spread, table[measure].max() + 0.05 * spread)
        last = figure.add_subplot(
            places[row, (first + len(parts) if has_course else first) : first + len(parts) + 1]
        )
        if not len(ends):
            last.set_axis_off()
            last.text(0.5, 0.5, "No run is finished", ha="center", transform=last.transAxes)
        elif grid:
            draw_grid(last, ends, measure, *grid)
        else:
            draw_finals(last, ends, measure, list(table.arm.unique()))
            last.set_ylabel(setting or "")

    seeds = table.groupby("arm").seed.nunique()
    count = f"{seeds.max()} seeds" if seeds.max() > 1 else "1 seed"
    if seeds.min() < seeds.max():
        count = f"{seeds.min()} to {count}"
    curves = f"Thin lines are seeds, and bands {band_meaning(table)}. " if lines and seeds.max() > 1 else ""
    squares = (
        "Squares are final means, with 95% intervals." if seeds.max() > 1 else "Squares are final values."
    )
    finals = "Heat maps are final means." if grid else squares
    figure.suptitle(f"{title}, {count} an arm\n{curves}{finals}", parse_math=False, fontsize="medium")
    if lines:
        figure.legend(lines.values(), list(lines), loc="outside right center", title=setting, frameon=False)
    return figure


def _settings(table: "pd.DataFrame") -> list[str]:
    """Those that every arm has, and that differ between arms but not within one, as `init_from` may."""
    names = list(table)[list(table).index("finished") + 1 : list(table).index("generation")]
    runs = table.drop_duplicates(["arm", "seed"])
    return [
        name
        for name in names
        if runs[name].notna().all() and runs[name].nunique() > 1 == runs.groupby("arm")[name].nunique().max()
    ]


def _line(table: "pd.DataFrame") -> str | None:
    """The setting of a grid over one, whose arms are named by nothing else."""
    arms = table.drop_duplicates("arm")
    for name in _settings(table):
        is_named = all(arm.startswith(f"{name.rpartition('.')[2]}=") and "," not in arm for arm in arms.arm)
        if is_named and arms[name].map(value_text).is_unique:
            return name
    return None


def _grid(table: "pd.DataFrame") -> tuple[str, str] | None:
    """Two settings, if the arms are just their combinations. The first has the more values."""
    arms = table.drop_duplicates("arm")
    for pair in itertools.combinations(_settings(table), 2):
        first, second = sorted(pair, key=lambda name: -arms[name].nunique())
        if arms[first].nunique() * arms[second].nunique() == len(arms) and not arms.duplicated([*pair]).any():
            return first, second
    return None
