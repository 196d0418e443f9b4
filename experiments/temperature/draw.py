"""Redraws this folder's figures from results/."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import gibbszero as gz

HERE = Path(__file__).parent
DPI = 90
ARMS = {"t1": "Temperature 1", "t1.25": "Temperature 1.25", "sai": "SAI's recipe", "remedy": "The remedy"}
SEARCHES = {"puct": "PUCT", "gumbel": "Gumbel"}


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(HERE / "results" / f"{name}.csv")


def panels(rows: int, columns: int, title: str) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(3.7 * columns + 0.6, 2.9 * rows + 0.9), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False)


def save(figure: Figure, name: str, legend_from: Axes | None = None) -> None:
    if legend_from:
        figure.legend(*legend_from.get_legend_handles_labels(), loc="outside lower center", ncols=6)
    figure.savefig(HERE / f"{name}.png", dpi=DPI)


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
    runs = read("map-runs")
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


def strengths(curves: pd.DataFrame) -> Figure:
    """A panel for each arm, with both colours."""
    count = curves.arm.nunique()
    figure, axes = panels(-(-count // 3), min(count, 3), "Thin lines: every seed. Thick: the first")
    for axis in axes.flat[count:]:
        axis.remove()
    for axis, (arm, rows) in zip(axes.flat, curves.groupby("arm", sort=False), strict=False):
        for colour, ink in ("white", "C0"), ("black", "C1"):
            seeds = 100 * rows.pivot(index="generation", columns="seed", values=f"{colour}_strength").dropna()
            axis.plot(seeds, color=ink, linewidth=0.6, alpha=0.4)
            axis.plot(seeds.iloc[:, 0], color=ink, linewidth=1.8, label=f"As {colour.capitalize()}")
        axis.set(title=ARMS.get(str(arm), arm), xlabel="Generation", ylim=(0, 100))
    for axis in axes[:, 0]:
        axis.set_ylabel("Score against the panel (%)")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure


def unlearning() -> None:
    """A row for each part, since each has a panel of its own."""
    parts = {"remedy": "Hex, fresh seeds", "claims": "Hex", "go": "Go"}
    curves = pd.concat(
        read(part).query(f"arm == '{arm}'").assign(arm=f"{title}: {ARMS[arm]}")
        for part, title in parts.items()
        for arm in (("t1", "t1.25", "sai") if part == "claims" else ("t1", "sai", "remedy"))
    )
    save(strengths(curves), "unlearning")


def narrowing() -> None:
    curves = read("claims").replace({"arm": ARMS})
    curves = curves[curves.generation <= 60]
    figure, axes = panels(1, 3, f"Hex 5x5, in self-play. Bands: {gz.band_meaning(curves)}")
    measures = "concentrated_share", "value_right_share", "confident_mistake_share"
    for axis, measure in zip(axes[0], measures, strict=True):
        gz.draw_arms(axis, curves, measure)
    save(figure, "narrowing", axes[0, 0])


if __name__ == "__main__":
    model()
    answer()
    unlearning()
    narrowing()
