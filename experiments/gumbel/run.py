"""Trains the study, and rates every network with one search. It resumes if it is stopped.

    python -m experiments.gumbel.run

It saves OUT/curves.csv.
"""

import argparse
from pathlib import Path

import gibbszero as gz

SEARCH = "kind=puct,c_puct=1"
KEPT = ["arm", "seed", "generation", "positions", "evaluations", "elo", "perfect_share"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/gumbel"), help="default: %(default)s")
    given = parser.parse_args()
    gz.sweep(Path(__file__).with_name("study.toml"), given.out)
    untrained = f"{given.out}/gumbel-2/seed-1@0"
    gz.rate_sweep(given.out, untrained, simulations=32, search=SEARCH, doubling=True, opponents=12)
    curves = gz.load_sweep(given.out)[KEPT].dropna()
    curves.to_csv(given.out / "curves.csv", index=False, float_format="%.4g")
