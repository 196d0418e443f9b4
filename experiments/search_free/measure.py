"""Takes a finished sweep's measures, as its TOML file names them, and writes them to results/.

python experiments/search_free/measure.py quick-wins runs/search_free/quick-wins
"""

import argparse
import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd

import envs
import gibbszero as gz
from agents import arena
from agents.agent import Agent
from agents.games import advance, pad_records, replay_records
from agents.solvers.hex_length import HexLengths
from envs import tools_of
from gibbszero.evaluation.grading.suite import find_suite

RESULTS = Path(__file__).parent / "results"
HEX5 = envs.Hex(5)
WON_POSITIONS, FEWEST_STONES = 200, 6
MATCHES: dict[str, dict[str, Any]] = {
    "every first move": {"openings": "all"},
    "two random moves": {"games": 400, "opening_moves": 2},
    "sampling at 0.25": {"games": 400, "openings": "none", "temperature": 0.25},
    "sampling at 1": {"games": 400, "openings": "none", "temperature": 1},
}
Runs = dict[tuple[str, int], gz.Run]


def grades(run: gz.Run, **options: Any) -> dict[str, float]:
    marks = gz.grade(gz.load_agent(run.path, **options))
    return {"hard": marks["perfect_share_hard"], "value_accuracy": marks["value_sign_accuracy"]}


def outcome(agent: Agent | str, other: Agent | str, **settings: Any) -> dict[str, Any]:
    summary = gz.match(agent, other, **settings).summary()
    return {
        name: summary[name] for name in ("games", "distinct_games", "score", "elo", "elo_low", "elo_high")
    }


def label(arm: str, seed: int, run: gz.Run) -> dict[str, Any]:
    return {
        "arm": arm,
        "seed": seed,
        **run.metrics.iloc[-1][["generation", "seconds", "positions"]].to_dict(),
    }


def versus5(runs: Runs) -> dict[str, list[dict[str, Any]]]:
    rows = [label(*key, run) | grades(run, simulations=0) for key, run in runs.items()]
    searched = {key: run for key, run in runs.items() if key[0] == "alphazero"}
    return {
        "runs": rows
        + [label("alphazero, searching", key[1], run) | grades(run) for key, run in searched.items()]
    }


def versus7(runs: Runs) -> dict[str, list[dict[str, Any]]]:
    rows = []
    for seed in sorted({seed for _, seed in runs}):
        ours, first, theirs = (runs[arm, seed] for arm in ("search-free", "alphazero", "alphazero-gentler"))
        opponents = {
            "alphazero, searching": str(first.path),
            "alphazero-gentler": f"{theirs.path}:simulations=0",
            "alphazero-gentler, searching": str(theirs.path),
            "itself at half time": f"{ours.path}@{ours.generations[-1] // 2}",
        }
        for name, opponent in opponents.items():
            for method, settings in MATCHES.items():
                if "searching" not in name or method == "two random moves":
                    found = outcome(str(ours.path), opponent, **settings)
                    rows.append({"arm": name, "method": method, "seed": seed} | found)
    return {"runs": [label(*key, run) for key, run in runs.items()], "matches": rows}


def temperature(runs: Runs) -> dict[str, list[dict[str, Any]]]:
    return {"runs": [label(*key, run) | grades(run) for key, run in runs.items()]}


def random_play(runs: Runs) -> dict[str, list[dict[str, Any]]]:
    rows = []
    for (arm, seed), run in runs.items():
        env = run.config.game
        values = gz.load_agent(run.path).analyze(env.play([])).values
        for action, (value, share) in enumerate(zip(values.tolist(), _random_wins(env), strict=True)):
            rows.append(
                {"arm": arm, "seed": seed, "action": action, "rating": (1 + value) / 2, "playouts": share}
            )
    return {"ratings": rows}


