"""Which panels a sweep's figure has, and where."""

import functools
import itertools
import logging
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gibbszero.errors import UsageError
from gibbszero.evaluation.figures import Size, add_legend, best_columns, new_figure
from gibbszero.evaluation.labels import Labels, label_of, plain
from gibbszero.sweeps.curves import has_head_start
from gibbszero.sweeps.figures import (
    COLOURS,
    band_meaning,
    draw_arms,
    draw_finals,
    draw_frontier,
    draw_grid,
    frame,
    in_order,
    is_log,
)
from gibbszero.sweeps.labels import chosen, value_text

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_ABREAST = 4
_WIDTH, _HEIGHT = 3.9, 3.0  # Of a panel, in inches, unless the figure's size is given.
_LEAST_WIDTH, _LEAST_HEIGHT = 2.75, 2.0  # Of those that it then has by default.
_ROW = 0.22  # The height of an arm among the final values. Under half of it, their names overlap.
_log = logging.getLogger("gibbszero")


class Choices(NamedTuple):
    """What was asked of `report_sweep`, once it is checked."""

    labels: Labels = Labels()
    arms: Sequence[str] = ()
    panels: Sequence[str] = ()
    better: Mapping[str, str] = {}
    title: str | None = None
    size: Size | None = None
    log: bool | None = None


class _Panel(NamedTuple):
    kind: str
    draw: Callable[["Axes"], None]
    heading: str = ""


