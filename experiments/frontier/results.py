"""The page's tables, from results/ alone. As a script, it redraws the figures."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from experiments.evidence.judging import Table, mean
from gibbszero.sweeps.figures import COLOURS

HERE = Path(__file__).parent
HIS_CURVES = {
    3: (9.2, [-240, -238, -233, -225, -210, -192, -178, -168, -148, -98, -33, -12, -8, -16, -14]),
    4: (10.2, [-590, -572, -547, -490, -416, -372, -369, -287, -130, -63, -33, -4, -7, -17, -17]),
    5: (11.2, [-700, -724, -691, -570, -459, -301, -186, -104, -60, -32, -34, -36]),
}
"""Read from the plot in andyljones/boardlaw: the first log10 of compute, and the Elo at steps of 0.2."""
HIS_NEAR_TOP = {3: 11.0, 4: 11.9, 5: 12.6}
RECIPES = {"ours": "Our recipe", "his": "A recipe like his"}
NEAR = -100


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(HERE / "results" / f"{name}.csv")


def below_top(runs: pd.DataFrame, measure: str, with_perfect: bool = True) -> pd.DataFrame:
    """One board's runs, with `elo` below the best network's mean, or below `perfect` if that is higher."""
    best = runs.groupby(["arm", "generation"])[measure].mean().max()
    top = max(0, best) if with_perfect else best
    return runs.assign(elo=runs[measure] - top, recipe=runs.arm.str.partition("-")[0])


def means(runs: pd.DataFrame) -> pd.DataFrame:
    columns = ["compute", "flops", "elo"]
    return runs.groupby(["arm", "generation"], as_index=False)[columns].mean().sort_values("compute")


def first_near(points: pd.DataFrame, column: str = "compute") -> str:
    near = points[points.elo >= NEAR].sort_values("compute")
    return f"{np.log10(near[column].iloc[0]):.1f}" if len(near) else "not reached"


def nearness(size: int, board: pd.DataFrame, with_perfect: bool) -> list[str]:
    runs, best = (below_top(board, measure, with_perfect) for measure in ("elo", "elo_best_move"))
    ours, his = (runs[runs.recipe == recipe] for recipe in RECIPES)
    return [
        f"{size}x{size}" + ("" if with_perfect else ", with our best network as the top"),
        f"{HIS_NEAR_TOP[size]:.1f}",
        first_near(means(ours)),
        ", ".join(first_near(own) for _, own in ours.groupby("seed")),
        first_near(means(best[best.recipe == "ours"])),
        first_near(means(ours), "flops"),
        first_near(means(his)),
    ]


def frontier() -> Iterator[Table]:
    boards = dict(iter(read("frontier").groupby("size")))
    yield [
        ["Board", "Jones", "Our recipe", "By seed", "By the best move", "Our FLOPs", RECIPES["his"]],
        *(nearness(size, board, True) for size, board in boards.items()),
        nearness(5, boards[5], False),
    ]
    table = [["Board", "Best network", "log10 of its compute", "Elo above `perfect`"]]
    for size, board in boards.items():
        best = means(board).sort_values("elo").iloc[-1]
        seeds = board[(board.arm == best.arm) & (board.generation == best.generation)]
        table.append([f"{size}x{size}", f"`{best.arm}`", f"{np.log10(best.compute):.1f}", mean(seeds.elo, 0)])
    yield table


def draw() -> None:
    figure = Figure(figsize=(10, 3.7), layout="constrained")
    figure.suptitle("Hex: each network's mean over three seeds, and the frontier of each recipe")
    for axis, (size, board) in zip(figure.subplots(1, 3), read("frontier").groupby("size"), strict=True):
        start, elos = HIS_CURVES[size]
        axis.plot(
            10 ** (start + 0.2 * np.arange(len(elos))), elos, "k", linewidth=2, label="Jones's frontier"
        )
        runs = below_top(board, "elo")
        for (recipe, title), colour in zip(RECIPES.items(), COLOURS, strict=False):
            points = means(runs[runs.recipe == recipe])
            for _, arm in points.groupby("arm"):
                axis.plot(arm.compute, arm.elo, ".-", color=colour, linewidth=0.5, ms=3, alpha=0.6)
            axis.step(points.compute, points.elo.cummax(), color=colour, where="post", lw=2, label=title)
        axis.axhline(NEAR, color="0.6", linestyle=":", linewidth=1)
        axis.set(title=f"{size}x{size}", xscale="log", xlabel="Compute, by his count")
    figure.axes[0].set_ylabel("Elo, with the top at 0")
    figure.legend(*axis.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(HERE / "frontier.png", dpi=90)

    figure = Figure(figsize=(5.5, 3.7), layout="constrained")
    axis = figure.subplots()
    for number, (nodes, rows) in enumerate(read("trade").groupby("nodes")):
        axis.plot(rows.groupby("compute").elo.mean(), color=f"C{number}", label=f"{nodes} nodes")
        axis.plot(rows.compute, rows.elo, ".", color=f"C{number}", ms=4)
    axis.set(title="Hex 5x5. Dots: seeds", xscale="log", xlabel="Training compute, by his count")
    axis.set_ylabel("Elo above perfect play")
    axis.legend(title="Search in play")
    figure.savefig(HERE / "trade.png", dpi=90)


if __name__ == "__main__":
    draw()
