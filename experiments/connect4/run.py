"""Trains the study, and grades it on Pons's positions. It resumes if it is stopped.

    python -m experiments.connect4.run pons.jsonl

The file has each position's set and every move's score. It saves OUT/errors.csv.
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import envs
import gibbszero as gz

STUDY = Path(__file__).with_name("study.toml")
SEARCHED = {"kind": "puct", "backend": "gibbszero", "simulations": 600, "c_puct": 1.0, "softmax_temp": 2.0}
GRADED: dict[str, Any] = {"alone": ({"simulations": 0}, 12), "searched": (SEARCHED, 6)}
"""Each agent's options, and at how many generations it is graded."""


def errors(run: gz.Run, generation: int, file: Path, name: str, options: dict[str, Any]) -> dict[str, float]:
    """pgx's observations are ours, so its networks can be asked about our game's positions."""
    if not generation:
        return {}
    agent = gz.load_agent(f"{run.path}@{generation}", **options).replace(env=envs.Connect4())
    return {f"{name}_{key}": x for key, x in gz.grade(agent, file).items() if key.endswith("_error_share")}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--out", type=Path, default=Path("runs/connect4-study"), help="default: %(default)s")
    given = parser.parse_args()
    gz.grade(gz.load_agent("random", "connect4"), given.file)  # A bad file is refused before the training.
    gz.sweep(STUDY, given.out)
    runs = gz.sweep_runs(given.out)
    for run in runs.values():
        for name, (options, count) in GRADED.items():
            graded = functools.partial(errors, file=given.file, name=name, options=options)
            gz.measure(run, graded, name, every=run.generations[-1] // count)
    table = gz.load_sweep(given.out).filter(
        regex="^(arm|seed|generation|games|seconds|alone_.*|searched_.*)$"
    )
    table.dropna(thresh=6).to_csv(given.out / "errors.csv", index=False, float_format="%.4g")
    for (arm, seed), run in runs.items():
        if arm == "ours":
            met = gz.positions_met(run, given.file)
            print(f"Self-play met {met.sum()} of the {len(met)} positions with seed {seed}")
