"""The page's tables, from results/ alone. As a script, it redraws the figure."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments.evidence.judging import Table
from gibbszero.sweeps.figures import COLOURS

HERE = Path(__file__).parent
PUBLISHED = {
    "beginning-hard": 7.5,
    "beginning-medium": 2.1,
    "middle-medium": 2.8,
    "beginning-easy": 0,
    "middle-easy": 0,
    "end-easy": 0,
}
"""AlphaZero.jl's errors in its last iteration, in percent, as read from its plot."""
ARMS = {"ours": "GibbsZero", "pgx": "pgx with mctx"}
TITLE = "Connect Four: errors on Pons's positions, with a line for each seed"
AGENTS = {"searched": "600 simulations", "alone": "network alone"}


def percent(rows: pd.DataFrame, agent: str, name: str) -> pd.Series:
    return 100 * rows[f"{agent}_{name.replace('-', '_')}_error_share"]


def connect4() -> Iterator[Table]:
    ends = pd.read_csv(HERE / "results/errors.csv").groupby(["arm", "seed"]).tail(1)
    table = [["Errors, %", "Training", *PUBLISHED]]
    table.append(["AlphaZero.jl", "15 hours or more, on a GPU", *(f"{x:.1f}" for x in PUBLISHED.values())])
    for agent in AGENTS:
        for row in ends.itertuples():
            title = f"{ARMS[row.arm]}, seed {row.seed}" + (", network alone" if agent == "alone" else "")
            errors = (f"{percent(ends, agent, name)[row.Index]:.1f}" for name in PUBLISHED)
            table.append([title, f"{row.seconds / 60:.0f} minutes", *errors])
    yield table


def draw() -> None:
    curves = pd.read_csv(HERE / "results/errors.csv")
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True)
    for axis, (name, published) in zip(axes.flat, PUBLISHED.items(), strict=True):
        axis.axhline(published, color="k", linestyle=":", label="AlphaZero.jl at its end, 600 simulations")
        for (arm, _), rows in curves.groupby(["arm", "seed"]):
            for agent, style in ("searched", "o-"), ("alone", "--"):
                errors, label = percent(rows, agent, name).dropna(), f"{ARMS[arm]}, {AGENTS[agent]}"
                colour = COLOURS[list(ARMS).index(arm)]
                axis.plot(rows.seconds[errors.index] / 60, errors, style, color=colour, ms=4, label=label)
        axis.set(title=name, xlim=(0, None), ylim=(-0.03 * axis.get_ylim()[1], None))
    figure.supxlabel("Minutes of training on one CPU core", fontsize="medium")
    figure.supylabel("Errors (%)", fontsize="medium")
    lines = dict(zip(*axes[0, 0].get_legend_handles_labels()[::-1], strict=True))
    figure.legend(lines.values(), lines, loc="outside upper center", ncols=3, title=TITLE, frameon=False)
    figure.savefig(HERE / "errors.png", dpi=90)


if __name__ == "__main__":
    draw()
