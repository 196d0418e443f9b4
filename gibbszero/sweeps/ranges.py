"""A study to tune: its tables `ranges` and `tune`. docs/sweeps.md gives the format."""

import contextlib
import copy
import dataclasses
import itertools
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from agents.settings import changed, setting
from gibbszero.config.settings import STOPPING_RULE, Config, flatten, is_of_game, plain_name
from gibbszero.errors import MISTAKES, UsageError, as_usage_error
from gibbszero.evaluation.inert import idle_in_all
from gibbszero.sweeps.study import Study, read_tables, study_of

_ENDS = ("low", "high", "log")


@dataclasses.dataclass(frozen=True)
class TuneSettings:
    """The table `tune`."""

    maximise: str = setting("", "the metric to make large")
    minimise: str = setting("", "or the one to make small")
    trials: int = setting(24, "settings to try", low=1, high=10_000)
    at_once: int = setting(8, "trials that are drawn and trained together", low=1, high=4096)
    stages: int = setting(3, "equal parts of a trial, after each of which it may be pruned", low=1, high=100)
    fresh_seeds: int = setting(
        3, "on which the winner and the untuned settings are measured again", low=2, high=1000
    )

    @property
    def measure(self) -> str:
        return self.maximise or self.minimise


class Span(NamedTuple):
    """Whole numbers, if the setting takes those."""

    low: float
    high: float
    log: bool = False


@dataclasses.dataclass(frozen=True)
class Tuning:
    """`ranges` has, by a setting's name, a Span or a list of choices. `tables` are the rest of the file."""

    settings: TuneSettings
    ranges: dict[str, Span | list[Any]]
    tables: dict[str, Any]

    def study(self, arms: Mapping[str, Mapping[str, Any]], seeds: list[int] | None = None) -> Study:
        """With these arms' changes, and other seeds in place of the file's."""
        tables = {
            key: x for key, x in self.tables.items() if not (seeds and plain_name(key) in ("seed", "seeds"))
        }
        tables |= {"arms": arms} | ({"seeds": seeds} if seeds else {})
        study = study_of(copy.deepcopy(tables))
        measures = tuple(dict.fromkeys((plain_name(self.settings.measure), *study.measures)))
        return dataclasses.replace(study, measures=measures, drawn=True)

    def refuse_idle_ranges(self) -> None:
        """Refuses a range that has no effect, wherever in their ranges any one or two settings are."""
        for name, why in idle_in_all(self.ranges, self._probes(), 1).items():
            raise UsageError(f"{name} has no effect in any trial, since {why}: take it out of [ranges]")

    def _probes(self) -> Iterator[Config]:
        ends = {name: span[:2] if isinstance(span, Span) else span for name, span in self.ranges.items()}
        for names in itertools.chain(itertools.combinations(ends, 1), itertools.combinations(ends, 2)):
            for point in itertools.product(*(ends[name] for name in names)):
                with contextlib.suppress(*MISTAKES):  # They do not go together.
                    yield (
                        self.study({"probe": dict(zip(names, point, strict=True))})
                        .cells[0]
                        .config.completed()
                    )


def load_tuning(study: str | os.PathLike[str] | Mapping[str, Any]) -> Tuning:
    """Reads a file or a dict, and checks each range's ends and choices."""
    tables, source = read_tables(study)
    with as_usage_error(source):
        return _tuning(tables)


def _tuning(tables: dict[str, Any]) -> Tuning:
    own = {plain_name(key): tables.pop(key) for key in list(tables) if plain_name(key) in ("tune", "ranges")}
    if len(own) < 2 or not all(isinstance(table, Mapping) and table for table in own.values()):
        raise UsageError("tuning needs the tables [tune] and [ranges]")
    for key in tables:
        if plain_name(key) in ("arms", "grid"):
            raise UsageError(f"a study to tune has [ranges] in place of {key}")
    settings = changed(
        TuneSettings(), **{name.replace("ize", "ise"): x for name, x in flatten(own["tune"]).items()}
    )
    if bool(settings.maximise) == bool(settings.minimise):
        raise UsageError('[tune] needs one of maximise and minimise, such as maximise = "perfect_share_hard"')
    spans, ranges = dict[str, dict[str, Any]](), dict[str, Span | list[Any]]()
    for name, value in flatten(own["ranges"]).items():
        setting_name, _, end = name.rpartition(".")
        if end in _ENDS and setting_name:
            spans.setdefault(setting_name, {})[end] = value
        elif isinstance(value, list) and value and all(not isinstance(one, Mapping) for one in value):
            ranges[name] = value
        else:
            raise UsageError(
                f"the range of {name} must be a list of choices, or such as {{low = 1, high = 2}}"
            )
    tuning = Tuning(settings, ranges, tables)
    for name, ends in spans.items():
        ranges[name] = _span(tuning, name, ends)
    for name, values in ranges.items():
        if name in ("seed", *STOPPING_RULE) or is_of_game(name):
            raise UsageError(f"{name} cannot be tuned: trials would not be comparable")
        tuning.study({f"{name}.{n}": {name: x} for n, x in enumerate(values) if isinstance(values, list)})
    return tuning


def _span(tuning: Tuning, name: str, ends: dict[str, Any]) -> Span:
    low, high, log = ends.get("low"), ends.get("high"), ends.get("log", False)
    if not (type(low) in (int, float) and type(high) in (int, float) and isinstance(log, bool)):
        raise UsageError(f"the range of {name} needs the numbers low and high, and log must be true or false")
    if not ends["low"] < ends["high"] or (log and ends["low"] <= 0):
        raise UsageError(f"the range of {name} must rise from low to high, and with log stay above 0")
    arms = tuning.study({"low": {name: low}, "high": {name: high}}).arms.values()
    low, high = (cell.config.completed().flat()[name] for cell in arms)  # In the setting's own type.
    return Span(low, high, log)
