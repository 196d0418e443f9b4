"""Redraws the marked parts of docs/performance.md from results/ alone.

Its folders are as bench.py wrote them. Each TOML file holds the `rows` of a table whose own output was
not kept, and the `machine` that measured them.
"""

import re
import statistics
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bench import BENCHMARKS, MACHINE, number, table_line
from measuring import Row

from gibbszero.sweeps.comparison import half_width

RESULTS = Path(__file__).with_name("results")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
MARKED = re.compile(r"<!-- results/([\w/]+) -->\n.*?<!-- end -->", re.DOTALL)
THEMES = {
    "win_in_one": "Win in one",
    "win_in_three": "Win in three",
    "forbidden_block": "Forbidden block",
    "block_four": "Block a four",
    "answer_three": "Answer a three",
}
# These have a table each. Any other benchmark in results/speed goes into one last table, but for `scaling`,
# which only checks that no cost grows faster than the work.
SPEED_TABLES = ("games", "search", "self_play")
Result = dict[str, Any]
Cells = dict[str, str]


def score(row: Result) -> float:
    return (row["wins"] + row["draws"] / 2) / (row["wins"] + row["draws"] + row["losses"])


def match(row: Result) -> Cells:
    return {
        "Wins, draws, losses": "{wins}, {draws}, {losses}".format_map(row),
        "Score": f"{score(row):.1%}",
        "Elo (95% interval)": "{:+} ({:+} to {:+})".format(*row["elo"]) if "elo" in row else "",
    }


def race(row: Result) -> Cells:
    scores = row["scores"]
    half = half_width(statistics.stdev(scores) / len(scores) ** 0.5, len(scores) - 1)
    return {
        "Game": row["game"],
        "Our score, by seed": ", ".join(f"{score:.0%}" for score in scores),
        "Mean (95% interval)": f"{statistics.mean(scores):.0%} ± {100 * half:.0f}",
        "Our minutes": ", ".join(f"{seconds / 60:.1f}" for seconds in row["seconds"]),
        "The baseline's": ", ".join(f"{seconds / 60:.1f}" for seconds in row["baseline_seconds"]),
    }


def beside_peer(row: Result, count: str) -> str:
    if f"peer_{count}" in row:
        return f"{row[count]} ({row[f'peer_{count}']})"
    return str(row[count])


def compiled(row: Result) -> Cells:
    return {
        "Preset": ", ".join([f"`{row['preset']}`", *row.get("notes", ())]),
        "Launches a simulation": beside_peer(row, "launches"),
        "Waits in it": beside_peer(row, "waits"),
        "Cache": row["cache"],
        "Memory on a card": row["memory"],
        "Estimate / memory": f"{row['estimate']:.2f}",
        "MFLOPs a position": str(row["mflops"]),
    }


def hex5(row: Result) -> Cells:
    grades = {
        "alone": "Network alone",
        "searched": "64 simulations",
        "value": "Value has the right sign",
        "other_alone": "Other set, alone",
        "other_searched": "Other set, 64 simulations",
    }
    return {"Seed": str(row["seed"]), "Time": f"{row['seconds']} s"} | percentages(row, grades)


def hex7(row: Result) -> Cells:
    return {
        "Model": f"`{row['model']}`",
        "Generation": str(row["generation"]),
        "Minutes": str(row["minutes"]),
        "Right swaps, of 49": str(row["openings"]),
    } | percentages(row, {"early": "8 to 16 stones", "late": "20 to 26 stones"})


def othello_curve(row: Result) -> Cells:
    return {"Generation": str(row["generation"]), "Minutes": str(row["minutes"]), **match(row)}


def go5(row: Result) -> Cells:
    return {
        "Seed": str(row["seed"]),
        "The centre is the top move from": f"{row['centre_from_seconds']} s",
        "Its share at the end": f"{row['centre_percent']}%",
        "Losses to `random`, of 10,000": str(row["losses"]),
        "The whole run": f"{row['seconds']} s",
    }


def go7(row: Result) -> Cells:
    return {"Against": row["opponent"], "Seed of the openings": row["seed"], **match(row)}


def othello(row: Result) -> Cells:
    clock = {"Lost on time": str(row["on_time"]), "Most of its clock used": f"{row['most_seconds']} s"}
    return {"`hybrid` against": row["opponent"], **match(row), **clock}


def renju9(row: Result) -> Cells:
    agent = {"Generation": str(row["generation"]), "Simulations": str(row["simulations"] or "None")}
    return agent | percentages(row, THEMES)


def percentages(row: Result, titles: Cells) -> Cells:
    return {title: f"{row[name]}%" for name, title in titles.items()}


def read(name: str) -> Result:
    return tomllib.loads((RESULTS / f"{name}.toml").read_text())


def markdown(rows: Sequence[Cells]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    return "\n".join(map(table_line, lines))


def table(cells: Callable[[Result], Cells]) -> str:
    """From the file that has the function's name, under a line that says where it was measured."""
    saved = read(cells.__name__)
    return f"On {saved['machine']}.\n\n" + markdown([cells(row) for row in saved["rows"]])


def timed_rows(folder: str, benchmarks: Sequence[str] = BENCHMARKS) -> list[Row]:
    files = [RESULTS / folder / f"{name}.jsonl" for name in benchmarks]
    return [Row.from_json(line) for file in files if file.exists() for line in file.read_text().splitlines()]


def medians(row: Row) -> Cells:
    unit = "" if row.unit == "share" else f" {row.unit}"
    cells = {"Measure": row.measure, "GibbsZero": number(row.ours.median) + unit}
    if row.theirs is None:
        return cells | {"Compared with": "", "Ratio": ""}
    return cells | {"Compared with": f"{row.peer}: {number(row.theirs.median)}", "Ratio": number(row.result)}


def timed(folder: str, benchmarks: Sequence[str]) -> str:
    """The medians in a folder that bench.py wrote. Its `--show` prints the rest."""
    return markdown([medians(row) for row in timed_rows(folder, benchmarks)])


def machine(folder: str) -> str:
    return "On " + re.sub(r"^Commit `.*?`\. ", "", (RESULTS / folder / MACHINE).read_text().strip())


def models() -> str:
    """A list and not a table, since each model's strength takes sentences."""
    line = "- **`{model}`** took {minutes} minutes of `gibbszero train {arguments}`.\n  {strength}."
    rows = read("models")["rows"]
    return "\n".join(line.format_map(row | {"strength": row["strength"].format_map(row)}) for row in rows)


def parts() -> dict[str, str]:
    drawn = race, compiled, hex5, hex7, go5, go7, othello, othello_curve, renju9
    tables = {cells.__name__: table(cells) for cells in drawn}
    others = [name for name in BENCHMARKS if name not in (*SPEED_TABLES, "scaling")]
    return {
        "speed": machine("speed"),
        **{f"speed/{name}": timed("speed", [name]) for name in SPEED_TABLES},
        "speed/others": timed("speed", others),
        "cache": machine("cache") + "\n\n" + timed("cache", ["cache"]),
        "host": machine("host") + "\n\n" + timed("host", BENCHMARKS),
        "models": models(),
        **tables,
    }


def redrawn(page: str) -> str:
    drawn = parts()
    return MARKED.sub(lambda mark: f"<!-- results/{mark[1]} -->\n{drawn[mark[1]]}\n\n<!-- end -->", page)


if __name__ == "__main__":
    PAGE.write_text(redrawn(PAGE.read_text()))
