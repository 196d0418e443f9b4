"""What every figure shares: its size, its x axis, its legend, text that fits, and how it is saved."""

import contextlib
import logging
import math
import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envs.limits import Rule, check_value
from gibbszero.buckets.results import publish
from gibbszero.choices import AXES, LARGEST_FIGURE
from gibbszero.errors import UsageError
from gibbszero.evaluation.labels import Labels, plain
from gibbszero.files import as_path, is_writable, replacing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

FORMATS = (".png", ".svg", ".pdf")
Size = tuple[float, float]  # A width and a height, in inches.
_SMALLEST_PANEL = (1.6, 1.2)
_TEXT_WIDTH = 7.25  # Of a page, in inches. A figure no wider is for print.
# Journals refuse Type 3 fonts, and a user's own "tight" would change the size.
_SAVING: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none", "savefig.bbox": "standard"}
_log = logging.getLogger("gibbszero")


def save_figure(figure: "Figure", out: str | os.PathLike[str]) -> None:
    """Saves a Matplotlib figure at exactly its size, as `.png`, or as `.svg` or `.pdf` whose text is text."""
    import matplotlib

    path = checked_path(out)
    path.parent.mkdir(parents=True, exist_ok=True)
    dpi = 300 if figure.get_figwidth() <= _TEXT_WIDTH else 110
    with matplotlib.rc_context(_SAVING), replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=dpi)
    publish(path)


def checked_path(out: str | os.PathLike[str]) -> Path:
    path = as_path(out)
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"a figure is saved as {' or '.join(FORMATS)}, not as {path.name}")
    if os.path.isdir(path) or not is_writable(path) or not is_writable(path.parent):
        raise UsageError(f"cannot write {path}: choose another place with --out")
    return path


def checked_size(size: Any) -> Size | None:
    if size is None:
        return None
    try:
        width, height = size
    except (TypeError, ValueError):
        raise UsageError(f"size must be a width and a height in inches, not {size!r}") from None
    inches = Rule(float, 1, LARGEST_FIGURE)
    return (
        check_value("the width in inches", width, inches, UsageError),
        check_value("the height in inches", height, inches, UsageError),
    )


def x_column(against: str) -> str:
    if against not in AXES:
        raise UsageError(f"a report is drawn against {' or '.join(AXES)}, not {against!r}")
    return AXES[against]


def axis_advice(x: str) -> str:
    """For a run that lacks this metric."""
    counting = ", or have an older run's counted by `gibbszero train RUN/config.toml --out RUN`"
    return f"choose another axis with --against{counting if x == 'flops' else ''}"


def best_columns(panels: int, size: Size, choices: Sequence[int]) -> int:
    """The number of columns that leaves each panel the most room, at a shape of 4 to 3."""

    def room(columns: int) -> float:
        return min(size[0] / columns / 4, size[1] / math.ceil(panels / columns) / 3)

    return max(choices, key=room)


@contextlib.contextmanager
def new_figure(size: Size, rows: int, columns: int, title: str) -> Iterator["Figure"]:
    """A figure to draw so many panels in, with type to suit them. Its text is then made to fit."""
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    from gibbszero.interactive.notebook_figure import NotebookFigure

    width, height = size[0] / columns, size[1] / rows
    if width < _SMALLEST_PANEL[0] or height < _SMALLEST_PANEL[1]:
        _log.warning("Panels of %.1f by %.1f inches are cramped: choose fewer measures", width, height)
    points = min(max(round(min(2.5 * width, 4 * height)), 7), 10)
    style: dict[Any, Any] = {
        "font.size": points,
        "axes.titlesize": "medium",
        "legend.fontsize": "medium" if points == 10 else points - 1,
        "lines.linewidth": points / 6.5,
        "lines.markersize": points / 2.4,
    }
    with matplotlib.rc_context(style):
        figure = NotebookFigure(figsize=size, layout="constrained")
        FigureCanvasAgg(figure)  # To measure text with.
        if title:
            figure.suptitle(plain(title), fontsize="medium")
        yield figure
        _fit(figure, (width, height))


