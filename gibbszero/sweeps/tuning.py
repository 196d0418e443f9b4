"""Tuning: Optuna draws settings and prunes, and each trial is an arm of an ordinary sweep.

Nothing is kept but the runs. Starting again tells a new Optuna study what they hold, and goes on from there.
"""

import contextlib
import functools
import itertools
import logging
import math
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gibbszero.buckets.folders import fetched_to_train, set_aside_if_gone
from gibbszero.buckets.places import local, named
from gibbszero.buckets.results import publish
from gibbszero.config.files import to_toml
from gibbszero.config.settings import Config, plain_name
from gibbszero.errors import MISTAKES, TrainingError, UsageError, suggestion
from gibbszero.evaluation.exploits.metrics import EXPLOIT_METRICS
from gibbszero.files import write_text
from gibbszero.hardware import backends
from gibbszero.runs.attacked import USUAL_INTERVAL
from gibbszero.runs.claiming import continuing
from gibbszero.runs.run import Run
from gibbszero.runs.stopping import limits_of
from gibbszero.runs.trackers import Trackers
from gibbszero.sweeps import folder
from gibbszero.sweeps.caveats import without_finals
from gibbszero.sweeps.packing import packed
from gibbszero.sweeps.ranges import Span, Tuning, load_tuning
from gibbszero.sweeps.results import final_values, load_sweep, measures_named, within_budget
from gibbszero.sweeps.running import Sweeper
from gibbszero.sweeps.study import Cell, Study, cell_name
from gibbszero.sweeps.worker import Place, Worker

if TYPE_CHECKING:
    import pandas as pd

TRIALS, FRESH, WINNER, UNTUNED = "trials", "fresh", "winner.toml", "untuned"
_log = logging.getLogger("gibbszero")


class Tuned(NamedTuple):
    """What `tune` found.

    Attributes:
      settings: the winner's, by name.
      config: the winner's whole config.
      trials: a row for each, with its `state`, its last `value` and its settings. The best value is too
        good, since it was chosen for that.
      fresh: the measure for the winner and the untuned settings on fresh seeds, with a row for each run.
    """

    settings: dict[str, Any]
    config: Config
    trials: "pd.DataFrame"
    fresh: "pd.DataFrame"


def tune(
    study: str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    on_trial: Callable[[dict[str, Any]], object] | None = None,
    *,
    platform: str | None = None,
    workers_per_device: int | None = None,
    ray: str | None = None,
    tensorboard: bool = False,
    wandb: str | None = None,
    population: int | None = None,
) -> Tuned:
    """Tunes a study's ranges in `out`, or goes on doing so, and measures the winner again on fresh seeds.

    `on_trial` is called with each trial's row as it ends. The other arguments are as for `sweep`.
    """
    import pandas as pd

    tuning, path = load_tuning(study), local(out).absolute()
    set_aside_if_gone(path)
    if strangers := [entry.name for entry in path.glob("[!.]*") if entry.name not in (TRIALS, FRESH, WINNER)]:
        raise UsageError(f"{out} is not a folder of trials and is not empty (it holds {min(strangers)})")
    workers = functools.partial(
        Sweeper, platform, workers_per_device, ray, Trackers(tensorboard, wandb), population
    )
    with workers() as sweeper:
        search = _Search(tuning, fetched_to_train(named(path / TRIALS)), sweeper)
        rows = search.run(on_trial or (lambda row: None))
    complete = [row for row in rows if row["state"] == "complete"]
    _refuse_older_figures(path / TRIALS, search.measure, [row["trial"] for row in complete], search.seeds)
    if not complete:
        raise TrainingError(f"no trial ended with a value of {tuning.settings.measure}")
    best = (max if tuning.settings.maximise else min)(complete, key=lambda row: row["value"])
    settings, first = {name: best[name] for name in tuning.ranges}, max(search.seeds) + 1
    seeds = [*range(first, first + tuning.settings.fresh_seeds)]
    again = tuning.study({UNTUNED: {}, best["trial"]: settings}, seeds)
    config = again.arms[best["trial"]].config.replace({"seed": 0})
    write_text(path / WINNER, to_toml(config))
    publish(path / WINNER)
    with workers() as sweeper:
        _train(sweeper, again, fetched_to_train(named(path / FRESH)))
    _refuse_older_figures(path / FRESH, search.measure, again.arms, seeds)
    ends = final_values(load_sweep(path / FRESH), [search.measure], again.last)
    ends = ends[ends.arm.isin(again.arms) & ends.seed.isin(seeds)]  # Earlier ones may be the trials' by now.
    return Tuned(settings, config, pd.DataFrame(rows), ends.reset_index(drop=True))


