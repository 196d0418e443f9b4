"""Redraws this folder's figures from results/, and prints summaries with no correction for their number."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

HERE = Path(__file__).parent

if __name__ == "__main__":
    table = pd.read_csv(HERE / "results" / "parts.csv", dtype={"arm": str})
    for end, missing in (("low", 0), ("high", 100)):
        table[end] = (100 / (1 + 10 ** (-table[f"elo_{end}"] / 400))).fillna(missing)
    table["score"] *= 100
    parts, batches = (table[table.group == group] for group in ("parts", "batches"))

    figure = Figure(figsize=(11, 3.8), layout="constrained")
    figure.suptitle("Score against the default hybrid on an equal clock, in percent, with 95% intervals")
    left, right = figure.subplots(1, 2, squeeze=False)[0]
    left.hlines(parts.arm, parts.low, parts.high)
    left.plot(parts.score, parts.arm, "o")
    left.axvline(50, color="grey", linestyle=":")
    left.set(xlim=(-2, 100), title="One part changed")
    left.invert_yaxis()
    sizes = batches.arm.astype(int)
    right.vlines(sizes, batches.low, batches.high)
    right.plot(sizes, batches.score, "o")
    right.axhline(50, color="grey", linestyle=":")
    right.set(xscale="log", ylim=(0, 100), title="Playouts on each node of a batch (the default is 64)")
    right.set_xticks([*sizes, 64], [*batches.arm, "64"])
    right.minorticks_off()
    figure.savefig(HERE / "parts.png", dpi=90)

    for row in table.to_dict("records"):
        line = "| {arm} | {wins}-{draws}-{losses} | {score:.0f}% ({low:.0f} to {high:.0f}) | {seconds:.2f} |"
        print(line.format_map(row))
