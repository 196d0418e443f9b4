"""The tables of this folder's page, from results/ alone."""

from collections.abc import Iterator

import pandas as pd

from experiments.evidence.judging import Cell, Table, arms, difference, share

from . import verdicts
from .verdicts import read, read_runs

HEX5_STARTS = 26
SEARCHES = {"puct": "PUCT", "gumbel": "Gumbel"}
TEMPERATURES = ("1", "0.8", "1.25", "1.5", "2", "2.5")
ALTERNATIVES = {
    "1.25": "1.25",
    "katago": "KataGo's form",
    "noise": "Twice the noise",
    "openings": "Random openings",
    "openings+1.25": "Random openings, at 1.25",
}
SIGHT = {"premature": "Premature", "locked": "Locked", "evenness": "Evenness"}
HOLDS = {"beaten": "Beaten", "unlearning": "Unlearning", "worst_fall": "Worst fall"}
TOP = {"opening_top_share": "Top first move"}
BLACK = {"black_wins": "Black's wins"}
PLAY = {"hard_alone": "Alone", "hard_searched": "With search", "value_sign_accuracy": "Value"}


def the_map() -> Iterator[Table]:
    runs = read_runs("map")
    runs[["search", "simulations", "variant"]] = runs.arm.str.split(",", expand=True)
    beaten = runs.pivot(index=["search", "simulations", "seed"], columns="variant", values="beaten_after_two")

    def against_one(rows: pd.DataFrame, variant: str) -> Cell:
        return difference(rows[variant], rows["1"], 2, paired=True) if rows[variant].notna().all() else ""

    def row(title: str, rows: pd.DataFrame) -> list[Cell]:
        return [title, share(rows["1"], 2), *(against_one(rows, variant) for variant in TEMPERATURES[1:])]

    yield [["Search", *(f"T = {t}" for t in TEMPERATURES)]] + [
        row(f"{title}, {', '.join(counts)}", beaten.loc[search].loc[counts])
        for search, title in SEARCHES.items()
        for counts in (["8"], ["32", "128"])
    ]
    sides = [beaten.loc[search, "32"] for search in SEARCHES]
    yield [
        ["At 32 simulations", *SEARCHES.values()],
        ["1", *(share(side["1"], 2) for side in sides)],
        *([title, *(against_one(side, name) for side in sides)] for name, title in ALTERNATIVES.items()),
    ]
    again = {f"puct,32,{t}": f"T = {t}" for t in (1, 1.25, 2)}
    columns = {"beaten_after_two": "Beaten after two moves", "beaten": "After one"}
    yield arms(read_runs("map-again"), columns, again, "PUCT, 32", 2)


def in_table() -> Iterator[Table]:
    runs = read_runs("table")
    for noise, heading in (("0.25", "With root noise"), ("0.0", "Without")):
        names = {f"noise_weight={noise},softmax_temp={t:.3}": f"T = {t:g}" for t in (1.0, 1.25, 1.5)}
        yield arms(runs, SIGHT | BLACK, names, heading)


def networks() -> Iterator[Table]:
    names = {
        f"{arm},noise_weight={noise}": f"`{arm}`{title}"
        for noise, title in (("0.25", ""), ("0.0", ", no noise"))
        for arm in ("t1", "sai")
    }
    yield arms(read_runs("hex5-swap"), TOP | {"locked": "Locked", "beaten": "Beaten"} | BLACK, names)
    yield arms(pd.concat(map(read_runs, ("go4", "go4-remedies"))), TOP | HOLDS | BLACK)


def planted() -> Table:
    games = {"table": "Table", "hex5-swap": "Hex 5x5", "go4": "Go 4x4"}
    columns = SIGHT | HOLDS
    return [["Run", "Fault", *columns.values()]] + [
        [
            games[run.study],
            run.fault.capitalize(),
            *(f"{x:.3f}".replace("nan", "") for x in run[list(columns)]),
        ]
        for _, run in read("planted").iterrows()
    ]


def model() -> Table:
    table = read("model")
    ends = table[table.iteration == table.iteration.max()].set_index(["search", "temperature", "start"])
    cases = {(0.8, 0.5): "T = 0.8, from 0.5", (0.8, 0.1): "T = 0.8, from 0.1"}
    cases |= {(temperature, 0.5): f"T = {temperature}" for temperature in (1, 1.25, 1.5)}
    searches = SEARCHES | {"gumbel-rescaled": "Gumbel, values rescaled"}
    return [["The better move's final share (and the formula's)", *cases.values()]] + [
        [title, *("{share:.3f} ({formula:.3f})".format(**ends.loc[(search, *case)]) for case in cases)]
        for search, title in searches.items()
    ]


def random_positions() -> Iterator[Table]:
    runs, columns = read("hex5-runs"), PLAY | {"perfect_evenness": "Evenness"}
    yield arms(runs, columns, ["t1", "t1.25", "t1.5", "sai", "explore", "target1.25"], "PUCT")
    yield arms(runs, columns, ["left-alone", "rescued"], "Forks of `t1`", paired=True)
    for rescaled, heading in (("false", "Gumbel"), ("true", "Gumbel, values rescaled")):
        names = {f"rescale_values={rescaled},softmax_temp={t}": f"T = {t}" for t in (1, 1.25)}
        yield arms(read("gumbel-runs"), columns, names, heading)


def temperature() -> Iterator[Table]:
    yield verdicts.table()
    yield from the_map()
    yield from random_positions()
    preset = read("preset-runs").assign(beaten=lambda runs: runs.exploitable_openings / HEX5_STARTS)
    yield arms(preset, PLAY | {"beaten": "Starts lost"}, heading="`hex5`")
    yield from in_table()
    yield from networks()
    yield planted()
    yield model()