def _train(sweeper: Sweeper, study: Study, path: Path) -> None:
    folder.check(path, study)
    if all(folder.is_finished(path / cell.name, cell.config) for cell in study.cells):
        folder.record(path, study)  # Or the results would be cut at an earlier stage that was tried again.
    else:
        for name, cause in sweeper.run(study, named(path)).failed.items():
            _log.warning("%s failed: %s", name, cause)


def _refuse_idle_ranges(tuning: Tuning) -> None:
    """Asking a learner what is idle may start JAX, which would take the devices from the workers."""
    if backends.started():
        tuning.refuse_idle_ranges()
    else:
        with contextlib.closing(Worker(Place({"JAX_PLATFORMS": "cpu"}))) as worker:
            classes = packed(tuning.study({}), itertools.chain(*tuning.ranges.values()))
            worker.call(classes, tuning.refuse_idle_ranges)


def _refuse_unattacked_end(tuning: Tuning) -> None:
    config = tuning.study({}).cells[0].config
    every = USUAL_INTERVAL if config.grading.exploit_every is None else config.grading.exploit_every
    limits = limits_of(config)
    is_due = every == 1 or (every and limits.keys() == {"generations"} and limits["generations"] % every == 0)
    if (measure := plain_name(tuning.settings.measure)) in EXPLOIT_METRICS and not is_due:
        raise UsageError(
            f"a trial's last generation would have no {measure}: "
            "set grading.exploit_every to a divisor of generations, or to 1 under any other limit"
        )


def _refuse_older_figures(path: Path, measure: str, arms: Collection[str], seeds: list[int]) -> None:
    """No winner is chosen or shown by a measure that its runs had only before their last generation."""
    if arms and measure in (table := load_sweep(path)):
        for note in without_finals(path, table[table.arm.isin(arms) & table.seed.isin(seeds)], [measure]):
            raise UsageError(note)


def _drawn(run: Run, name: str, span: Span | list[Any]) -> Any:
    """What Optuna drew for a stored trial. A run saves a choice in its own form, as it does a schedule."""
    saved = run.config.completed()
    value = saved.flat().get(name)
    if not isinstance(span, Span):
        for place, choice in enumerate(span):
            with contextlib.suppress(*MISTAKES):  # It does not go with the trial's other settings.
                config = saved.replace({name: choice}).completed()
                config = Cell("", config, config.init_from).with_seed(saved.seed).config
                if not saved.differences(continuing(run, config)[0], lambda _: True):
                    return place
    elif value is not None and span.low <= value <= span.high:
        return value
    raise UsageError(
        f"{run.path.parent.name} has {name} = {value}, outside its range: tune in another folder"
    )


def _as_spelt_in(rows: list[dict[str, Any]], measure: str) -> str:
    known = sorted({name for row in rows for name in row} | set(EXPLOIT_METRICS))
    if len(found := measures_named(measure, known)) != 1:
        hint = suggestion(measure, known) or f": they have {', '.join(rows[-1])}"
        raise UsageError(f"the runs have no metric {measure}{hint}")
    return found[0]


