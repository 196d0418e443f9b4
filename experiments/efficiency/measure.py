"""Takes a finished sweep's measures, and writes them to results/ under the sweep's name.

python -m experiments.efficiency.measure runs/efficiency/hex
"""

import argparse
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

import gibbszero as gz
from agents.learning.network import shown
from envs import Hex

RESULTS = Path(__file__).with_name("results")
GAMES = 64
SEARCH: dict[str, Any] = {
    "simulations": 8,
    "considered_moves": 8,
    "value_scale": 0.4,
    "rescale_values": False,
}
"""Of both sides in every match, so that it compares what they learnt."""
HEX_SUITE = Path(__file__).with_name("hex7-reporting.jsonl")
FIRST_PARTS = {"rising": "rising_start"}
"""The arms that go on from another, whose cost is theirs too."""


def network_flops(agent: Any) -> float:
    """For one position, by XLA's count, which leaves out the taps of a kernel that lie off the board."""
    env = agent.env
    views = jax.eval_shape(
        lambda: shown(env, agent.network, env.observe(env.init(jax.random.key(0)))[None])[0]
    )
    counts: Any = jax.jit(agent.network.apply).lower(agent.params, views).cost_analysis()
    return counts["flops"]


def cost(run: gz.Run, flops: float) -> np.ndarray:
    """FLOPs, and seconds. An example costs three evaluations, and a generation the median's time."""
    last = run.metrics.iloc[-1]
    examples = last.updates * run.config.training.batch_size * (2 if "tree_loss" in last else 1)
    return np.array(
        [flops * (last.evaluations + 3 * examples), last.generation * run.metrics.seconds.diff().median()]
    )


def grades(run: gz.Run) -> dict[str, float]:
    """Of the network alone, in the one game that has solved positions."""
    if not isinstance(run.config.game, Hex):
        return {}
    found = gz.grade(gz.load_agent(run.path, simulations=0), HEX_SUITE)
    return {name: found[name] for name in ("value_error", "perfect_share_hard", "hard_positions")}


def measures(sweep: Path) -> pd.DataFrame:
    runs = gz.sweep_runs(sweep)
    agents = {cell: gz.load_agent(run.path, **SEARCH) for cell, run in runs.items()}
    bases = [agent for (arm, _), agent in agents.items() if arm == "base"]
    rows = []
    for (arm, seed), agent in agents.items():
        if arm in FIRST_PARTS.values():
            continue
        parts = [runs[part, seed] for part in (FIRST_PARTS.get(arm), arm) if part]
        flops, seconds = np.sum([cost(part, network_flops(agent)) for part in parts], 0)
        scores = [
            0.5 if base is agent else gz.match(agent, base, GAMES, seed=n).score
            for n, base in enumerate(bases)
        ]
        rows.append(
            {"arm": arm, "seed": seed, "tflops": flops / 1e12, "seconds": seconds, "score": np.mean(scores)}
            | grades(runs[arm, seed])
        )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path)
    sweep = parser.parse_args().sweep
    measures(sweep).to_csv(RESULTS / f"{sweep.name}.csv", index=False, float_format="%.4f")
