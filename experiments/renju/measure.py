"""Takes the finished sweep's measures, and writes them to results/.

python experiments/renju/measure.py runs/renju/additions
python experiments/renju/measure.py runs/renju/one-by-one
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

import gibbszero as gz
from gibbszero.evaluation.grading.suite import ATTACK, DEFENCE

RESULTS = Path(__file__).parent / "results"
GRADES = ["attack", "defence", *ATTACK, *DEFENCE]
PLAIN: dict[str, Any] = {"forcing": "none", "loss_adjusted": False, "extensions": 0, "proofs": False}
GAMES = 200


def measures(run: gz.Run, plain: gz.Run) -> dict[str, Any]:
    """Both sides of the match search alike, so that it compares what they learnt."""
    grades = gz.grade(gz.load_agent(run.path, simulations=0))
    row = {name: grades[name] for name in GRADES}
    row |= run.metrics.iloc[-1][["games", "positions", "evaluations"]].to_dict()
    if run is not plain:
        sides = [gz.load_agent(one.path, **PLAIN) for one in (run, plain)]
        row["score"] = gz.match(sides[0], sides[1], GAMES).score
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep")
    sweep = parser.parse_args().sweep
    runs = gz.sweep_runs(sweep)
    rows = [
        {"arm": arm, "seed": seed} | measures(run, runs["plain", seed]) for (arm, seed), run in runs.items()
    ]
    prefix = "one-by-one-" if ("attacker", 0) in runs else ""
    pd.DataFrame(rows).to_csv(RESULTS / f"{prefix}runs.csv", index=False, float_format="%.4f")
    curves = gz.load_sweep(sweep)[["arm", "seed", "generation", "evaluations", *GRADES]]
    curves.to_csv(RESULTS / f"{prefix}curves.csv", index=False, float_format="%.4f")
