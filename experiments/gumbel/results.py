"""The page's tables, from results/ alone. As a script, it redraws the figure."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments.evidence.judging import Cell, Table, against, by_arm, difference
from gibbszero.sweeps.figures import COLOURS

HERE = Path(__file__).parent
SEARCHES = {"gumbel": "Gumbel", "usual": "Usual PUCT", "puct": "Tuned PUCT"}
PUBLISHED = {2: "Only Gumbel learns", 4: "Only Gumbel learns", 16: "Only Gumbel learns", 32: "Both learn"}


def read() -> pd.DataFrame:
    return pd.read_csv(HERE / "results/curves.csv")


def gumbel() -> Iterator[Table]:
    curves = read()
    ends = by_arm(curves[curves.generation == curves.generation.max()])
    elos: list[list[Cell]] = [["Simulations", "In the paper", *SEARCHES.values()]]
    gaps: list[list[Cell]] = [["Simulations", "Usual PUCT", "Tuned PUCT"]]
    for budget, published in PUBLISHED.items():
        base, *others = (ends[f"{search}-{budget}"] for search in SEARCHES)
        elos.append([str(budget), published, *(against(runs.elo, 0, 0) for runs in (base, *others))])
        gaps.append([str(budget), *(difference(runs.elo, base.elo, 0) for runs in others)])
    yield from (elos, gaps)


def draw() -> None:
    curves = read()
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    figure.suptitle("Connect Four: means of three seeds, with their ranges")
    labels = {"positions": "Positions of self-play", "evaluations": "Network evaluations"}
    axes = figure.subplots(2, 4, sharex="row", sharey=True)
    for row, (x, label) in zip(axes, labels.items(), strict=True):
        for axis, budget in zip(row, PUBLISHED, strict=True):
            for (search, title), colour in zip(SEARCHES.items(), COLOURS, strict=False):
                elo = curves[curves.arm == f"{search}-{budget}"].groupby(x).elo
                axis.plot(elo.mean(), "o-", color=colour, ms=3, label=title)
                axis.fill_between(elo.min().index, elo.min(), elo.max(), color=colour, alpha=0.2, lw=0)
            axis.axhline(0, color="0.6", linestyle=":", linewidth=1)
            axis.set(title=f"{budget} simulations", xlabel=label, xscale="log")
    figure.supylabel("Elo above an untrained network", fontsize="medium")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(HERE / "curves.png", dpi=90)


if __name__ == "__main__":
    draw()
