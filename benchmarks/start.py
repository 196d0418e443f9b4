"""Wall time from a command to its answer, to a first generation, and to a network that plays Hex 5x5 well."""

import itertools
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import Command, Figure, Row, emit, generation_seconds, gibbszero

import gibbszero as gz

ANSWERS = {
    "`--help`": (["--help"], 0),
    "A wrong setting": (["train", "hex5", "--search.softmax-temp", 0], 2),
    "A wrong option of the game": (["train", "hex5", "--game.size", 1], 2),
}
SEEDS, GOOD_SHARE = (0, 1, 2), 0.9
CACHES = {"cold": 60, "with the compile cache": 40}
"""How many seconds each run gets."""


def seconds_until_good(run: Path, saved_at: dict[int, float]) -> float:
    """By the reporting suite, which the run neither learns from nor is tuned on."""
    for generation, seconds in saved_at.items():
        share = gz.grade(f"{run}@{generation}:simulations=0")["perfect_share_hard"]
        if round(float(share), 6) >= GOOD_SHARE:  # Unrounded, float32's 0.9 is below 0.9.
            return seconds
    return math.inf


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for measure, (words, status) in ANSWERS.items():
            seconds = [gibbszero(*words, cache=folder, status=status).seconds for _ in range(5)]
            yield Row(measure, "s", Figure(seconds))

        runs: dict[str, dict[Path, Command]] = {how: {} for how in CACHES}
        for seed, (how, longest) in itertools.product(SEEDS, CACHES.items()):
            out, cache = folder / f"{how} {seed}", folder / f"cache {seed}"
            runs[how][out] = gibbszero(
                "train", "hex5", "--out", out, "--seed", seed, "--seconds", longest, cache=cache
            )
        for how in CACHES:
            times = {out: generation_seconds(run) for out, run in runs[how].items()}
            peak = max(run.peak_bytes for run in runs[how].values())
            first, good = (
                [at[1] for at in times.values()],
                [seconds_until_good(*run) for run in times.items()],
            )
            yield Row(f"First generation of `hex5`, {how}", "s", Figure(first, None, peak))
            yield Row(f"`hex5` to 90% of hard positions, {how}", "s", Figure(good, None, peak))


if __name__ == "__main__":
    emit(rows)
