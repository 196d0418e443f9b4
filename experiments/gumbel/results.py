"""The page's tables, from results/ alone. As a script, it redraws the figure."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from experiments.evidence.judging import Cell, Table, against, difference, mean

HERE = Path(__file__).parent
SEARCHES = {"gumbel": "Gumbel", "puct": "PUCT"}
BUDGETS = (2, 4, 16, 32)


def read() -> pd.DataFrame:
    return pd.read_csv(HERE / "results/curves.csv")


def gumbel() -> Iterator[Table]:
    curves = read()
    elos = curves.pivot(index=["arm", "seed"], columns="generation", values="elo")
    ends = curves[curves.generation == curves.generation.max()].set_index(["arm", "seed"])
    gains = elos.iloc[:, -1] - elos.iloc[:, 0]
    table: list[list[Cell]] = [
        [
            "Simulations",
            "Gumbel's Elo",
            "PUCT's Elo",
            "Gumbel's gain",
            "PUCT's gain",
            "Gumbel's moves",
            "PUCT's moves",
        ]
    ]
    for budget in BUDGETS:
        first, second = (f"{search}-{budget}" for search in SEARCHES)
        table.append(
            [
                str(budget),
                mean(ends.elo[first], 0),
                difference(ends.elo[second], ends.elo[first], 0),
                *(against(gains[arm], 0, 0) for arm in (first, second)),
                mean(ends.perfect_share[first], 2),
                difference(ends.perfect_share[second], ends.perfect_share[first], 2),
            ]
        )
    yield table


def draw() -> None:
    curves = read()
    figure = Figure(figsize=(9, 4.2), layout="constrained")
    figure.suptitle("Connect Four: means of three seeds, with their ranges")
    axes = {"positions": "Positions of self-play", "evaluations": "Network evaluations"}
    for axis, (x, label) in zip(figure.subplots(1, 2, sharey=True), axes.items(), strict=True):
        for colour, budget in enumerate(BUDGETS):
            for (search, title), style in zip(SEARCHES.items(), ("o-", "s--"), strict=True):
                elo = curves[curves.arm == f"{search}-{budget}"].groupby(x).elo
                axis.plot(elo.mean(), style, color=f"C{colour}", ms=3, label=f"{title}, {budget}")
                axis.fill_between(elo.min().index, elo.min(), elo.max(), color=f"C{colour}", alpha=0.15, lw=0)
        axis.set(xlabel=label, xscale="log")
    figure.axes[0].set_ylabel("Elo, with 32 simulations")
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(HERE / "curves.png", dpi=90)


if __name__ == "__main__":
    draw()