@functools.cache
def _random_wins(env: envs.Env, each: int = 4000) -> np.ndarray:
    """Black's share of random games after each first move: what the ratings should come to."""
    key, random = jax.random.key(0), gz.load_agent("random", env)
    games = arena.take(arena.all_openings(env, key, 1, 100), np.repeat(np.arange(env.num_actions), each))
    rewards = jax.vmap(env.rewards)(arena.play_games(random, random, games, key).state)
    return np.asarray(rewards[:, 0] > 0).reshape(-1, each).mean(1)


@functools.cache
def _solver() -> HexLengths:
    return HexLengths(HEX5, node_limit=10**9)


def finishing(agent: Agent, purpose: str = "reporting") -> dict[str, float]:
    """Plays out won positions against a defender who holds out longest, and wins soonest if let off."""
    suite, key = find_suite(HEX5, purpose), jax.random.key(0)
    assert suite is not None
    won = [r for r, scores in zip(suite.records, suite.scores, strict=True) if np.nanmax(scores) > 0]
    records = [record for record in won if len(record) >= FEWEST_STONES][:WON_POSITIONS]
    keys = jax.random.split(key, len(records))
    start = games = jax.device_get(replay_records(agent.env, keys, pad_records(records))[0])
    step = jax.jit(jax.vmap(functools.partial(advance, agent.env)))

    shortest = np.array(
        [_solver().best_line(arena.take(start, game).state)[1] for game in range(len(records))]
    )
    for ply in range(HEX5.max_steps - FEWEST_STONES):
        if ply % 2:
            states = (arena.take(games, game).state for game in range(len(records)))
            actions = np.array([_solver().best_line(state)[0] if state.winner < 0 else 0 for state in states])
        else:
            actions = np.asarray(agent.act(key, games.state))
        games = jax.device_get(step(games, actions))
    plies = np.asarray(games.moves - start.moves)
    kept = plies % 2 == 1
    return {
        "converted": kept.mean(),
        "moves": (plies[kept].mean() + 1) / 2,
        "surplus": (plies - shortest)[kept].mean() / 2,
    }


def quick_wins(runs: Runs) -> dict[str, list[dict[str, Any]]]:
    rows = []
    for (arm, seed), run in runs.items():
        loaded: dict[str, dict[str, Any]] = {arm: {}}
        if run.config.network.moves_left:
            loaded[f"{arm}, unused"] = {"certainty": 1}
        for name, options in loaded.items():
            agent, plain = gz.load_agent(run.path, **options), str(runs["plain", seed].path)
            strength = {} if arm == "plain" else outcome(agent, plain, openings="all", opening_moves=2)
            rows.append(label(name, seed, run) | grades(run, **options) | finishing(agent) | strength)
    return {"runs": rows}


def swap(runs: Runs) -> dict[str, list[dict[str, Any]]]:
    winning, rows = np.asarray(tools_of(HEX5).opening_values(HEX5)) > 0, []
    for (arm, seed), run in runs.items():
        agent, key = gz.load_agent(run.path), jax.random.key(0)
        swapped = agent.act(key, arena.all_openings(agent.env, key, 1, 25).state) == HEX5.num_actions
        wrong = [HEX5.format_move(int(action)) for action in np.flatnonzero(swapped != winning)]
        rows.append(label(arm, seed, run) | {"right": len(winning) - len(wrong), "wrong": " ".join(wrong)})
    return {"runs": rows}


STUDIES = {
    study.__name__.replace("_", "-"): study
    for study in (versus5, versus7, temperature, random_play, quick_wins, swap)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("sweep", type=Path, help="its folder")
    name, folder = vars(parser.parse_args()).values()
    try:
        study = gz.load_study(RESULTS.parent / f"{name}.toml")
        runs = gz.sweep_runs(folder, study)
    except gz.UsageError as error:
        parser.error(str(error))
    tables = {kind: pd.DataFrame(rows) for kind, rows in STUDIES[name](runs).items()}
    if name in ("versus5", "temperature"):
        tables["curves"] = gz.load_sweep(folder)[["arm", "seed", "generation", "seconds", *study.measures]]
    for kind, table in tables.items():
        table.to_csv(RESULTS / f"{name}-{kind}.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
