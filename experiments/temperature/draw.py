"""Redraws this folder's figures from results/."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import gibbszero as gz

HERE = Path(__file__).parent
TITLES = {
    "opening_top_share": "The top first move's share, %",
    "beaten": "First moves from which White is beaten",
    "black_wins": "Black's wins in self-play",
    "premature": "Premature moves",
    "locked": "Games that meet a lock",
    "evenness": "Evenness over winning moves",
}
SEARCHES = {"puct": "PUCT", "gumbel": "Gumbel"}


def read(name: str) -> pd.DataFrame:
    table = pd.read_csv(HERE / "results" / f"{name}.csv")
    if "attack" in table:
        table["beaten"] = table.attack.str.count("x") / table.attack.str.len()
    return table


def panels(rows: int, columns: int, title: str) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(3.7 * columns + 0.6, 2.9 * rows + 0.9), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False)


def save(figure: Figure, name: str, legend_from: Axes | None = None) -> None:
    if legend_from:
        figure.legend(*legend_from.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(HERE / f"{name}.png", dpi=90)


def model() -> None:
    table = read("model")
    figure, axes = panels(2, 2, "The better of two moves' share. Dots: the real search. Lines: the formula")
    for (course, limit), search in zip(axes, ("puct", "gumbel"), strict=True):
        rows = table[table.search == search]
        shown = rows[rows.temperature.isin([0.8, 1, 1.25, 1.5]) & (rows.iteration <= 30)]
        for colour, (temperature, arm) in enumerate(shown.groupby("temperature")):
            course.plot(arm.iteration, arm.share, ".", color=f"C{colour}", ms=4, label=f"T = {temperature}")
            for _, run in arm.groupby("start"):
                course.plot(run.iteration, run.formula, color=f"C{colour}", linewidth=0.8)
        course.set(title=f"{search}: from a share of 0.5 or 0.1", xlabel="iteration")
        ends = table[(table.iteration == table.iteration.max()) & (table.start == 0.5)]
        for name, end in ends[ends.search.str.startswith(search)].groupby("search"):
            ink = "k" if name == search else "C4"
            limit.plot(end.temperature, end.share, "o", color=ink, label=name)
            limit.plot(end.temperature, end.formula, color=ink, linewidth=0.8)
        limit.set(title=f"{search}: the limit", xlabel="softmax_temp", ylim=(0.5, 1.03))
        limit.legend(loc="lower left")
    save(figure, "model", axes[0, 0])


def answer() -> None:
    """The map, beside what the same change does on positions from random play."""
    runs = read("map")
    runs[["search", "simulations", "variant"]] = runs.arm.str.split(",", expand=True)
    runs = runs.assign(temperature=pd.to_numeric(runs.variant, "coerce")).dropna(subset="temperature")
    figure, axes = panels(1, 3, "Lower is better. Lines: means. Dots: seeds")
    for axis, (search, title) in zip(axes[0], SEARCHES.items(), strict=False):
        for colour, count in enumerate(("8", "32", "128")):
            rows, ink = runs[(runs.search == search) & (runs.simulations == count)], f"C{colour}"
            means = rows.groupby("temperature").beaten_after_two.mean()
            axis.plot(means, color=ink, label=f"{count} simulations")
            axis.plot(rows.temperature, rows.beaten_after_two, ".", color=ink, alpha=0.5)
        axis.set(
            title=f"Hex 4x4 with the swap, {title}", ylabel="openings lost to a best response", ylim=(0, 1)
        )
        axis.set_xticks([0.8, 1, 1.25, 1.5, 2, 2.5], ["0.8", "1", "1.25", "1.5", "2", "2.5"])

    runs, axis = read("hex5-runs"), axes[0, 2]
    runs["temperature"], runs["missed"] = (
        runs.arm.map({"t1": 1, "t1.25": 1.25, "t1.5": 1.5}),
        1 - runs.hard_alone,
    )
    axis.plot(runs.groupby("temperature").missed.mean(), color="C1")
    axis.plot(runs.temperature, runs.missed, ".", color="C1", alpha=0.5)
    axis.set(
        title="Hex 5x5 without, PUCT",
        ylabel="hard random positions missed",
        ylim=(0, 0.2),
        xticks=[1, 1.25, 1.5],
    )
    for axis in axes[0]:
        axis.set_xlabel("softmax_temp")
    save(figure, "map", axes[0, 0])


def by_noise(study: str, title: str, measures: tuple[str, ...]) -> None:
    curves = read(study)
    figure, axes = panels(2, len(measures), f"{title}. Thin lines: seeds. Bands: {gz.band_meaning(curves)}")
    noisy = curves.arm.str.contains("noise_weight=0.25")
    curves["arm"] = curves.arm.str.replace(r",?noise_weight=[\d.]+,?", "", regex=True)
    for row, (name, rows) in zip(axes, (("Root noise", noisy), ("No noise", ~noisy)), strict=True):
        for axis, measure in zip(row, measures, strict=True):
            gz.draw_arms(axis, curves[rows], measure)
            axis.set(title=TITLES[measure], ylabel="")
        row[0].set_ylabel(name)
    save(figure, study, axes[0, 0])


def go4() -> None:
    curves = pd.concat([read("go4"), read("go4-remedies")])
    figure, axes = panels(1, 3, "Go 4x4. Dark: a best response beats White after this first move")
    for axis, arm in zip(axes[0], ("t1", "sai"), strict=False):
        run = curves[(curves.arm == arm) & (curves.seed == 0)]
        beaten = np.array([[mark == "x" for mark in marks] for marks in run.attack]).T
        axis.pcolormesh(run.generation, range(len(beaten)), beaten, cmap="Greys", vmax=1.3)
        axis.set(title=f"{arm}, seed 0", xlabel="generation", ylabel="Black's first move", yticks=[])
    for arm, rows in curves.groupby("arm", sort=False):
        axes[0, 2].plot(rows.groupby("generation").beaten.mean(), label=arm)
    axes[0, 2].set(title="Means over seeds", xlabel="generation", ylabel="share beaten", ylim=(0, 1))
    axes[0, 2].legend()
    save(figure, "go4")


if __name__ == "__main__":
    model()
    answer()
    by_noise("table", "A table on Hex 4x4", ("premature", "locked", "evenness"))
    by_noise("hex5-swap", "Networks on Hex 5x5", ("opening_top_share", "black_wins", "beaten"))
    go4()
