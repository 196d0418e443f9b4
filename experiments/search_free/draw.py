"""Redraws this folder's figures from results/, and prints summaries with no correction for their number."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import envs
import gibbszero as gz
from envs import tools_of

HERE = Path(__file__).parent
MEASURES = ("perfect_share_hard", "value_sign_accuracy", "opening_merged_entropy")


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(HERE / "results" / f"{name}.csv")


def curves(name: str, x: str, title: str) -> None:
    table = read(f"{name}-curves")
    measures = [measure for measure in MEASURES if measure in table]
    figure = Figure(figsize=(4.2 * len(measures) + 0.5, 3.6), layout="constrained")
    figure.suptitle(f"{title}. Bands: {gz.band_meaning(table)}")
    for axis, measure in zip(figure.subplots(1, len(measures), squeeze=False)[0], measures, strict=True):
        gz.draw_arms(axis, table[table.generation > 0], measure, x)
    figure.axes[0].legend(loc="lower right")
    figure.savefig(HERE / f"{name}.png", dpi=90)
    print(gz.arms_table(read(f"{name}-runs"), ["hard", "value_accuracy", "generation"]))


def matches() -> None:
    print(gz.arms_table(read("versus7-runs"), ["generation", "positions"], digits=0))
    table = read("versus7-matches")
    for opponent, rows in table.groupby("arm", sort=False):
        print(f"Against {opponent}. Elo by seed:")
        print(
            rows.pivot(index="method", columns="seed", values=["elo", "elo_low", "elo_high"])
            .round()
            .to_string()
        )
        print(gz.arms_table(rows.assign(arm=rows.method), ["elo", "distinct_games"], digits=0))


def random_play() -> None:
    table = read("random-play-ratings")
    figure = Figure(figsize=(12, 4.4), layout="constrained")
    figure.suptitle("Black's chance after each first move, learnt from random play. Winning moves are ringed")
    rows = []
    for axis, (arm, ratings) in zip(
        figure.subplots(1, 2, squeeze=False)[0], table.groupby("arm"), strict=True
    ):
        env = envs.Hex(round(ratings.action.nunique() ** 0.5))
        winning = np.asarray(tools_of(env).opening_values(env)) > 0
        gz.draw_board(axis, env, ratings.groupby("action").rating.mean().to_numpy(), winning, stretch=True)
        for text in axis.texts:
            text.set_fontsize(9)
        for seed, run in ratings.groupby("seed"):
            rating = run.rating.to_numpy()
            ordered = (rating[winning, None] > rating[~winning]).mean()
            rows.append((arm, seed, ordered, abs(rating - run.playouts).mean()))
    figure.savefig(HERE / "random-play.png", dpi=90)
    for _, part in pd.DataFrame(rows, columns=["arm", "seed", "pairs_ordered", "error"]).groupby("arm"):
        print(gz.arms_table(part, ["pairs_ordered", "error"]))


def quick_wins() -> None:
    runs = read("quick-wins-runs")
    print(gz.arms_table(runs, ["surplus", "converted", "hard"]))
    print(gz.arms_table(runs, ["elo"], digits=0))
    print(
        runs[["arm", "seed", "moves", "surplus", "elo", "elo_low", "elo_high"]]
        .round(2)
        .to_string(index=False)
    )


if __name__ == "__main__":
    curves("versus5", "seconds", "Hex 5x5, networks alone")
    matches()
    curves("temperature", "generation", "The self-play temperature on Hex 5x5")
    random_play()
    quick_wins()
    print(read("swap-runs").to_string(index=False))
