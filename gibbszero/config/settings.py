"""A run's complete settings, addressed by dotted names such as `search.softmax_temp`.

JAX is imported only when a game is made, so that a mistake is refused at once.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any

import envs
from agents.settings import Own, amended, completed, setting
from agents.settings.learning import NetworkSettings, SearchFreeSettings, SelfPlaySettings, TrainingSettings
from agents.settings.records import has_own_settings, names_users_class, ruled_fields, selector, users_fields
from agents.settings.schedules import Points, check_points, read_points
from agents.settings.search import SearchSettings
from envs.specs import MAIN, is_redefined, split_spec
from gibbszero.errors import UsageError, as_usage_error, suggestion

BUDGETS = ("evaluations", "flops")
"""The limits on compute."""
STOPPING_RULE = ("generations", "seconds", *BUDGETS)
SCHEDULES = "schedules."
DEEPEST = 8
"""How far tables may nest."""
_SPELLINGS = {"learner.name": "learner"}  # In TOML, `learner` cannot be both a text and a table.


@dataclasses.dataclass(frozen=True)
class CheckpointSettings:
    keep_every: int = setting(0, "keep the full state of every Nth generation, besides the newest two")
    state_every: int = setting(1, "save the full state of every Nth generation, and of the last", low=1)
    format: str = setting(
        "auto",
        "npz is one quick file for each; auto is that in a population, and otherwise orbax",
        choices=("auto", "orbax", "npz"),
    )

    def as_orbax(self, in_population: bool) -> bool:
        """Orbax takes too long over each save to keep up with many members."""
        return self.format == "orbax" or (self.format == "auto" and not in_population)

    def keeps(self, generation: int) -> bool:
        """Whether this generation's full state is kept for good."""
        return bool(self.keep_every) and generation % self.keep_every == 0

    def saves(self, generation: int) -> bool:
        """Whether it is saved at all, even if the run goes on."""
        return generation % self.state_every == 0 or self.keeps(generation)


@dataclasses.dataclass(frozen=True)
class GradingSettings:
    suite: str = setting(
        "tuning", "graded each generation: tuning (ours, if the game has one), none, or a file"
    )
    hold_out: bool = setting(True, "never learn from a position of that suite or of our reporting suite")
    solve: bool = setting(True, "solve a small game that has no solver of its own, to grade and exploit it")
    exploit_every: int | None = setting(
        None, "generations between attacks on the network; 0: never [20 in a game solved whole]", kind=int
    )
    exploit_budget: int = setting(1000, "positions that an attack tries from each start", low=1, high=1e8)


