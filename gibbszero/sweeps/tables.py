"""A comparison of arms as a table for a paper, in Markdown or LaTeX."""

import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gibbszero.errors import UsageError
from gibbszero.sweeps.comparison import FALSE_DISCOVERY_RATE, compare_arms, summarise_arms
from gibbszero.sweeps.labels import label_of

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


def paper_table(
    runs: "pd.DataFrame", measures: Sequence[str], form: str = "markdown", paired: bool = False
) -> str:
    """Each arm's mean and its difference from the first arm, with a caption that says how they were tested.

    `runs` has `arm`, `seed` and a row for each run. `form` is `markdown`, or `latex`, which needs booktabs.
    """
    if form not in ("markdown", "latex"):
        raise UsageError(f"a table is markdown or latex, not {form!r}")
    means, gaps = summarise_arms(runs, measures), compare_arms(runs, measures, paired)
    arms, shown = list(runs.arm.unique()), list(means.measure.unique())
    rows: list[list[_Cell]] = [[(str(text), False) for text in ("Arm", "Seeds", *map(label_of, shown))]]
    for arm in arms:
        seeds = (runs.arm == arm).sum()
        rows.append(
            [(str(arm), False), (str(seeds), False), *(_cell(means, gaps, arm, arms[0], m) for m in shown)]
        )
    caption = method(gaps, arms[0] if arms else "", paired)
    return _latex(rows, caption) if form == "latex" else _markdown(rows, caption)


def method(gaps: "pd.DataFrame", first: str, paired: bool = False) -> str:
    text = "Means over seeds ± half their 95% t interval."
    if not (tested := gaps.p.count()):
        return f"{text} In brackets, the difference from {first}, which is untested." if len(gaps) else text
    test = "a paired" if paired else "Welch's"
    comparisons = f"{tested} comparisons" if tested > 1 else "1 comparison"
    return (
        f"{text} In brackets, the difference from {first}, by {test} t test. Bold differences stand after "
        f"Benjamini and Hochberg's correction for the {comparisons} of two arms, at a false discovery rate "
        f"of {FALSE_DISCOVERY_RATE:.0%}. The intervals are not corrected."
    )


def _cell(means: "pd.DataFrame", gaps: "pd.DataFrame", arm: str, first: str, measure: str) -> _Cell:
    column, scale = means[means.measure == measure], label_of(measure).scale
    # Two figures of the usual interval decide how many decimals a column has.
    usual = scale * (
        (column.high - column["mean"]).median() if column.high.count() else column["mean"].abs().max() / 100
    )
    digits = min(max(1 - math.floor(math.log10(usual)), 0), 6) if usual > 0 else 1

    def text(row: Any, centre: str, sign: str = "") -> str:
        half = "" if math.isnan(row.high) else f" ± {scale * (row.high - row[centre]):.{digits}f}"
        return f"{scale * row[centre]:{sign}z.{digits}f}{half}".replace("-", "\N{MINUS SIGN}")

    own, gap = (
        column[column.arm == arm],
        gaps[(gaps.measure == measure) & (gaps.arm == arm) & (gaps.versus == first)],
    )
    if own.empty or gap.empty:
        return "" if own.empty else text(own.iloc[0], "mean"), False
    return f"{text(own.iloc[0], 'mean')} ({text(gap.iloc[0], 'difference', '+')})", bool(gap.stands.iloc[0])


def _markdown(rows: list[list[_Cell]], caption: str) -> str:
    def text(words: str, bold: bool = False) -> str:
        words = re.sub(r"[\\`*_|<>\[\]$&~#]", r"\\\g<0>", " ".join(words.split()))
        return f"**{words}**" if bold else words

    heading, *body = [[text(*cell) for cell in row] for row in rows]
    lines = [heading, ["---", *["---:"] * (len(heading) - 1)], *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{text(caption)}\n"


def _latex(rows: list[list[_Cell]], caption: str) -> str:
    def text(words: str, bold: bool = False) -> str:
        words = " ".join(words.split()).translate(_LATEX)
        return f"\\textbf{{{words}}}" if bold else words

    heading, *body = [" & ".join(text(*cell) for cell in row) + r" \\" for row in rows]
    opening = [r"\begin{table}", r"\centering", f"\\caption{{{text(caption)}}}"]
    opening += [f"\\begin{{tabular}}{{l{'r' * (len(rows[0]) - 1)}}}", r"\toprule", heading, r"\midrule"]
    return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])
