"""Redraws this folder's figures from results/, and prints summaries with no correction for their number."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import gibbszero as gz

HERE = Path(__file__).parent
HEX_PANELS = ("opening_merged_entropy", "value_sign_accuracy", "perfect_share_hard", "perfect_evenness")
HEX_COLUMNS = ["hard_alone", "hard_searched", "value_sign_accuracy", "perfect_evenness"]
OPENING_COLUMNS = ["opening_merged_entropy", "opening_evenness", "locked_games"]
GO_COLUMNS = ["white_score", "white_swing", "black_score", "black_swing", "opening_merged_entropy"]


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(HERE / "results" / f"{name}.csv")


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
    ends = table[(table.iteration == table.iteration.max()) & table.temperature.isin([0.8, 1, 1.25, 1.5])]
    print(ends.round(3).to_string(index=False))


def hex_curves(curves: pd.DataFrame, name: str, title: str) -> None:
    figure, axes = panels(1, 4, f"{title}. Thin lines: seeds. Bands: {gz.band_meaning(curves)}")
    for axis, measure in zip(axes[0], HEX_PANELS, strict=True):
        gz.draw_arms(axis, curves, measure)
    for axis in axes[0, 1:3]:
        axis.set_ylim(bottom=max(axis.get_ylim()[0], 0.65))
    save(figure, name, axes[0, 0])


def hex5() -> None:
    curves, runs = read("hex5-curves"), read("hex5-runs")
    forks = ["left-alone", "rescued"]
    hex_curves(curves[curves.arm.isin(["t1", "t1.25", "t1.5"])], "hex5", "PUCT on Hex 5x5")
    hex_curves(curves[~curves.arm.isin([*forks, "t1.5"])], "hex5-controls", "SAI's recipe and the controls")
    hex_curves(curves[curves.arm.isin(forks)], "hex5-forks", "Forks of t1's last generation")

    figure, axes = panels(1, 3, "Each seed's top opening share (colour) against its value's accuracy (grey)")
    for colour, (axis, arm) in enumerate(zip(axes[0], ("t1", "t1.25", "t1.5"), strict=True)):
        for _, run in curves[curves.arm == arm].groupby("seed"):
            axis.plot(run.generation, run.value_sign_accuracy, color="0.6", linewidth=0.8)
            axis.plot(run.generation, run.opening_merged_top_share, color=f"C{colour}")
        axis.set(title=arm, xlabel="generation", ylim=(0, 1))
    save(figure, "hex5-concentration")
    arms, forked = runs[~runs.arm.isin(forks)], runs[runs.arm.isin(forks)].sort_values("arm")
    print(gz.arms_table(arms, HEX_COLUMNS), gz.arms_table(arms, OPENING_COLUMNS), sep="\n")
    print(
        arms.groupby("arm", sort=False)[["concentrated_at", "value_accuracy_then"]].agg(
            ["count", "min", "max"]
        )
    )
    collapsed = arms.seed[(arms.arm == "t1") & (arms.opening_merged_top_share > 0.9)]
    for part in (forked, forked[forked.seed.isin(collapsed)]):
        print(f"Forks of seeds {sorted(set(part.seed))}, paired:")
        print(gz.arms_table(part, [*HEX_COLUMNS, "opening_merged_top_share"], paired=True))


def gumbel() -> None:
    hex_curves(read("gumbel-curves"), "gumbel", "Gumbel on Hex 5x5")
    runs = read("gumbel-runs")
    for _, part in runs.groupby(runs.arm.str.contains("true")):
        print(gz.arms_table(part, HEX_COLUMNS))
        print(gz.arms_table(part, OPENING_COLUMNS))


def go(name: str, title: str) -> None:
    curves, runs = read(f"{name}-curves").dropna(subset="white_score"), read(f"{name}-runs")
    figure, axes = panels(2, runs.arm.nunique(), f"{title}: each seed's score against the frozen pool")
    for column, (arm, rows) in zip(axes.T, curves.groupby("arm", sort=False), strict=True):
        for axis, colour in zip(column, ("white", "black"), strict=True):
            for seed, run in rows.groupby("seed"):
                axis.plot(run.generation, run[f"{colour}_score"], linewidth=0.9, label=f"seed {seed}")
            axis.set(title=f"{arm}, as {colour.title()}", xlabel="generation", ylim=(-0.03, 1.03))
        for level in (0.7, 0.95):
            column[0].axhline(level, color="k", linestyle=":", linewidth=0.8)
    save(figure, name, axes[0, 0])
    print(gz.arms_table(runs, GO_COLUMNS))
    counts = [f"{colour}_{count}" for colour in ("white", "black") for count in ("distinct", "capped")]
    print("Of each generation's games with one colour:", curves[counts].mean().round(2).to_dict())
    print(runs[["arm", "seed", "white_learnt_at", "unlearnings", "self_play_capped"]].to_string(index=False))


if __name__ == "__main__":
    model()
    hex5()
    gumbel()
    go("go4", "Go 4x4, komi 2.5")
    go("go7-reduced", "Go 7x7, komi 9.5, REDUCED")
    if (HERE / "results" / "go7-runs.csv").exists():
        go("go7", "Go 7x7, komi 9.5")
