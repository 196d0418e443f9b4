"""Trains and rates the study on each board. It resumes if it is stopped.

    python -m experiments.frontier.run

It saves OUT/frontier.csv, and OUT/trade.csv for the trade between training and search on 5x5.
"""

import argparse
import itertools
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

import agents
import gibbszero as gz

HIS_SEARCH = "kind=regularised,c_puct=0.0625,noise_weight=0.25"
HIS_MATCHES: dict[str, Any] = {"openings": "none", "advantage": False}
TRADED_ARM, TRADED_NODES = "ours-48", (2, 4, 16, 64)


def multiply_adds(run: gz.Run) -> int:
    agent: Any = gz.load_agent(run.path)
    return agents.multiply_adds(agent.env, agent.network, agent.params)


def elos(folder: Path, table: pd.DataFrame, temperature: float = 1, games: int = 64) -> pd.Series:
    """Above `perfect`, for each row's network with a search of its `nodes`. Each seed has its own tournament.

    All pairs meet, since Black wins between any two strong agents, and so neighbours would all look equal.
    """
    found = []
    for _, rows in table.groupby("seed"):
        pool = ["perfect"] + [
            f"{folder}/{row.arm}/seed-{row.seed}@{row.generation}:{HIS_SEARCH},simulations={row.nodes - 1}"
            for row in rows.itertuples()
        ]
        pairs, out = list(itertools.combinations(pool, 2)), folder / "all-pairs"
        held = gz.tournament(pool, games=games, pairs=pairs, out=out, temperature=temperature, **HIS_MATCHES)
        found.append(pd.Series(held.ratings.set_index("agent").elo[pool[1:]].to_numpy(), rows.index))
    return pd.concat(found)


def rated(folder: Path) -> pd.DataFrame:
    """By moves that are sampled as his are, and by the same search's best moves."""
    table = gz.load_sweep(folder)[["arm", "seed", "generation", "evaluations", "flops"]]
    table = table[table.generation.map(int.bit_count) == 1].assign(nodes=64)
    sizes = {arm: multiply_adds(run) for (arm, _), run in gz.sweep_runs(folder).items()}
    return table.drop(columns="nodes").assign(
        compute=table.arm.map(sizes) * table.evaluations,
        elo=elos(folder, table),
        elo_best_move=elos(folder, table, temperature=0, games=32),
    )


def traded(folder: Path, table: pd.DataFrame) -> pd.DataFrame:
    """One arm's generations again, each with searches of several sizes."""
    rows = table[table.arm == TRADED_ARM][["arm", "seed", "generation", "compute"]]
    rows = rows.merge(pd.DataFrame({"nodes": TRADED_NODES}), "cross")
    return rows.assign(elo=elos(folder, rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/frontier"), help="default: %(default)s")
    given, tables = parser.parse_args(), {}
    study = tomllib.loads(Path(__file__).with_name("study.toml").read_text())
    for size in 3, 4, 5:
        board = {"game": study["game"] | {"size": size}, "generations": study["generations"] >> 5 - size}
        gz.sweep(study | board, folder := given.out / f"hex{size}")
        tables[size] = rated(folder)
        pd.concat(tables, names=["size"]).droplevel(1).to_csv(given.out / "frontier.csv", float_format="%.5g")
    traded(folder, tables[size]).to_csv(given.out / "trade.csv", index=False, float_format="%.5g")