def sweep_figure(
    name: str,
    table: "pd.DataFrame",
    ends: "pd.DataFrame",
    measures: Sequence[str],
    x: str,
    choices: Choices,
) -> tuple["Figure", str]:
    """The figure, with each measure's panels together, and its caption. `ends` is as of `final_values`."""
    layout = _Layout(table, ends, measures, x, choices)
    groups = [layout.panels(measure) for measure in measures]
    kinds, slots = {panel.kind for group in groups for panel in group}, max(map(len, groups))
    least_height = _ROW * table.arm.nunique() if "finals" in kinds else 0
    if choices.size:
        size = choices.size
        columns = best_columns(slots * len(groups), size, [1, *range(slots, slots * len(groups) + 1, slots)])
        rows = math.ceil(slots * len(groups) / columns)
        if size[1] / rows < least_height / 2:
            _log.warning("The names of so many arms are cramped: choose fewer arms, or a taller figure")
    else:
        columns = slots * min(len(groups), max(_MOST_ABREAST // slots, 1))
        rows = math.ceil(slots * len(groups) / columns)
        size = max(_WIDTH * columns, 7.5), max(_HEIGHT, least_height) * rows + 1

    caption = _caption(table, kinds)
    title = choices.title
    if title is None:  # A figure of a given size is for a page that has a caption of its own.
        title = "" if choices.size else f"{name}\n{textwrap.fill(caption, int(12 * size[0]))}"
    with new_figure(size, rows, columns, title) as figure:
        places = figure.add_gridspec(rows, columns)
        lines: dict[str, Any] = {}
        for number, group in enumerate(groups):
            shared = None
            for place, panel in enumerate(group, number * slots):
                stop = (number + 1) * slots if panel is group[-1] and not panel.heading else place + 1
                axis = figure.add_subplot(places[place:stop], sharey=shared if panel.heading else None)
                axis.set_title(plain(panel.heading))
                panel.draw(axis)
                if panel.kind == "frontier" and not choices.size and least_height > 2 * _WIDTH:
                    axis.set(box_aspect=1, anchor="N")  # Beside a long list of final values.
                shared = axis if panel.heading else shared
                if panel.kind in ("curves", "frontier"):
                    lines |= _named_lines(axis)
        if lines:
            add_legend(figure, lines, layout.legend_title or None)
    return figure, caption


def _named_lines(axis: "Axes") -> dict[str, Any]:
    """Less those that Matplotlib has named itself. An arm's label may begin with an underscore too."""
    lines = {str(line.get_label()): line for line in axis.lines}
    return {label: line for label, line in lines.items() if not label.startswith("_child")}


class _Layout:
    """Chooses each measure's panels.

    The arms of a grid go by their settings' values, unless they have labels. Over two settings, the curves
    then have a panel for each value of one, if there is room.
    """

    def __init__(
        self, table: "pd.DataFrame", ends: "pd.DataFrame", measures: Sequence[str], x: str, choices: Choices
    ) -> None:
        self.table, self.ends, self.x, self.choices = table, ends, x, choices
        self.grid, self.log = _grid(table), is_log(table, x, choices.log)
        if "grid" in choices.panels and not self.grid:
            raise UsageError("the panel grid needs arms that are all the combinations of two settings")
        self.is_labelled = any(choices.labels.arm(arm) != arm for arm in table.arm.unique())
        self.room = _MOST_ABREAST + 1  # How many panels a measure may have.
        if choices.size:
            width, height = choices.size
            fitting = max(width // _LEAST_WIDTH, 1) * max(height // _LEAST_HEIGHT, 1)
            self.room = max(int(fitting // len(measures)), 1)

        self.parts, settings = {"": table}, [] if self.is_labelled else _naming(table, self.grid)
        if self.grid and not self.is_labelled and not any(map(self._wants_frontier, measures)):
            parts = self._parts(*self.grid)
            others = len(choices.panels) - 1 if choices.panels else 1
            if len(parts) <= _MOST_ABREAST and len(parts) + others <= self.room:
                self.parts, settings = parts, [self.grid[0]]
        arms = table.drop_duplicates("arm")[["arm", *settings]].itertuples(index=False)
        values = {f"arm:{arm}": ", ".join(map(value_text, own)) for arm, *own in arms if own}
        self.labels = Labels(choices.labels | values)
        self.legend_title = plain(", ".join(map(self.labels.column, settings)))

    def panels(self, measure: str) -> list[_Panel]:
        panels = []
        for kind in self.choices.panels or self._usual_kinds(measure):
            if kind == "curves":
                for heading, part in self.parts.items():
                    panels.append(_Panel(kind, functools.partial(self._curves, measure, part), heading))
            else:
                draw = {"finals": self._finals, "grid": self._heat_map, "frontier": self._frontier}[kind]
                panels.append(_Panel(kind, functools.partial(draw, measure)))
        return panels

    def _usual_kinds(self, measure: str) -> list[str]:
        """As many as there is room for. More arms than there are colours get no curves."""
        has_course = self.x != "generation" or self.table.groupby(["arm", "seed"])[measure].count().max() > 1
        kinds = []
        if has_course and all(part.arm.nunique() <= len(COLOURS) for part in self.parts.values()):
            kinds.append("curves")
        if len(self.ends) and self._wants_frontier(measure):
            kinds.append("frontier")
        if self.ends[measure].notna().any():
            kinds.append("grid" if self.grid and not self.is_labelled else "finals")
        return kinds[: self.room] or ["finals"]

    def _wants_frontier(self, measure: str) -> bool:
        if self.choices.panels:
            return "frontier" in self.choices.panels
        return self.x == "flops" and bool(self.choices.better.get(measure) or label_of(measure).better)

    def _parts(self, varied: str, fixed: str) -> dict[str, "pd.DataFrame"]:
        """Each has the values of `varied` in the same order, and so in the same colours."""
        arms, parts = self.table.drop_duplicates("arm"), {}
        ordered = arms.iloc[arms[varied].factorize()[0].argsort(kind="stable")]
        names = {value: list(rows.arm) for value, rows in ordered.groupby(fixed, sort=False)}
        for value in in_order(ordered[fixed], self.choices.arms):
            heading = f"{self.choices.labels.column(fixed)} {value_text(value)}"
            parts[heading] = chosen(self.table, names[value])[0]
        return parts

    def _curves(self, measure: str, part: "pd.DataFrame", axis: "Axes") -> None:
        draw_arms(axis, part, measure, self.x, labels=self.labels, log=self.log)
        if len(self.parts) > 1:
            frame(axis, self.table[measure][self.table[self.x] > 0] if self.log else self.table[measure])

    def _frontier(self, measure: str, axis: "Axes") -> None:
        better = self.choices.better.get(measure)
        draw_frontier(axis, self.table, measure, self.x, better, labels=self.labels, log=self.log)

    def _finals(self, measure: str, axis: "Axes") -> None:
        is_split = len(self.parts) > 1  # Then a value of one setting does not tell which arm it is.
        labels = self.choices.labels if is_split else self.labels
        draw_finals(axis, self.ends, measure, list(self.table.arm.unique()), labels=labels)
        axis.set_ylabel("" if is_split else self.legend_title)

    def _heat_map(self, measure: str, axis: "Axes") -> None:
        assert self.grid
        runs = self.table[["arm", *self.grid]].drop_duplicates().merge(self.ends, "left", on="arm")
        draw_grid(axis, runs, measure, *self.grid, arms=self.choices.arms, labels=self.labels)


def _caption(table: "pd.DataFrame", kinds: set[str]) -> str:
    seeds = table.groupby("arm").seed.nunique()
    count = f"{seeds.max()} seeds" if seeds.max() > 1 else "1 seed"
    if seeds.min() < seeds.max():
        count = f"{seeds.min()} to {count}"
    sentences = {
        "curves": f"Thin lines are seeds, and bands {band_meaning(table)}.",
        "frontier": "The frontier is the best mean that any arm has reached so far.",
        "finals": "Squares are final means, with 95% intervals.",
        "grid": "Heat maps are final means.",
    }
    if has_head_start(table).any():
        sentences["frontier"] += " Forks are left out of it."
    if seeds.max() == 1:
        sentences |= {"curves": "", "finals": "Squares are final values."}
    return " ".join(
        [f"Each arm has {count}.", *(text for kind, text in sentences.items() if kind in kinds and text)]
    )


def _settings(table: "pd.DataFrame") -> list[str]:
    """Those that every arm has, and that differ between arms but not within one, as `init_from` may."""
    names = list(table)[list(table).index("finished") + 1 : list(table).index("generation")]
    runs = table.drop_duplicates(["arm", "seed"])
    return [
        name
        for name in names
        if runs[name].notna().all() and runs[name].nunique() > 1 == runs.groupby("arm")[name].nunique().max()
    ]


def _naming(table: "pd.DataFrame", grid: tuple[str, str] | None) -> list[str]:
    """The settings of a grid over one or two, whose arms are named by nothing else."""
    arms = table.drop_duplicates("arm")
    for names in [list(grid)] if grid else [[name] for name in _settings(table)]:
        is_named = all(
            arm.count(",") == len(names) - 1 and all(f"{name.rpartition('.')[2]}=" in arm for name in names)
            for arm in arms.arm
        )
        if is_named and not arms[names].map(value_text).duplicated().any():
            return names
    return []


def _grid(table: "pd.DataFrame") -> tuple[str, str] | None:
    """Two settings, if the arms are just their combinations. The first has the more values."""
    arms = table.drop_duplicates("arm")
    for pair in itertools.combinations(_settings(table), 2):
        first, second = sorted(pair, key=lambda name: -arms[name].nunique())
        if arms[first].nunique() * arms[second].nunique() == len(arms) and not arms.duplicated([*pair]).any():
            return first, second
    return None
