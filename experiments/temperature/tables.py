"""The tables of this folder's pages, from results/ alone."""

import functools
from collections.abc import Iterator

import pandas as pd

from experiments.evidence.judging import Cell, Table, arms, difference, share

from . import protocol, verdicts
from .verdicts import read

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
EFFECTS = {
    "lost": "Strength lost",
    "self_play_relapses": "Relapses in self-play",
    "white_strength": "White",
    "black_strength": "Black",
}
MEASURES = {
    ("claims", "premature"): "Concentrated, with a wrong value",
    ("claims", "mistakes"): "Concentrated on a mistake",
    ("claims", "lost"): "Strength lost, Hex",
    ("go", "lost"): "Strength lost, Go",
    ("claims", "unevenness"): "Unevenness",
}
PLAY = {"hard_alone": "Alone", "hard_searched": "With search", "value_sign_accuracy": "Value"}


@functools.cache
def read_runs(part: str) -> pd.DataFrame:
    return protocol.runs(read(part))


def effects(runs: pd.DataFrame, heading: str = "Arm") -> Table:
    return arms(runs, EFFECTS, heading=heading, digits=2)


def claims() -> Table:
    """The verdicts have a correction of their own, so no cell is bold."""
    found = verdicts.judge({part: read_runs(part) for part in ("claims", "go")})
    table = [["Claim", "Measure", "Seeds that show it", "At 1", "At 1.25", "With SAI's recipe"]]
    for (claim, part, measure), rows in found.groupby(["claim", "part", "measure"], sort=False):
        first, digits = rows.iloc[0], 3 if claim == 3 else 2
        changes = [
            f"{row.gap.value:+z.{digits}f} ± {row.gap.high - row.gap.value:.{digits}f}: {row.verdict.lower()}"
            for _, row in rows.iterrows()
        ]
        shown, cold = f"{first.shown} of {first.seeds}", f"{first.cold:.{digits}f}"
        table.append([str(claim), MEASURES[part, measure], shown, cold, *changes])
    return table


def temperature() -> Iterator[Table]:
    yield claims()
    yield effects(pd.concat(map(read_runs, ("claims", "factors"))))
    yield effects(read_runs("remedy"), "Hex 5x5, fresh seeds")
    yield effects(read_runs("go"), "Go 4x4")


def the_map() -> Iterator[Table]:
    runs = read("map-runs")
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
    yield arms(read("map-again-runs"), {"beaten_after_two": "Beaten after two moves"}, again, "PUCT, 32", 2)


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


def further() -> Iterator[Table]:
    yield model()
    yield from random_positions()
    preset = read("preset-runs").assign(beaten=lambda runs: runs.exploitable_openings / HEX5_STARTS)
    yield arms(preset, PLAY | {"beaten": "Starts lost"}, heading="`hex5`")
    yield from the_map()