@dataclasses.dataclass(frozen=True)
class Config:
    """Every setting of a run. docs/configuration.md lists ours, and a class of your own adds its fields."""

    game: envs.Env = dataclasses.field(default_factory=lambda: envs.Hex(size=5))
    seed: int = setting(0, "of every random choice", high=2**32 - 1)
    generations: int | None = setting(None, "stop at this generation", kind=int)
    seconds: float | None = setting(None, "stop with the first generation to end after this long", kind=float)
    evaluations: int | None = setting(
        None, "stop with the first generation that reaches so many", kind=int, high=1e18
    )
    flops: float | None = setting(
        None, "stop with the first generation that reaches so many", kind=float, high=1e30
    )
    init_from: str = setting("", "start from RUN@GENERATION, with these settings")
    init_with: str = setting(
        "available",
        "which of its optimiser and replay to take too; available is both, or from a model neither",
        choices=("available", "both", "optimiser", "replay", "neither"),
    )
    learner: str = setting(
        "alphazero", "alphazero, search_free, or your own as module:Class", component="learner"
    )
    search: SearchSettings = dataclasses.field(default_factory=SearchSettings)
    search_free: SearchFreeSettings = dataclasses.field(default_factory=SearchFreeSettings)
    network: NetworkSettings = dataclasses.field(default_factory=NetworkSettings)
    self_play: SelfPlaySettings = dataclasses.field(default_factory=SelfPlaySettings)
    training: TrainingSettings = dataclasses.field(default_factory=TrainingSettings)
    grading: GradingSettings = dataclasses.field(default_factory=GradingSettings)
    checkpoints: CheckpointSettings = dataclasses.field(default_factory=CheckpointSettings)
    init_offset: int | None = setting(
        None, "the generations before the source's first, if it is a fork too; found when left out", kind=int
    )
    own: Own = Own()  # the learner's
    schedules: tuple[tuple[str, Points], ...] = ()

    def replace(self, changes: Mapping[str, Any]) -> Config:
        """A copy with these settings, given by dotted name or in nested tables.

        Giving any limit, such as `generations`, replaces the whole stopping rule, a value for a setting
        replaces its schedule, and another class drops the last one's own settings. `completed` checks those.
        """
        values = flatten(changes)
        if any(name in values for name in STOPPING_RULE):
            values = dict.fromkeys(STOPPING_RULE) | values
        if values.get("init_from", self.init_from) != self.init_from:
            # A fork's saved config has both settled, for the source that it had.
            parts = self.init_with if self.init_offset is None else "available"
            values = {"init_offset": None, "init_with": parts} | values
        courses = {name: points for name, points in self.schedules if name not in values}
        groups: dict[str, dict[str, Any]] = {}
        with as_usage_error():
            for name, value in values.items():
                if name.startswith(SCHEDULES):
                    courses[name.removeprefix(SCHEDULES)] = read_points(name, value)
                else:
                    table, _, leaf = ("game.name" if name == "game" else name).rpartition(".")
                    groups.setdefault(table, {})[leaf] = value
            config = dataclasses.replace(self, game=_changed_game(self.game, groups.pop("game", {})))
            for table in sorted(groups):  # The learner is named before its own settings are.
                config = config._amended(table, groups[table])
        for name in self._own_names() - config._own_names():
            courses.pop(name, None)
        return dataclasses.replace(
            config, schedules=tuple(sorted(pair for pair in courses.items() if pair[1]))
        )

    def _own_names(self) -> set[str]:
        records = self._records().items()
        return {
            prefix + name for prefix, record in records for name, _ in getattr(record, "own", Own()).values
        }

    def _amended(self, table: str, values: dict[str, Any]) -> Config:
        prefix, records = f"{table}." if table else "", self._records()
        record: Any = records.get("learner." if not table else prefix)
        ours = ruled_fields(record) if record and table != "learner" else {}
        if record:
            record = amended(record, prefix, **{name: values[name] for name in values if name in ours})
        if others := {name: values[name] for name in values if name not in ours}:
            if not (table and record and has_own_settings(record)):
                name = (prefix + next(iter(others)))[:100]
                chooser, kind = selector(record) if table and record else ("", "")
                hint = f": the {kind} {getattr(record, chooser)} has none of its own" if kind else ""
                raise UsageError(f"unknown setting {name}{suggestion(name, dict(setting_fields())) or hint}")
            record = dataclasses.replace(record, own=record.own.updated(others))
        return record if table in ("", "learner") else dataclasses.replace(self, **{table: record})

    def _records(self) -> dict[str, Any]:
        """By their tables' prefixes. The config itself holds the learner's name and own settings."""
        return {"learner.": self} | {f"{table}.": getattr(self, table) for table in _tables()}

    def flat(self) -> dict[str, Any]:
        """Every setting by its dotted name."""
        values = flatten({"game": game_table(self.game)})
        for prefix, record in self._records().items():
            table = "" if record is self else prefix
            values |= {table + name: getattr(record, name) for name in ruled_fields(record)}
            values |= {prefix + name: value for name, value in getattr(record, "own", Own()).values}
        return values | {SCHEDULES + name: points for name, points in self.schedules}

    def completed(self) -> Config:
        """With everything checked, and each setting of a user's class that is left out at its default.

        This imports those classes, which reading a config does not.
        """
        config = self._in_range()
        with as_usage_error():
            tables = {table: completed(getattr(config, table), f"{table}.") for table in _tables()}
            config = dataclasses.replace(completed(config), **tables)
            config.search.check()
            courses = tuple(
                (name, check_points(name, config._field(name), at)) for name, at in config.schedules
            )
        return dataclasses.replace(config, schedules=courses)

    def traced_names(self) -> set[str]:
        """The settings that a compiled program is given as numbers."""
        return {name for name, field in self._fields().items() if field.metadata.get("pytree_node")}

    def wants_holes(self) -> bool:
        """Whether games ever start from exploits."""
        return bool(self.self_play.exploit_starts) or "self_play.exploit_starts" in dict(self.schedules)

    def _fields(self) -> dict[str, dataclasses.Field]:
        fields = dict(setting_fields())
        for prefix, record in self._records().items():
            fields |= {prefix + leaf: field for leaf, field in users_fields(record).settings.items()}
        return fields

    def _field(self, name: str) -> dataclasses.Field:
        if name not in (fields := self._fields()):
            raise UsageError(
                f"there is a schedule for {name[:100]}, which is no setting{suggestion(name[:100], fields)}"
            )
        return fields[name]

    def names_users_class(self) -> bool:
        """Whether any component but the game is a user's."""
        return any(map(names_users_class, self._records().values()))

    def refuse_faulty_classes(self) -> list[str]:
        """Refuses a user's class with a field that cannot be a setting. Returns what deserves a warning."""
        notes = []
        for record in filter(names_users_class, self._records().values()):
            with as_usage_error():
                owner, fields = getattr(record, selector(record)[0]), users_fields(record)
            if refused := fields.faults.keys() - fields.tolerated:
                raise UsageError(f"{owner}: {fields.faults[min(refused)]}")
            notes += [f"{owner}: {fault}" for fault in fields.faults.values()]
        return notes

    def differences(self, other: Config, matters: Callable[[str], bool]) -> str:
        """In words, with this config as "there" and the other as "here"."""
        there, here = self.flat(), other.flat()
        return "; ".join(
            f"{name} is {there.get(name)!r} there and {here.get(name)!r} here"
            for name in there | here
            if matters(name) and there.get(name) != here.get(name)
        )

    def checked(self) -> Config:
        """This config, if each value is in range and they agree with one another.

        With a user's class, what bears on that class and the schedules is left for `completed`.
        """
        if not self.names_users_class():
            return self.completed()
        config = self._in_range()
        if not names_users_class(config.search):
            with as_usage_error():
                config.search.check()
        return config

    def _in_range(self) -> Config:
        values = {name: attrgetter(name)(self) for name, _ in setting_fields()}
        config = self.replace(values | {SCHEDULES + name: points for name, points in self.schedules})
        if not config.search_free.l1_weight + config.search_free.cross_entropy_weight:
            raise UsageError("search_free.l1_weight and cross_entropy_weight cannot both be 0")
        if config.training.updates % config.training.updates_per_call:
            raise UsageError(
                f"training.updates ({config.training.updates}) must be a multiple of "
                f"training.updates_per_call ({config.training.updates_per_call})"
            )
        return config