def set_x(axis: "Axes", x: str, labels: Labels, log: bool) -> None:
    """Labels and scales the x axis, once its curves are drawn."""
    from matplotlib import ticker

    axis.set_xlabel(plain(labels.column(x)))
    if not log or axis.dataLim.x1 <= 0:  # Before any training, there is nothing to put on a log scale.
        axis.locator_params("x", integer=True, nbins=5)
        return
    axis.set_xscale("log")
    low, high = axis.get_xlim()
    decades = math.log10(high / low)
    if decades < 1:  # A shorter axis might have no two round numbers to mark.
        margin = 10 ** ((1 - decades) / 2)
        axis.set_xlim(low / margin, high * margin)
    axis.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 3) if decades < 2 else (1,), numticks=6))
    axis.xaxis.set_major_formatter(ticker.LogFormatterSciNotation(minor_thresholds=(math.inf, math.inf)))
    axis.xaxis.set_minor_formatter(ticker.NullFormatter())


def set_measure(axis: "Axes", side: str, text: str, scale: int = 1) -> None:
    """Labels the `x` or `y` side that shows a measure. A `scale` of 100 shows a share in percent."""
    own = getattr(axis, f"{side}axis")
    own.set_label_text(plain(text))
    if scale != 1:
        own.set_major_formatter(lambda value, _: f"{round(value * scale, 6):g}")
    axis.grid(alpha=0.25)
    axis.spines[["top", "right"]].set_visible(False)


def add_legend(figure: "Figure", lines: Mapping[str, Any], title: str | None = None) -> None:
    """Below the panels, in as few rows as the figure's width allows. `lines` are by their labels."""
    room = 0.97 * figure.bbox.width
    for columns in sorted({math.ceil(len(lines) / rows) for rows in range(1, len(lines) + 1)}, reverse=True):
        legend = figure.legend(
            list(lines.values()),
            list(lines),
            loc="outside lower center",
            ncols=columns,
            title=title,
            frameon=False,
            columnspacing=1.2,
            handletextpad=0.5,
            labelspacing=0.25,
            borderpad=0,
            borderaxespad=0.3,
        )
        if columns == 1 or legend.get_window_extent().width <= room:
            break
        legend.remove()
    for text in legend.get_texts():
        _wrap(text, 0.85 * room)


def _fit(figure: "Figure", panel: Size) -> None:
    """Breaks or turns the text that would be cut off or overlap."""
    from matplotlib.ticker import FixedLocator

    for part in (figure, *figure.subfigs):
        for text in part.texts:
            _wrap(text, 0.97 * figure.bbox.width)
    for axis in figure.axes:
        if isinstance(axis.yaxis.get_major_locator(), FixedLocator) and (names := axis.get_yticklabels()):
            lines = int(0.75 * 72 * panel[1] / len(names) / (1.2 * float(names[0].get_fontsize())))
            for text in names:
                _wrap(text, 0.45 * panel[0] * figure.dpi, lines)
            axis.set_yticks(axis.get_yticks(), [text.get_text() for text in names])
    figure.draw_without_rendering()  # Only now have the panels their sizes.
    for axis in figure.axes:
        _wrap(axis.title, 1.1 * axis.bbox.width)
        _wrap(axis.xaxis.label, axis.bbox.width)
        _wrap(axis.yaxis.label, axis.bbox.height)
        names = axis.get_xticklabels() if isinstance(axis.xaxis.get_major_locator(), FixedLocator) else []
        if len(names) * max(map(_length, names), default=0) > 0.9 * axis.bbox.width:
            axis.tick_params("x", labelrotation=90)


def _wrap(text: "Text", room: float, most_lines: int = 4) -> None:
    """Breaks it into the fewest even lines that fit so many pixels, unless it has breaks of its own."""
    if "\n" in text.get_text() or not text.get_text().strip():
        return
    words = re.sub(r",(?=[^\W\d])", ", ", text.get_text())  # A grid's arms have no spaces.
    for count in range(2, most_lines + 1):
        if _length(text) <= room:
            return
        ways = (
            textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False)
            for width in range(1, len(words) + 1)
        )
        text.set_text("\n".join(next(lines for lines in ways if len(lines) <= count)))


def _length(text: "Text") -> float:
    box = text.get_window_extent()
    return box.height if text.get_rotation() else box.width
