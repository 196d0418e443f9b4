"""Redraws this folder's figures from results/, and prints summaries with no correction for their number."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import gibbszero as gz

HERE = Path(__file__).parent
THEMES = {
    "win_in_one": "Attack: win in one",
    "win_in_three": "Attack: win in three",
    "block_four": "Defence: block a four",
    "answer_three": "Defence: answer an open three",
}

if __name__ == "__main__":
    curves, runs = (pd.read_csv(HERE / "results" / f"{name}.csv") for name in ("curves", "runs"))
    figure = Figure(figsize=(14, 3.7), layout="constrained")
    figure.suptitle(f"Renju 9x9, networks alone on the tuning suite. Bands: {gz.band_meaning(curves)}")
    for axis, (theme, title) in zip(figure.subplots(1, 4, squeeze=False)[0], THEMES.items(), strict=True):
        gz.draw_arms(axis, curves, theme, "generation")
        axis.set(title=title, ylabel="Share of right moves", ylim=(0, 1.02))
    figure.axes[0].legend(loc="lower right")
    figure.savefig(HERE / "additions.png", dpi=90)

    runs["tilt"] = runs.defence - runs.attack
    print(gz.arms_table(runs, ["attack", "defence", "tilt"], digits=2))
    print(gz.arms_table(runs, [*THEMES, "forbidden_block"], digits=2))
    print(gz.arms_table(runs[runs.arm.isin(["defence", "both"])], ["attack", "defence", "tilt"], digits=2))
    print(gz.summarise_arms(runs, ["score", "games", "evaluations"]).round(2).to_string(index=False))
