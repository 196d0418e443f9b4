"""Measures a finished sweep of one of the studies of further.md, and replaces its files in results/.

    python experiments/temperature/measure.py hex5 runs/temperature/hex5

STUDY-runs.csv has a row a run. The studies on Hex 5x5 also get STUDY-curves.csv, with a row a generation.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gibbszero as gz
from agents.solvers.best_response import best_responses
from agents.solvers.replies import Replies
from envs import tools_of
from gibbszero.evaluation.exploits.starts import choose_starts
from gibbszero.evaluation.opening import entropy, opening_policy, opening_twins

HERE = Path(__file__).parent
JUDGE: dict[str, Any] = {"kind": "puct", "simulations": 32, "c_puct": 0.8}
CONCENTRATED, LOCKED_FOR = 0.8, 10
ATTACK_BUDGET = 50_000


def decimal(shares: pd.Series) -> pd.Series:
    """For comparing with a threshold. Unrounded, float32's 0.95 is below 0.95, and its 0.8 above 0.8."""
    return shares.astype(float).round(6)


def concentration(curve: pd.DataFrame) -> dict[str, Any]:
    """When the opening's top share first passed CONCENTRATED, and how good the value was then."""
    concentrated = curve[decimal(curve.opening_merged_top_share) > CONCENTRATED]
    first = concentrated.iloc[0] if len(concentrated) else pd.Series(np.nan, curve.columns)
    return {"concentrated_at": first.generation, "value_accuracy_then": first.value_sign_accuracy}


def hex_run(run: gz.Run, curve: pd.DataFrame) -> dict[str, Any]:
    alone, env = gz.load_agent(run.path, simulations=0), run.config.game
    locked, watched = gz.lock_ins(run, 0.9, LOCKED_FOR), run.generations[: 1 - LOCKED_FOR]
    twins, perfect = opening_twins(env), np.asarray(tools_of(env).opening_values(env)) > 0
    shares = np.bincount(twins, np.asarray(opening_policy(alone), float))[np.unique(twins[perfect])]
    return {
        "hard_alone": gz.grade(alone)["perfect_share_hard"],
        "hard_searched": gz.grade(gz.load_agent(run.path, **JUDGE))["perfect_share_hard"],
        **concentration(curve),
        "opening_evenness": entropy(shares / shares.sum()) / np.log(len(shares)),
        "locked_games": len(locked.groupby(["generation", "game"])) / sum(len(run.games(g)) for g in watched),
        "locked_positions": locked.moves.nunique(),
    }


def beaten_after_two_moves(run: gz.Run) -> float:
    """The share of the two-move openings from which a best response beats the network's winning side."""
    agent = gz.load_agent(run.path, simulations=0)
    env = agent.env

    def legal(*moves: int) -> list[int]:
        return np.flatnonzero(env.legal_action_mask(env.play(moves))).tolist()

    starts = choose_starts(env, [(first, second) for first in legal() for second in legal(first)])[0]
    found = best_responses(Replies(agent), starts, gz.solver_for(env), ATTACK_BUDGET)
    return float(np.mean([finding.verdict == "beaten" for finding in found]))


def save(name: str, table: pd.DataFrame) -> None:
    table.to_csv(HERE / "results" / f"{name}.csv", index=False, float_format="%.4g")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=("hex5", "gumbel", "preset", "quick", "map", "map-again"))
    parser.add_argument("sweep", type=Path, help="its folder")
    name, folder = vars(parser.parse_args()).values()
    try:
        study = gz.load_study(HERE / f"{name}.toml")
        runs, table = gz.sweep_runs(folder, study), gz.load_sweep(folder)
    except gz.UsageError as error:
        parser.error(str(error))

    if name.startswith("map"):
        beaten = [(*cell, beaten_after_two_moves(run)) for cell, run in runs.items()]
        save(f"{name}-runs", pd.DataFrame(beaten, columns=["arm", "seed", "beaten_after_two"]))
        return
    curves = table[["arm", "seed", "generation", *study.measures]]
    rows = []
    for (arm, seed), curve in curves.groupby(["arm", "seed"], sort=False):
        own = hex_run(runs[arm, seed], curve)
        ends = curve[list(study.measures)].tail(study.last).mean().to_dict()
        rows.append({"arm": arm, "seed": seed, "seconds": runs[arm, seed].metrics.seconds.max()} | ends | own)
    save(f"{name}-curves", curves)
    save(f"{name}-runs", pd.DataFrame(rows))


if __name__ == "__main__":
    main()
