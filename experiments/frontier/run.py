"""Trains and rates the study on each board. It resumes if it is stopped.

    python -m experiments.frontier.run

It saves OUT/frontier.csv, and OUT/trade.csv for the trade between training and search on the last board.
"""

import argparse
import tomllib
from pathlib import Path
from typing import Any

import pandas as pd

import agents
import gibbszero as gz

HIS_SEARCH = "kind=regularised,c_puct=0.0625,noise_weight=0.25"
HIS_MATCHES: dict[str, Any] = {"openings": "none", "advantage": False, "opponents": 8}
TRADED_ARM, TRADED_NODES = "ours-48", (2, 4, 16, 64)


def multiply_adds(run: gz.Run) -> int:
    agent: Any = gz.load_agent(run.path)
    return agents.multiply_adds(agent.env, agent.network, agent.params)


def rated(folder: Path) -> pd.DataFrame:
    """Elo above `perfect`, by moves that are sampled as his are, and by the same search's best moves."""
    table = gz.load_sweep(folder)[["arm", "seed", "generation", "evaluations", "flops", "seconds"]]
    sizes = {arm: multiply_adds(run) for (arm, _), run in gz.sweep_runs(folder).items()}
    settings = {"simulations": 63, "search": HIS_SEARCH, "doubling": True} | HIS_MATCHES
    for column, temperature, games in ("elo_best_move", 0, 32), ("elo", 1, 64):
        found = gz.rate_sweep(folder, "perfect", temperature=temperature, games=games, **settings)
        table = table.merge(found.runs.rename(columns={"elo": column}))
    return table.assign(compute=table.arm.map(sizes) * table.evaluations)


def traded(folder: Path, table: pd.DataFrame) -> pd.DataFrame:
    """One arm's generations again, each with searches of several sizes."""
    rows = table[table.arm == TRADED_ARM][["arm", "seed", "generation", "compute"]]
    rows = rows.merge(pd.DataFrame({"nodes": TRADED_NODES}), "cross")
    names = [
        f"{folder}/{row.arm}/seed-{row.seed}@{row.generation}:{HIS_SEARCH},simulations={row.nodes - 1}"
        for row in rows.itertuples()
    ]
    held = gz.tournament(["perfect", *names], temperature=1, **HIS_MATCHES)
    return rows.assign(elo=held.ratings.set_index("agent").elo[names].to_numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/frontier"), help="default: %(default)s")
    parser.add_argument("--sizes", type=int, nargs="+", default=[3, 4, 5], choices=range(3, 6))
    given, tables = parser.parse_args(), {}
    study = tomllib.loads(Path(__file__).with_name("study.toml").read_text())
    for size in given.sizes:
        board = {"game": study["game"] | {"size": size}, "generations": study["generations"] >> 5 - size}
        gz.sweep(study | board, folder := given.out / f"hex{size}")
        tables[size] = rated(folder)
        pd.concat(tables, names=["size"]).droplevel(1).to_csv(given.out / "frontier.csv", float_format="%.5g")
    traded(folder, tables[size]).to_csv(given.out / "trade.csv", index=False, float_format="%.5g")
