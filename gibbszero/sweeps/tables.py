"""Means and differences as text, and tables of them in Markdown or LaTeX."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gibbszero.errors import UsageError
from gibbszero.evaluation.labels import label_of, name_list
from gibbszero.sweeps.comparison import FALSE_DISCOVERY_RATE, Mean, compare_arms, summarise_arms
from gibbszero.sweeps.labels import chosen

if TYPE_CHECKING:
    import pandas as pd

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "*": "{*}",
        "\N{MINUS SIGN}": "$-$",
    }
)
_Cell = tuple[str, bool]  # Its text, and whether it is bold.


class _Entry(NamedTuple):
    """An arm's mean in one measure, its difference from the first arm's, and whether that stands."""

    mean: Mean
    gap: Mean | None = None
    stands: bool = False


def plus_minus(mean: Mean, digits: int, sign: str = "", scale: float = 1) -> str:
    """With half the width of its interval, or both ends of a lopsided one. `sign` is `+` for a difference."""
    value, low, high = (scale * number for number in mean[:3])
    form = f"{sign}z.{digits}f"
    if math.isnan(high):
        return f"{value:{form}}"
    if math.isclose(high - value, value - low, rel_tol=1e-6, abs_tol=0.5 * 10**-digits):
        return f"{value:{form}} ± {min(high - value, value - low):.{digits}f}"
    return f"{value:{form}} [{low:{form}}, {high:{form}}]"


def with_difference(mean: Mean, gap: Mean | None, digits: int) -> str:
    """The interval is the difference's, if there is one."""
    if gap is None:
        return plus_minus(mean, digits)
    return f"{mean.value:z.{digits}f} ({plus_minus(gap, digits, '+')})"


def markdown_table(rows: Sequence[Sequence[str]], rule: str = "---") -> str:
    """The heading comes first. `rule` aligns every column but the first."""
    heading, *body = rows
    lines = [heading, ["---", *[rule] * (len(heading) - 1)], *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def arms_table(
    runs: "pd.DataFrame",
    measures: Sequence[str],
    digits: int = 3,
    paired: bool = False,
    *,
    arms: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
) -> str:
    """Markdown: the first arm's mean ± its interval; each other's mean, and (its difference ± that's)."""
    runs, labels = chosen(runs, arms, labels)
    measures = name_list(measures)
    entries = _entries(summarise_arms(runs, measures), compare_arms(runs, measures, paired), runs.arm.iloc[0])
    cells = {place: with_difference(entry.mean, entry.gap, digits) for place, entry in entries.items()}
    rows = [["arm", *(_escaped(labels[name]) if name in labels else name for name in measures)]]
    for arm in runs.arm.unique():
        heading = f"`{arm}`" if labels.arm(arm) == str(arm) else _escaped(labels.arm(arm))
        rows.append([heading, *(cells.get((arm, name), "") for name in measures)])
    return markdown_table(rows)


def paper_table(
    runs: "pd.DataFrame",
    measures: Sequence[str],
    form: str = "markdown",
    paired: bool = False,
    *,
    arms: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
) -> str:
    """Each arm's mean and its difference from the first arm, with a caption that says how they were tested.

    `runs` has `arm`, `seed` and a row for each run. `form` is `markdown`, or `latex`, which needs booktabs.
    `arms` and `labels` are as in `report_sweep`.
    """
    if form not in ("markdown", "latex"):
        raise UsageError(f"a table is markdown or latex, not {form!r}")
    runs, labels = chosen(runs, arms, labels)
    means, gaps = summarise_arms(runs, measures), compare_arms(runs, measures, paired)
    order, shown = list(runs.arm.unique()), list(means.measure.unique())
    first = order[0] if order else ""
    entries = _entries(means, gaps, first)
    digits = {measure: _digits(means[means.measure == measure], measure) for measure in shown}
    rows: list[list[_Cell]] = [[(text, False) for text in ("Arm", "Seeds", *map(labels.column, shown))]]
    for arm in order:
        cells = [_cell(entries.get((arm, measure)), measure, digits[measure]) for measure in shown]
        rows.append([(labels.arm(arm), False), (str((runs.arm == arm).sum()), False), *cells])
    is_lopsided = any("[" in text for row in rows[1:] for text, _ in row[2:])
    caption = _method(gaps, labels.arm(first), paired, is_lopsided)
    return _latex(rows, caption) if form == "latex" else _markdown(rows, caption)


def _entries(means: "pd.DataFrame", gaps: "pd.DataFrame", first: str) -> dict[tuple[str, str], _Entry]:
    """By arm and measure, from the tables of `summarise_arms` and `compare_arms`."""
    entries = {(arm, name): _Entry(Mean(*mean)) for name, arm, _, *mean in means.itertuples(index=False)}
    for gap in gaps[gaps.versus == first].itertuples():
        mean = entries[gap.arm, gap.measure].mean
        entries[gap.arm, gap.measure] = _Entry(mean, Mean(gap.difference, gap.low, gap.high), gap.stands)
    return entries


def _method(gaps: "pd.DataFrame", first: str, paired: bool, is_lopsided: bool) -> str:
    text = "Means over seeds ± half their 95% t interval."
    if is_lopsided:
        text += (
            " A share's is taken on the logit scale, and square brackets hold both ends of a lopsided one."
        )
    if not (tested := gaps.p.count()):
        untested = f" In parentheses, the difference from {first}, which is untested."
        return text + untested if len(gaps) else text
    test = "a paired" if paired else "Welch's"
    comparisons = f"{tested} comparisons" if tested > 1 else "1 comparison"
    return (
        f"{text} In parentheses, the difference from {first}, by {test} t test. Bold differences stand after "
        f"Benjamini and Hochberg's correction for the {comparisons} of two arms, at a false discovery rate "
        f"of {FALSE_DISCOVERY_RATE:.0%}. The intervals are not corrected."
    )


def _digits(means: "pd.DataFrame", measure: str) -> int:
    """Two figures of the usual interval decide how many decimals a column has."""
    usual = (means.high - means.low).median() / 2 if means.high.count() else means["mean"].abs().max() / 100
    return min(max(1 - math.floor(math.log10(label_of(measure).scale * usual)), 0), 6) if usual > 0 else 1


def _cell(entry: _Entry | None, measure: str, digits: int) -> _Cell:
    if entry is None:
        return "", False
    scale = label_of(measure).scale
    text = plus_minus(entry.mean, digits, "", scale)
    if entry.gap:
        text += f" ({plus_minus(entry.gap, digits, '+', scale)})"
    return text.replace("-", "\N{MINUS SIGN}"), entry.stands


def _escaped(words: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]$&~#]", r"\\\g<0>", " ".join(words.split()))


def _markdown(rows: list[list[_Cell]], caption: str) -> str:
    def text(words: str, bold: bool = False) -> str:
        return f"**{_escaped(words)}**" if bold else _escaped(words)

    return markdown_table([[text(*cell) for cell in row] for row in rows], "---:") + f"\n{text(caption)}\n"


def _latex(rows: list[list[_Cell]], caption: str) -> str:
    def text(words: str, bold: bool = False) -> str:
        words = " ".join(words.split()).translate(_LATEX)
        return f"\\textbf{{{words}}}" if bold else words

    heading, *body = [" & ".join(text(*cell) for cell in row) + r" \\" for row in rows]
    opening = [r"\begin{table}", r"\centering", f"\\caption{{{text(caption)}}}"]
    opening += [f"\\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\toprule", heading, r"\midrule"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])