class _Search:
    def __init__(self, tuning: Tuning, path: Path, sweeper: Sweeper) -> None:
        try:
            import optuna
        except ImportError:
            raise UsageError("tune needs Optuna: pip install '.[tune]' in the checkout") from None
        self._optuna, self._tuning, self._path, self._sweeper = optuna, tuning, path, sweeper
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        if not folder.is_sweep(path):
            _refuse_idle_ranges(tuning)
            _refuse_unattacked_end(tuning)
        self._base, self.measure = tuning.study({}), tuning.settings.measure
        self.seeds = [cell.config.seed for cell in self._base.cells]
        # Its rank among all that have reached a stage decides, so the first trials can be pruned too.
        pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=2)
        self._study = optuna.create_study(
            direction="maximize" if tuning.settings.maximise else "minimize", pruner=pruner
        )

    def run(self, on_trial: Callable[[dict[str, Any]], object]) -> list[dict[str, Any]]:
        settings, rows = self._tuning.settings, []
        numbers = (path.name.removeprefix("trial-") for path in self._path.glob("trial-*"))
        count = max([settings.trials, *(int(number) + 1 for number in numbers if number.isdecimal())])
        for first in range(0, count, settings.at_once):
            going = [self._ask(number) for number in range(first, min(first + settings.at_once, count))]
            for stage in range(1, settings.stages + 1):
                ended = self._stage(going, stage)
                going = [trial for trial in going if trial.number not in ended]
                for row in ended.values():
                    rows.append(row)
                    on_trial(row)
        return sorted(rows, key=lambda row: int(row["trial"].removeprefix("trial-")))

    def _ask(self, number: int) -> Any:
        """A trial that has begun keeps its settings."""
        arm, ranges = f"trial-{number}", self._tuning.ranges
        if seeds := folder.seeds_of(self._path, arm):
            run = Run(self._path / cell_name(arm, seeds[0]))
            self._study.enqueue_trial({name: _drawn(run, name, span) for name, span in ranges.items()})
        # TPE draws at random until so many have ended, and they end a batch at a time.
        awaited = min(max(self._tuning.settings.trials // 4, 2), 10)
        self._study.sampler = self._optuna.samplers.TPESampler(
            n_startup_trials=awaited, seed=number, constant_liar=True
        )
        trial = self._study.ask()
        for name, span in ranges.items():
            if not isinstance(span, Span):
                trial.suggest_categorical(name, range(len(span)))
            elif isinstance(span.low, int):
                trial.suggest_int(name, span.low, int(span.high), log=span.log)
            else:
                trial.suggest_float(name, span.low, span.high, log=span.log)
        return trial

    def _settings(self, trial: Any) -> dict[str, Any]:
        """Optuna knows a choice by its place in the list."""
        return {
            name: trial.params[name] if isinstance(span, Span) else span[trial.params[name]]
            for name, span in self._tuning.ranges.items()
        }

    def _stage(self, trials: list[Any], stage: int) -> dict[int, dict[str, Any]]:
        """Trains the trials to the end of this stage. Gives the rows of those that end there."""
        settings, rule, arms = self._tuning.settings, self._rule(stage), dict[str, Any]()
        for trial in trials:
            try:
                self._tuning.study(arm := {f"trial-{trial.number}": self._settings(trial) | rule})
                arms |= arm
            except UsageError as error:  # Its settings do not go together.
                _log.warning("%s", error)
        if arms:
            _train(self._sweeper, self._tuning.study(arms), self._path)
        values = {trial: self._value(f"trial-{trial.number}", stage) for trial in trials}
        ended, is_last = {}, stage == settings.stages
        behind = self._behind({trial: x for trial, x in values.items() if math.isfinite(x)}, stage)
        for trial in trials:
            value, state = values[trial], "complete" if is_last else None
            if value == -math.inf or (math.isnan(value) and is_last):
                value, state = math.nan, "fail"
            elif trial.number in behind and not self._has_passed(f"trial-{trial.number}", stage):
                state = "pruned"
            if state:
                told = self._optuna.trial.TrialState[state.upper()]
                self._study.tell(trial, value if state == "complete" else None, told)
                ended[trial.number] = {
                    "trial": f"trial-{trial.number}",
                    "state": state,
                    "value": value,
                    **self._settings(trial),
                }
        return ended

    def _rule(self, stage: int) -> dict[str, Any]:
        """The stopping rule at the end of a stage."""
        limits, stages = limits_of(self._base.cells[0].config), self._tuning.settings.stages
        return {name: math.ceil(limit * stage / stages) for name, limit in limits.items()}

    def _rows(self, arm: str, seed: int, stage: int) -> tuple[list[dict[str, Any]], bool]:
        """A run's, up to the end of a stage, and whether it has come so far."""
        run = Run(self._path / cell_name(arm, seed))
        return within_budget(run, self._rule(stage))

    def _has_passed(self, arm: str, stage: int) -> bool:
        """A trial that has gone beyond a stage, or to the end, is not judged there again by later rivals."""
        for seed in self.seeds:
            rows, complete = self._rows(arm, seed, self._tuning.settings.stages)
            if complete or len(rows) > len(self._rows(arm, seed, stage)[0]):
                return True
        return False

    def _behind(self, values: dict[Any, float], stage: int) -> set[int]:
        """Reports the trials' values, and gives the numbers of those to prune.

        The pruner ranks a trial only among those that it has been asked about, so it is asked twice.
        """
        for trial, value in values.items():
            trial.report(value, stage)
        numbers, pruner = {trial.number for trial in values}, self._study.pruner
        reported = [trial for trial in self._study.get_trials() if trial.number in numbers]
        for trial in reported:
            pruner.prune(self._study, trial)
        return {trial.number for trial in reported if pruner.prune(self._study, trial)}

    def _value(self, arm: str, stage: int) -> float:
        """The mean over seeds. It is NaN if the measure was not yet taken, and -inf if a run failed."""
        values = []
        for seed in self.seeds:
            rows, finished = self._rows(arm, seed, stage)
            if not finished:
                return -math.inf
            measure = self.measure = _as_spelt_in(rows, self.measure)
            taken = [row[measure] for row in rows[1:] if isinstance(row.get(measure), int | float)]
            values.append(np.mean(taken[-self._base.last :]) if taken else math.nan)
        return float(np.mean(values))
