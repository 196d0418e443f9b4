"""Prints the tables of the studies' pages, from their committed results alone.

python -m experiments.evidence.pages temperature
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import envs
from experiments.connect4.results import connect4
from experiments.frontier.results import frontier
from experiments.gumbel.results import gumbel
from experiments.temperature.tables import further, temperature

from .judging import (
    Cell,
    Table,
    Tested,
    add_column,
    against,
    arms,
    by_arm,
    markdown,
    match_p,
    mean,
    share,
)

STUDIES = Path(__file__).parents[1]
HARD = {"hard": "Hard", "value_accuracy": "Value"}


def read(study: str, name: str) -> pd.DataFrame:
    return pd.read_csv(STUDIES / study / "results" / f"{name}.csv", dtype={"arm": str})


def listed(values: Iterable[float], form: str) -> str:
    return ", ".join(format(value, form) for value in values)


def ranked(game: str) -> Table:
    """A run's Elo is against its game's `base` runs. Seconds count at the rate that `half` shows."""
    runs = read("efficiency", game)
    runs["elo"] = 400 * np.log10(runs.score / (1 - runs.score))
    means = runs.groupby("arm")[["elo", "tflops", "seconds"]].mean()
    columns = {"elo": "Elo"}
    if "half" in means.index:
        doubling = means.elo["base"] - means.elo["half"]
        runs["timed"] = runs.elo - doubling * np.log2(runs.arm.map(means.seconds) / means.seconds["base"])
        columns["timed"] = "Elo at equal seconds"
    order = ["base", *means.drop("base").sort_values("elo", ascending=False).index]
    table = arms(runs, columns, order, digits=0)
    if "half" in order:
        table[1 + order.index("half")][2] = ""  # It sets the rate.
    table = add_column(table, "TFLOPs", [f"{means.tflops[arm]:.2f}" for arm in order])
    table = add_column(table, "Seconds", [f"{means.seconds[arm]:.0f}" for arm in order])
    return add_column(table, "Elo by seed", [listed(by_arm(runs)[arm].elo, "+z.0f") for arm in order])


def efficiency() -> Iterator[Table]:
    yield ranked("hex")
    runs = read("efficiency", "hex")
    order = ["base", *runs[runs.arm != "base"].groupby("arm").value_error.mean().sort_values().index]
    hard = [listed(by_arm(runs)[arm].perfect_share_hard, ".0%") for arm in order]
    table = arms(runs, {"value_error": "The value's squared error"}, order, digits=2)
    yield add_column(table, "Winning moves in hard positions, by seed", hard)
    yield from map(ranked, ("go", "othello"))
    for learner in "alphazero", "klent":
        runs = read("efficiency", f"tune-{learner}")
        yield arms(runs, {"value_error": "The value's squared error"}, heading=f"`{learner}`", digits=2)


def one_by_one() -> Table:
    runs = read("renju", "one-by-one-runs")
    forks = ["plain", "forcing", "loss_adjusted", "extensions", "all"]
    grades = {"attack": "Attack", "defence": "Defence", "block_four": "Block a four"}
    table, scores = (
        arms(runs, grades, forks, digits=2, paired=True),
        [by_arm(runs)[arm].score for arm in forks[1:]],
    )
    table = add_column(table, "Score", ["", *(against(own, 0.5, 2) for own in scores)])
    table = add_column(table, "By seed", ["", *(listed(own, ".1%") for own in scores)])
    start = by_arm(runs)["attacker"]
    return [
        *table,
        [
            "Before the fork",
            *(mean(start[grade], 2) for grade in grades),
            against(start.score, 0.5, 2),
            listed(start.score, ".1%"),
        ],
    ]


def renju() -> Iterator[Table]:
    yield one_by_one()
    runs = read("renju", "runs")
    runs["tilt"] = runs.defence - runs.attack
    sides = {"attack": "Attack", "defence": "Defence", "tilt": "Defence - attack"}
    scores = [own.score for arm, own in by_arm(runs).items() if arm != "plain"]
    table = arms(runs, sides | {"block_four": "Block a four"}, digits=2)
    table = add_column(table, "Score", ["", *(against(own, 0.5, 2) for own in scores)])
    yield add_column(table, "By seed", ["", *(listed(own, ".1%") for own in scores)])
    yield arms(runs, sides | {"score": "Score"}, ["defence", "both", "solver"], digits=2)


def match_cells(row: Any) -> list[Cell]:
    p = match_p(row.score, row.elo_low)
    return [
        f"{row.wins}, {row.draws}, {row.losses}",
        Tested(f"{row.elo:+.0f} ({row.elo_low:+.0f} to {row.elo_high:+.0f})", p),
        f"{p:.2f}" if p >= 0.01 else "< 0.01",
    ]


MATCH = ("Wins, draws, losses", "Elo (95% interval)", "Uncorrected p")


def othello() -> Iterator[Table]:
    yield [["Arm", *MATCH]] + [
        [
            f"Batches of {int(row.arm):,}" if row.group == "batches" else row.arm.capitalize(),
            *match_cells(row),
        ]
        for _, row in read("othello", "parts").iterrows()
    ]


def cards() -> Iterator[Table]:
    shape = (
        "`{mode}`|{iterations:,}|{nodes:,.1f}|{distinct_views:,.1f}|"
        "{mean_depth:.2f}|{deepest:.1f}|{microseconds:.0f}"
    )
    yield [["Mode", "Iterations", "Nodes", "Distinct views", "Mean depth", "Deepest", "µs an iteration"]] + [
        shape.format(**row).split("|") for _, row in read("cards", "shapes").iterrows()
    ]
    yield [["Mode", "Equal", "Its iterations", *MATCH]] + [
        [f"`{row['mode']}`", row.equal.capitalize(), str(row.iterations), *match_cells(row)]
        for _, row in read("cards", "matches").iterrows()
    ]


def versus() -> Iterator[Table]:
    runs = read("search_free", "versus5-runs")
    names = {
        "alphazero": "AlphaZero's network alone",
        "search-free": "Search-free",
        "alphazero, searching": "AlphaZero with its 8 simulations",
    }
    by_seed = [listed(by_arm(runs)[arm].hard, ".3f") for arm in names]
    yield add_column(arms(runs, HARD, names, "Agent"), "Hard, by seed", by_seed)
    curves = read("search_free", "versus5-curves")
    good = curves[curves.perfect_share_hard >= 0.9].groupby(["arm", "seed"], as_index=False).seconds.min()
    del names["alphazero, searching"]
    yield arms(good, {"seconds": "Seconds until 90% of the tuning suite's hard positions"}, names, "Agent", 0)

    matches = read("search_free", "versus7-matches")
    elos = {arm: own.elo for arm, own in by_arm(matches[matches.method == "two random moves"]).items()}
    opponents = {
        "alphazero-gentler": "Its network alone",
        "alphazero-gentler, searching": "With 8 simulations",
    }
    yield [["Against `alphazero-gentler`", "Elo", "By seed"]] + [
        [title, against(elos[arm], 0, 0), listed(elos[arm], "+.0f")] for arm, title in opponents.items()
    ]


def random_play() -> Table:
    heading = [
        "Board",
        "A winning first move is rated above a losing one",
        "Mean distance from 4,000 random games a move",
    ]
    table = [heading]
    for _, ratings in read("search_free", "random-play-ratings").groupby("arm"):
        env = envs.Hex(round(ratings.action.nunique() ** 0.5))
        winning = np.asarray(envs.tools_of(env).opening_values(env)) > 0
        seeds = [run.rating.to_numpy() for _, run in ratings.groupby("seed")]
        ordered = pd.Series([(rating[winning, None] > rating[~winning]).mean() for rating in seeds])
        distance = (ratings.rating - ratings.playouts).abs().groupby(ratings.seed).mean()
        table.append([f"{env.size}x{env.size}", share(ordered), share(distance)])
    return table


def quick_wins() -> Table:
    runs = read("search_free", "quick-wins-runs")
    names = {
        "plain": "None",
        "penalty0.01": "Penalty, γ = 0.01",  # noqa: RUF001
        "penalty0.1": "Penalty, γ = 0.1",  # noqa: RUF001
        "moves-left": "`network.moves_left`",
        "moves-left, unused": "The same networks, with that output ignored",
    }
    found = [by_arm(runs)[arm] for arm in names]
    table = arms(runs, {"surplus": "Surplus"}, names, "Remedy", 2)
    table = add_column(table, "By seed", [listed(own.surplus, ".2f") for own in found])
    table = add_column(table, "Converted", [f"{own.converted.mean():.3f}" for own in found])
    table = add_column(table, "Elo", ["", *(against(own.elo, 0, 0) for own in found[1:])])
    lowest = [f"{own.elo_low.min():.0f}" for own in found[1:]]
    return add_column(table, "Lowest end of a seed's Elo interval", ["", *lowest])


def search_free() -> Iterator[Table]:
    yield from versus()
    names = {"original": "HexHex's", "cold": "Cold", "hot": "Hot"}
    yield arms(read("search_free", "temperature-runs"), HARD, names, "Temperature")
    yield random_play()
    yield quick_wins()
    elos = read("search_free", "versus7-matches").pivot(index=["method", "seed"], columns="arm", values="elo")
    opponents = {
        "itself at half time": "Against itself at half time",
        "alphazero-gentler": "Against `alphazero-gentler`'s network",
    }
    names = {
        "every first move": "Every first move, 98 games",
        "two random moves": "Two random moves, 400 games",
        "sampling at 0.25": "Sampling at 0.25, 400 games",
        "sampling at 1": "Sampling at 1, 400 games",
    }
    yield arms(elos.rename_axis(["arm", "seed"]).reset_index(), opponents, names, "Games vary by", 0)


def exploits() -> Iterator[Table]:
    attacks = read("exploits", "attacks").rename(columns={"exploit_starts": "arm"})
    last = attacks[attacks.generation == attacks.generation.max()]
    names, found = {"without": "Without", "with": "With"}, by_arm(last)
    columns = {"exploitable_openings": "Beaten, of 26", "unbeatable_openings": "Proved unbeatable"}
    table = arms(last, columns, names, "Starts from exploits", 1, paired=True)
    for heading, column in ("Beaten, by seed", "exploitable_openings"), ("Seconds", "seconds"):
        table = add_column(table, heading, [listed(found[arm][column], "d") for arm in names])
    yield table

    table = [["Seed", "Attacks", "Holes", "Proved unbeatable", "Positions in the last", "Seconds", "In all"]]
    for seed, trained in found["with"].seconds.items():
        end = (rows := read("exploits", f"patch-{seed}")).iloc[-1]
        cells = seed, len(rows), end.holes, end.unbeatable, end.positions, end.seconds
        table.append([*(f"{cell:,}" for cell in cells), f"{(trained + end.seconds) / 60:.0f} minutes"])
    yield table


_READMES = connect4, frontier, gumbel, temperature, efficiency, renju, othello, cards, search_free, exploits
PAGES = {page.__name__: page for page in _READMES} | {"temperature/further.md": further}
"""By a study's folder, for its README, or by the path of another page."""


def tables(study: str) -> list[str]:
    return markdown(list(PAGES[study]()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=PAGES)
    print(*tables(parser.parse_args().study), sep="\n\n")
