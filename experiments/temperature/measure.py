"""Takes a finished sweep's measures, as its TOML file names them, and writes them to results/.

    python experiments/temperature/measure.py hex5 runs/temperature/hex5

STUDY-curves.csv has a row a generation, and STUDY-runs.csv a row a run.
"""

import argparse
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

import gibbszero as gz
from agents.agent import Agent
from agents.arena import play_pairs
from envs import tools_of
from gibbszero.training.metrics import entropy, opening_policy, opening_twins

HERE = Path(__file__).parent
JUDGE: dict[str, Any] = {"kind": "puct", "simulations": 32, "c_puct": 0.8}
CONCENTRATED, LOCKED_FOR = 0.8, 10
LEARNT, UNLEARNT = 0.95, 0.7
POOLS = {"go4": (1, (100, 200)), "go7-reduced": (5, (30, 60)), "go7": (5, (200, 400))}
"""For each Go study: every how many generations one plays the pool, and the generations in the pool."""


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


def against_pool(runs: dict[tuple[str, int], gz.Run], every: int, pooled: tuple[int, ...]) -> pd.DataFrame:
    """Each generation's score with each colour, and how many of its games were distinct or hit the cap."""
    keys = [(*key, g) for key, run in runs.items() for g in run.generations[::every]]
    agents: list[Agent] = [gz.load_agent(f"{runs[arm, seed].path}@{g}", **JUDGE) for arm, seed, g in keys]
    pool, env = [agent for key, agent in zip(keys, agents, strict=True) if key[2] in pooled], agents[0].env
    as_black = play_pairs(agents, pool)
    as_white = jax.tree.map(lambda x: x.swapaxes(0, 1), play_pairs(pool, agents))
    table = pd.DataFrame(keys, columns=["arm", "seed", "generation"])
    for player, (colour, games) in enumerate({"black": as_black, "white": as_white}.items()):
        rewards = np.asarray(jax.jit(jax.vmap(jax.vmap(env.rewards)))(games.state))
        table[f"{colour}_score"] = (rewards[..., player].mean(1, dtype=float) + 1) / 2
        table[f"{colour}_distinct"] = [len(np.unique(records, axis=0)) for records in games.record]
        table[f"{colour}_capped"] = (games.moves >= env.max_steps).sum(1)
    return table


def white_course(played: pd.DataFrame) -> dict[str, Any]:
    """When White's score first reached LEARNT, and how often it then fell below UNLEARNT."""
    scores, learnt, unlearnings = decimal(played.white_score), False, 0
    for score in scores:
        unlearnings += learnt and score < UNLEARNT
        learnt = score >= LEARNT or (learnt and score >= UNLEARNT)
    return {"white_learnt_at": played.generation[scores >= LEARNT].min(), "unlearnings": unlearnings}


def go_run(run: gz.Run, curve: pd.DataFrame, last: int) -> dict[str, Any]:
    played = curve.dropna(subset="white_score")
    late = played[played.generation > played.generation.max() - last]
    lengths = np.array([len(game["moves"]) for g in run.generations for game in run.games(g)])
    return {
        **white_course(played),
        **{name: late[name].mean() for name in ("white_score", "black_score")},
        **{f"{colour}_swing": late[f"{colour}_score"].std() for colour in ("white", "black")},
        "self_play_capped": (lengths >= run.config.game.max_steps).mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=sorted(path.stem for path in HERE.glob("*.toml")))
    parser.add_argument("sweep", type=Path, help="its folder")
    name, folder = vars(parser.parse_args()).values()
    try:
        study = gz.load_study(HERE / f"{name}.toml")
        runs, table = gz.sweep_runs(folder, study), gz.load_sweep(folder)
    except gz.UsageError as error:
        parser.error(str(error))

    curves = table[["arm", "seed", "generation", *study.measures]]
    if name in POOLS:
        curves = curves.merge(against_pool(runs, *POOLS[name]), "left")
    rows = []
    for (arm, seed), curve in curves.groupby(["arm", "seed"], sort=False):
        own = go_run(runs[arm, seed], curve, study.last) if name in POOLS else hex_run(runs[arm, seed], curve)
        ends = curve[list(study.measures)].tail(study.last).mean().to_dict()
        rows.append({"arm": arm, "seed": seed, "seconds": runs[arm, seed].metrics.seconds.max()} | ends | own)
    for kind, result in {"curves": curves, "runs": pd.DataFrame(rows)}.items():
        result.to_csv(HERE / "results" / f"{name}-{kind}.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
