"""What a reader must know before trusting a comparison of arms."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gibbszero.buckets.places import named
from gibbszero.config.settings import BUDGETS, Config
from gibbszero.errors import MISTAKES, UsageError
from gibbszero.evaluation.exploits.metrics import EXPLOIT_METRICS
from gibbszero.evaluation.inert import idle_in_all, inert_notes
from gibbszero.files import read_rows
from gibbszero.layout import PROVENANCE
from gibbszero.runs import edits
from gibbszero.runs.provenance import changed_inputs
from gibbszero.runs.run import Run
from gibbszero.sweeps import folder
from gibbszero.sweeps.results import sweep_runs, unmeasured_ends
from gibbszero.sweeps.study import Study, cell_name

if TYPE_CHECKING:
    import pandas as pd

_MOST_NAMED = 6
_NEARLY_EQUAL = 1.1  # The most that one arm may spend, as a multiple of what another does.


def refuse_idle_arms(study: Study, out: Path, devices: int | None = 1) -> None:
    """Refuses arms that differ only in settings with no effect in any arm, unless `out` has such arms."""
    if study.drawn:
        return
    configs = {arm: cell.config.completed() for arm, cell in study.arms.items()}
    values = {arm: config.flat() for arm, config in configs.items()}
    names = dict.fromkeys(name for own in values.values() for name in own)
    varied = [name for name in names if len({repr(own.get(name)) for own in values.values()}) > 1]
    idle = idle_in_all(varied, configs.values(), devices)
    alike = _grouped(
        (repr([own.get(n) for n in varied if n not in idle]), arm) for arm, own in values.items()
    )
    stored = folder.read_manifest(out)["arms"] if folder.is_sweep(out) else {}

    def apart(name: str, arms: Iterable[str]) -> bool:
        return len({repr(values[arm].get(name)) for arm in arms}) > 1

    for name, why in idle.items():
        twins = [arms for arms in alike.values() if apart(name, arms)]
        if twins and not any(apart(name, filter(stored.__contains__, arms)) for arms in twins):
            raise UsageError(
                f"{name} has no effect in any arm, since {why}, so {_listed(twins[0])} would train alike: "
                "give it one value, or change what makes it idle"
            )


def inert_in_arms(configs: Mapping[str, Config]) -> list[str]:
    """A sentence for each setting that has no effect, with the arms that set it."""
    notes = _grouped(
        (note, arm) for arm, config in configs.items() for note in inert_notes(config.completed(), 1)
    )
    return [f"{note} (in {_listed(arms)})" for note, arms in notes.items()]


def caveats(
    sweep: Path, table: "pd.DataFrame", measures: Sequence[str], arms: Collection[str] = ()
) -> list[str]:
    """For a sweep's report of these measures, and of these arms or all. `table` is as of `load_sweep`."""
    runs, manifest = sweep_runs(sweep), folder.read_manifest(sweep)
    rules = {manifest.get("names", {}).get(arm, arm): rule for arm, rule in manifest["arms"].items()}
    if arms:
        runs = {(arm, seed): run for (arm, seed), run in runs.items() if arm in arms}
        rules = {arm: rules[arm] for arm in arms}
    return [
        *_inert({arm: run for (arm, _), run in runs.items()}),
        *_twins(table),
        *_missing(
            table, [*runs, *((arm, seed) for arm in rules for seed in manifest.get("seeds", []))], rules
        ),
        *without_finals(sweep, table, measures),
        *_budgets(rules, table),
        *_overspent(rules, table),
        *_edits(runs),
    ]


def _inert(runs: Mapping[str, Run]) -> list[str]:
    configs = {}
    for arm, run in runs.items():
        with contextlib.suppress(*MISTAKES):  # A report does without the user's classes.
            configs[arm] = run.config.completed()
    return inert_in_arms(configs)


def _twins(table: "pd.DataFrame") -> Iterator[str]:
    """Whatever the cause, a setting of the user's own included."""
    if not {"loss", "game_length"} <= set(table):
        return
    trained = table.dropna(subset="loss").groupby(["arm", "seed"], sort=False)
    courses = _grouped(
        (run[["loss", "game_length"]].to_numpy(float).tobytes(), key[0]) for key, run in trained
    )
    for arms in dict.fromkeys(tuple(dict.fromkeys(arms)) for arms in courses.values()):
        if len(arms) > 1:
            yield (
                f"The arms {_listed(list(arms))} trained exactly alike: "
                "what sets them apart had no effect on what they learnt"
            )


