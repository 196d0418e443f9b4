"""Takes the finished sweeps' measures, writes them to results.csv, and prints them.

python -m experiments.efficiency.measure runs/efficiency
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gibbszero as gz

RESULTS = Path(__file__).with_name("results.csv")
HEX_SECONDS, GAMES = 24, 200


def training_seconds(run: gz.Run) -> pd.Series:
    """Each generation is counted at the median's time, which leaves compilation out."""
    return run.metrics.generation * run.metrics.seconds.diff().median()


def hex_rows(sweep: Path) -> Iterator[dict[str, Any]]:
    """The share of the tuning suite's hard positions that the network alone gets right after equal times."""
    for (arm, seed), run in gz.sweep_runs(sweep).items():
        seconds = training_seconds(run)
        share = np.interp(HEX_SECONDS, seconds, run.metrics.perfect_share_hard, right=np.nan)
        yield {"game": "hex5", "arm": arm, "seed": seed, "seconds": HEX_SECONDS, "result": share}


def go_rows(sweep: Path) -> Iterator[dict[str, Any]]:
    """The score against `base`, with both sides searching alike."""
    runs = gz.sweep_runs(sweep)
    for (arm, seed), run in runs.items():
        sides = [
            gz.load_agent(one.path, simulations=8, considered_moves=8) for one in (run, runs["base", seed])
        ]
        score = np.nan if arm == "base" else gz.match(sides[0], sides[1], GAMES).score
        yield {
            "game": "go7",
            "arm": arm,
            "seed": seed,
            "seconds": training_seconds(run).max(),
            "result": score,
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", type=Path, help="the folder that holds hex5 and go7")
    sweeps = parser.parse_args().sweeps
    table = pd.DataFrame([*hex_rows(sweeps / "hex5"), *go_rows(sweeps / "go7")]).round(3)
    table.to_csv(RESULTS, index=False)
    print(table.to_string(index=False))
