"""Our training against the usual recipe's, which has three times as long. races/README.md has the rules.

Each side's pace is timed first, and its runs are then that many generations, so that nothing else needs a
quiet machine. With --resume, the plans and runs in the results folder are taken up where they stopped.
"""

import csv
import itertools
import json
import math
import os
import shutil
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from baseline import Paired
from flax import struct
from jax import Array
from measuring import Figure, Row, emit, generation_seconds, gibbszero

import gibbszero as gz
from agents.agent import SearchingAgent, evaluator
from agents.search import SearchSettings
from envs import State
from gibbszero.config.files import to_toml

ROOT, SWEEPS = Path(__file__).resolve().parents[1], Path(__file__).resolve().with_name("races")
sys.path.append(str(ROOT))  # The baseline's configs name its game as benchmarks.baseline:PgxGo.

RACES = {"go7": "Go 7x7", "hex7": "Hex 7x7"}
SECONDS = {"ours": 400, "baseline": 1200}
SEEDS = 0, 1, 2
SHARED = {"network.blocks": 3, "network.channels": 32, "checkpoints.state_every": 10}
SEARCH, GAMES = SearchSettings(simulations=32, random_moves=0), 100


class Entrant(SearchingAgent, kw_only=True):
    env: Paired = struct.field(pytree_node=False)
    side: int = struct.field(pytree_node=False)

    def evaluate(self, keys: Array, states: State) -> tuple[Array, Array]:
        return evaluator(self.env.games[self.side], self.network, self.params)(keys, states[self.side])


def best_arm(sweep: str) -> gz.Config:
    with (SWEEPS / "tuning.csv").open() as file:
        best = max(
            (row for row in csv.DictReader(file) if row["sweep"] == sweep), key=lambda r: int(r["elo"])
        )
    return gz.load_study(SWEEPS / f"{sweep}.toml").arms[best["arm"]].config.replace(SHARED)


def stretched(config: gz.Config, generations: int) -> gz.Config:
    """The rate's decay spans the run, and the replay an eighth of it."""
    return config.replace(
        {
            "generations": generations,
            "training.decay_updates": generations * config.training.updates - config.training.warmup_updates,
            "training.window": max(config.training.window, generations // 8),
        }
    )


def generations_in_time(side: str, saved_at: list[float]) -> int:
    """From when a trial's generations were saved. Only we pay for starting and compiling, and round down."""
    pace = statistics.median(later - earlier for earlier, later in itertools.pairwise(saved_at))
    if side == "ours":
        return 1 + math.floor((SECONDS[side] - saved_at[0]) / pace)
    return math.ceil(SECONDS[side] / pace)


def plan(out: Path, name: str, side: str) -> Path:
    """The config of a side's runs, sized by a short trial with no compile cache."""
    file = out / f"{name}-{side}.toml"
    if not file.exists():
        config = best_arm(file.stem)
        with tempfile.TemporaryDirectory() as folder:
            trial = Path(folder, "trial.toml")
            trial.write_text(to_toml(config.replace({"generations": 5})))
            saved_at = generation_seconds(
                gibbszero("train", trial, "--out", Path(folder, "run"), cache=folder)
            )
        # The fifth is left out: as the last, it saves the whole state.
        times = [saved_at[generation] for generation in (1, 2, 3, 4)]
        print(
            f"{file.stem}: generations were saved at {', '.join(f'{t:.1f}' for t in times)} s",
            file=sys.stderr,
        )
        file.write_text(to_toml(stretched(config, generations_in_time(side, times))))
    return file


def train(config: Path, seed: int) -> Path:
    run = config.with_suffix("") / f"seed-{seed}"
    gibbszero("train", config, "--out", run, "--seed", seed, cache=config.parent)
    return run


def result(runs: list[Path]) -> dict[str, Any]:
    """Of the first run's match with the second, from openings of two random moves."""
    file = runs[0] / "match.json"
    if not file.exists():
        agents: list[Any] = [gz.load_agent(run) for run in runs]
        game = Paired((agents[0].env, agents[1].env))
        ours, theirs = (
            Entrant(env=game, side=side, network=agent.network, params=agent.params, search=SEARCH)
            for side, agent in enumerate(agents)
        )
        file.write_text(json.dumps(gz.match(ours, theirs, GAMES, opening_moves=2).summary()))
    return json.loads(file.read_text())


def rows() -> Iterator[Row]:
    out = Path(sys.argv[1]).resolve() / "race"
    os.chdir(ROOT)  # Where the training commands find that game.
    if out.exists() and "--resume" not in sys.argv:
        shutil.rmtree(out)
    out.mkdir(parents=True, exist_ok=True)
    plans = {name: [plan(out, name, side) for side in SECONDS] for name in RACES}
    runs = {name: [[train(config, seed) for config in plans[name]] for seed in SEEDS] for name in RACES}
    for name, title in RACES.items():
        scores = [result(pair)["score"] for pair in runs[name]]
        measure = f"{title}, a third of the time (by seed: {', '.join(f'{score:.0%}' for score in scores)})"
        yield Row(measure, "mean score", Figure([statistics.mean(scores)]), "The tuned baseline")


if __name__ == "__main__":
    emit(rows)
