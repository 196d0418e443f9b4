"""Wall time from a command to its answer, to a first generation, and to a network that plays Hex 5x5 well."""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measuring import Figure, Row, emit, generation_seconds, gibbszero

import gibbszero as gz

ANSWERS = {
    "`--help`": (["--help"], 0),
    "A wrong setting": (["train", "hex5", "--search.softmax-temp", 0], 2),
    "A wrong option of the game": (["train", "hex5", "--game.size", 1], 2),
}
SEEDS, GOOD_SHARE, LONGEST_SECONDS = (0, 1, 2), 0.9, 55


def seconds_until_good(run: Path, saved_at: dict[int, float]) -> float:
    """By the reporting suite, which the run neither learns from nor is tuned on."""
    for generation, seconds in saved_at.items():
        if gz.grade(f"{run}@{generation}:simulations=0")["perfect_share_hard"] >= GOOD_SHARE:
            return seconds
    return math.inf


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for measure, (words, status) in ANSWERS.items():
            commands = [gibbszero(*words, cache=folder, status=status) for _ in range(5)]
            yield Row(
                measure, "s", Figure([c.seconds for c in commands], None, commands[0].peak_bytes), at_most=1
            )

        cold = gibbszero("train", "hex5", "--out", folder / "cold", "--generations", 1, cache=folder)
        first = Figure([generation_seconds(cold)[1]], None, cold.peak_bytes)
        yield Row("First generation of `hex5`, cold", "s", first, at_most=20)

        runs = [
            gibbszero(
                "train",
                "hex5",
                "--out",
                folder / str(seed),
                "--seed",
                seed,
                "--seconds",
                LONGEST_SECONDS,
                cache=folder,
            )
            for seed in SEEDS
        ]
        times, peak = [generation_seconds(run) for run in runs], max(run.peak_bytes for run in runs)
        yield Row("The same, with the cache", "s", Figure([at[1] for at in times], None, peak), at_most=8)
        good = [seconds_until_good(folder / str(seed), at) for seed, at in zip(SEEDS, times, strict=True)]
        yield Row(
            "`hex5` to 90% of hard positions, with the cache", "s", Figure(good, None, peak), at_most=40
        )


if __name__ == "__main__":
    emit(rows)
