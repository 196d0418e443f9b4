"""Rating a large pool: its time and memory beside a small one, and how well it tells neighbours apart."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import Figure, Row, emit, gibbszero

from gibbszero.evaluation.arena.rating import rated, rating_settings

LARGE, SMALL, SIMULATIONS = 200, 25, 16
SHORT_GENERATIONS = f"""
    --generations {LARGE - 1} --self-play.games 96 --training.updates 12 --training.decay-updates 2400
    --grading.suite none --grading.exploit-every 0 --checkpoints.format npz --checkpoints.state-every {LARGE}
"""


def neighbours(names: list[str]) -> Figure:
    """Half the 95% interval of the difference between each agent and the next, from the kept games."""
    held, table = rated(names, None, None, rating_settings({"simulations": SIMULATIONS}))
    order = table.sort_values("elo").agent.tolist()
    gaps = [held.difference(*pair) for pair in zip(order[1:], order, strict=False)]
    return Figure(np.array([(gap.high - gap.low) / 2 for gap in gaps]).clip(max=1e4).tolist())


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"  # Not trained here, since a child's peak memory starts at its parent's.
        gibbszero("train", "hex5", "--out", run, *SHORT_GENERATIONS.split(), cache=Path(folder) / "training")
        names = [f"{run}@{generation}" for generation in range(LARGE)]
        flags = "--simulations", SIMULATIONS
        small = gibbszero(
            "rate", *names[:: LARGE // SMALL], *flags, "--seed", 1, cache=Path(folder) / "small"
        )
        large = gibbszero("rate", *names, *flags, cache=Path(folder) / "large")
        pool = f"{LARGE} generations of Hex 5x5 at {SIMULATIONS} simulations"
        yield Row(
            f"Rating {pool}, cold", "s", Figure([large.seconds]), f"{SMALL} of them", Figure([small.seconds])
        )
        peaks = [Figure([done.peak_bytes / 2**20]) for done in (large, small)]
        yield Row("Its peak memory", "MiB", peaks[0], f"{SMALL} of them", peaks[1])
        yield Row("Half the 95% interval between neighbours in strength", "Elo", neighbours(names))


if __name__ == "__main__":
    emit(rows)