def setting_fields(record: Any = Config, prefix: str = "") -> Iterator[tuple[str, dataclasses.Field]]:
    """Every setting but the game's, by dotted name."""
    for field in dataclasses.fields(record):
        if "rule" in field.metadata:
            yield prefix + field.name, field
        elif dataclasses.is_dataclass(field.default_factory):
            yield from setting_fields(field.default_factory, f"{field.name}.")


def _tables() -> list[str]:
    return [
        field.name for field in dataclasses.fields(Config) if dataclasses.is_dataclass(field.default_factory)
    ]


def is_of_game(name: str) -> bool:
    return "game" in (name, name.rpartition(".")[0])


def plain_name(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def flatten(tables: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables by dotted name, in lower case and with underscores for dashes."""
    if prefix.count(".") > DEEPEST:
        raise UsageError(f"{prefix[:80]} is nested too deeply: the limit is {DEEPEST} tables")
    flat: dict[str, Any] = {}
    for key, value in tables.items():
        name = _SPELLINGS.get(name := prefix + plain_name(key), name)
        inner = flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        if repeated := flat.keys() & inner.keys():
            raise UsageError(f"{min(repeated)} is given twice")
        flat |= inner
    return flat


def game_table(game: envs.Env) -> dict[str, Any]:
    return {"name": envs.registry.name_of(game), **dataclasses.asdict(game)}


def _changed_game(game: envs.Env, changes: dict[str, Any]) -> envs.Env:
    """A class, or a name that may carry options, starts afresh. Options alone change the present game.

    Like a component, a notebook's game is of the newest class of its name.
    """
    if not changes and not (type(game).__module__ == MAIN and is_redefined(type(game))):
        return game
    base = changes.pop("name", None)
    if isinstance(base, str):
        name, options = split_spec(base)
    elif isinstance(base, type):
        name, options = envs.registry.name_of_class(base), {}
    elif base is None or isinstance(base, envs.Env):
        game = base or game
        name, options = envs.registry.name_of_class(type(game)), envs.registry.chosen_options(game)
    else:
        raise UsageError(f"game must be a name such as hex or go:size=7, not {base!r}")
    options = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in (flatten(options) | changes).items()
    }
    return envs.make(name, **options)