def _missing(table: "pd.DataFrame", cells: list[tuple[str, int]], arms: Iterable[str]) -> Iterator[str]:
    have = set(zip(table.arm, table.seed, strict=True))
    absent = [cell_name(*cell) for cell in dict.fromkeys(cells) if cell not in have]
    absent += [arm for arm in arms if all(arm != other for other, _ in cells)]
    if absent:
        yield f"There are no results for {_listed(absent)}"


def without_finals(sweep: Path, table: "pd.DataFrame", measures: Sequence[str]) -> Iterator[str]:
    """A sentence for each measure that some finished runs lack at their end, with the way to take it."""
    ways = {"elo": ": rate the sweep again"}
    ways |= dict.fromkeys(EXPLOIT_METRICS, f": run `gibbszero exploit {named(sweep)} --every 20`")
    for name, cells in unmeasured_ends(table, measures):
        yield f"There is no final {name} for {_listed(cells)}{ways.get(name, '')}"


def _budgets(rules: Mapping[str, Mapping[str, Any]], table: "pd.DataFrame") -> Iterator[str]:
    """Arms have one budget if the same limit ended them all, at whatever generation."""
    ends = (
        table[table.finished].groupby(["arm", "seed"]).tail(1).rename(columns={"generation": "generations"})
    )
    units = {unit for rule in rules.values() for unit in rule if unit in ends}
    spent = ends.groupby("arm")[list(units)].min().to_dict("index")
    limits = {}
    for arm, rule in rules.items():
        own = {unit: limit for unit, limit in rule.items() if limit is not None}
        reached = {unit: limit for unit, limit in own.items() if spent.get(arm, {}).get(unit, -1) >= limit}
        limits[arm] = [f"{limit:g} {unit}" for unit, limit in (reached or own).items()]
    budgets = _grouped((" or ".join(own), arm) for arm, own in limits.items())
    if len(budgets) > 1 and not set.intersection(*map(set, limits.values())):
        yield "The budgets differ: " + "; ".join(
            f"{one} for {_listed(arms)}" for one, arms in budgets.items()
        )


def _overspent(rules: Mapping[str, Mapping[str, Any]], table: "pd.DataFrame") -> Iterator[str]:
    """Arms that reach one budget may pass it by different amounts."""
    ends = table[table.finished].groupby(["arm", "seed"]).tail(1)
    for unit in (unit for unit in BUDGETS if unit in ends):
        limits = ends.arm.map({arm: rule.get(unit) for arm, rule in rules.items()}).astype(float)
        for _, runs in ends[ends[unit] >= limits].groupby(limits):
            spent = runs.groupby("arm")[unit].mean()
            if spent.max() > _NEARLY_EQUAL * spent.min():
                yield (
                    f"{spent.idxmax()} spent {spent.max() / spent.min() - 1:.0%} more {unit} than "
                    f"{spent.idxmin()}, since a run ends with a whole generation: raise the budget, "
                    "or make generations shorter"
                )


def _edits(runs: Mapping[tuple[str, int], Run]) -> Iterator[str]:
    """Arms may well have different suites, but one arm's runs may not."""
    calls = _grouped(
        (arm, call) for (arm, _), run in runs.items() for call in read_rows(run.path / PROVENANCE)
    )
    everywhere = changed_inputs(call for own in calls.values() for call in own)
    within = {name for own in calls.values() for name in changed_inputs(own)}
    for name in everywhere:
        if name in within or name.startswith("the code"):
            yield f"In the course of the sweep, {name} changed"
    for arm, run in {arm: run for (arm, _), run in runs.items()}.items():
        with contextlib.suppress(*MISTAKES):  # A report does without the user's classes.
            for name in edits.edited_since_training(run.path, edits.code_of(run.config)):
                yield f"Since {arm} was trained, {name} changed: its curves are of the old"


def _grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
