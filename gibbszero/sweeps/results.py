"""Reading a sweep's results. It is safe while the sweep runs."""

import logging
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from gibbszero.buckets.folders import fetched
from gibbszero.config.files import implied_settings, read_toml
from gibbszero.config.settings import STOPPING_RULE, flatten, plain_name
from gibbszero.errors import UsageError
from gibbszero.evaluation.measuring import Measure, measure
from gibbszero.layout import CONFIG
from gibbszero.runs.run import Run
from gibbszero.runs.stopping import Limits, Reached
from gibbszero.sweeps import folder
from gibbszero.sweeps.renaming import in_earlier_folders
from gibbszero.sweeps.study import Study, cell_name
from gibbszero.training.metrics import has_learnt_nothing

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger("gibbszero")
_TAKEN_WITH = {"shortest_refutation": "exploitable_openings"}
"""A metric that can be empty though it was taken, and one that tells when it was."""


def sweep_runs(path: str | os.PathLike[str], study: Study | None = None) -> dict[tuple[str, int], Run]:
    """Every run that has begun, by (arm, seed). Given a study, it insists that all its cells are finished."""
    out = fetched(path)
    manifest = folder.read_manifest(out)
    names = manifest.get("names", {})
    if study:
        study = in_earlier_folders(out, study)
        names |= dict(study.names)
        folder.check(out, study)
        for cell in study.cells:
            if not folder.is_finished(out / cell.name, cell.config):
                raise UsageError(f"{out / cell.name} is not finished")
    return {
        (names.get(arm, arm), seed): Run(out / cell_name(arm, seed))
        for arm in manifest["arms"]
        for seed in folder.seeds_of(out, arm)
    }


def measure_sweep(
    path: str | os.PathLike[str],
    function: Measure,
    name: str | None = None,
    every: int = 1,
    version: str | None = None,
) -> "pd.DataFrame":
    """`measure` for every run of a sweep, with the columns `arm` and `seed` too."""
    return over_runs(path, lambda run: measure(run, function, name, every, version))


def over_runs(path: str | os.PathLike[str], table_of: Callable[[Run], "pd.DataFrame"]) -> "pd.DataFrame":
    import pandas as pd

    if not (tables := {key: table_of(run) for key, run in sweep_runs(path).items() if run.generations}):
        raise UsageError(f"{path} has no checkpoints yet")
    return pd.concat(tables, names=["arm", "seed"]).reset_index(["arm", "seed"]).reset_index(drop=True)


def load_sweep(path: str | os.PathLike[str]) -> "pd.DataFrame":
    """A row for each arm, seed and generation.

    The columns are `arm`, `seed`, `finished` (whether that run is), each setting that differs between
    arms, and the metrics.
    """
    import pandas as pd

    out = fetched(path, "metrics")
    runs, rules = sweep_runs(out), folder.read_manifest(out)["arms"]
    saved = {key: read_toml(run.path / CONFIG) for key, run in runs.items()}
    settings = {key: flatten(tables) | implied_settings(tables) for key, tables in saved.items()}
    names = dict.fromkeys(name for one in settings.values() for name in one)
    varied = [
        name
        for name in names
        if name not in ("seed", "format_version", "init_offset", *STOPPING_RULE)
        and len({str(one.get(name)) for one in settings.values()}) > 1
    ]
    rows = []
    for (arm, seed), run in runs.items():
        own, finished = within_budget(run, rules[run.path.parent.name])
        if finished and has_learnt_nothing(own[-1]):
            _log.warning("%s has learnt nothing, since no game ended in its self-play", cell_name(arm, seed))
        label = {"arm": arm, "seed": seed, "finished": finished}
        label |= {name: _cell(settings[arm, seed].get(name)) for name in varied}
        rows += [label | row for row in own]
    if not rows:
        raise UsageError(f"{path} has no results yet")
    return pd.DataFrame(rows)


def within_budget(run: Run, rule: Limits) -> tuple[list[dict[str, Any]], bool]:
    """The rows up to the first that meets the arm's stopping rule as it now stands, and whether one does."""
    logged, rows = run.logged_rows(), run.metric_rows()  # A measure may have the name of a limit.
    for count, row in enumerate(logged, 1):
        if Reached.of(row).meets(rule):
            return rows[:count], True
    return rows, False


def _cell(value: object) -> object:
    """pandas cannot group by a list, such as a schedule is."""
    return tuple(map(_cell, value)) if isinstance(value, list) else value


def measures_named(name: str, known: Collection[str], exactly: bool = True) -> list[str]:
    """The one that is spelt so, or else all that differ from it only in case and dashes."""
    alike = [one for one in known if plain_name(one) == plain_name(name)]
    return [name] if exactly and name in known else alike


def final_values(table: "pd.DataFrame", measures: list[str], last: int = 1) -> "pd.DataFrame":
    """A row for each finished run: each measure's mean over those of its `last` generations that have it.

    It is NaN where the measure was not taken of the very last.
    """
    import pandas as pd

    keys = ["arm", "seed"]
    if unfinished := sorted({cell_name(*key) for key in table[~table.finished][["arm", "seed"]].to_numpy()}):
        _log.warning("Not finished, so left out of the tables: %s", ", ".join(unfinished))
    trained = (table.generation > 0) | (table.groupby(keys).generation.transform("max") == 0)
    runs = table[table.finished & trained].astype(dict.fromkeys(measures, float))
    means = runs.groupby(keys).tail(last).groupby(keys)
    finals = runs.groupby(keys).tail(1).set_index(keys).sort_index()
    ends = [means[name].mean().where(_taken(finals, name)) for name in measures]
    return runs[keys].drop_duplicates().join(pd.concat(ends, axis=1), on=keys).reset_index(drop=True)


def unmeasured_ends(table: "pd.DataFrame", measures: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each measure that the last generation of some finished runs lacks, with those cells."""
    finals = table[table.finished].groupby(["arm", "seed"], sort=False).tail(1)
    for name in measures:
        if len(lacking := finals[~_taken(finals, name)]):
            yield name, [cell_name(*cell) for cell in zip(lacking.arm, lacking.seed, strict=True)]


def _taken(rows: "pd.DataFrame", name: str) -> "pd.Series":
    return rows[_TAKEN_WITH[name] if _TAKEN_WITH.get(name) in rows else name].notna()
