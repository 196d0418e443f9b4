"""A run's complete settings, addressed by dotted names such as `search.softmax_temp`.

JAX is imported only when a game is made, so that a mistake is refused at once.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any

import envs
from agents.settings import changed, setting
from agents.settings.learning import NetworkSettings, SearchFreeSettings, SelfPlaySettings, TrainingSettings
from agents.settings.search import SearchSettings
from envs.specs import split_spec
from gibbszero.errors import MISTAKES, UsageError, suggestion

STOPPING_RULE = ("generations", "seconds")
DEEPEST = 8
"""How far tables may nest."""


@dataclasses.dataclass(frozen=True)
class CheckpointSettings:
    keep_every: int = setting(0, "keep the full state of every Nth generation, besides the newest two")
    state_every: int = setting(1, "save the full state of every Nth generation, and of the last", low=1)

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


@dataclasses.dataclass(frozen=True)
class Config:
    game: envs.Env = dataclasses.field(default_factory=lambda: envs.Hex(size=5))
    seed: int = setting(0, "of every random choice", high=2**32 - 1)
    generations: int | None = setting(None, "stop at this generation", kind=int)
    seconds: float | None = setting(None, "stop with the first generation to end after this long", kind=float)
    init_from: str = setting("", "start from RUN@GENERATION, with these settings")
    init_with: str = setting(
        "available",
        "which of its optimiser and replay to take too",
        choices=("available", "both", "optimiser", "replay", "neither"),
    )
    learner: str = setting("alphazero", "alphazero, search_free, or your own as module:Class")
    search: SearchSettings = dataclasses.field(default_factory=SearchSettings)
    search_free: SearchFreeSettings = dataclasses.field(default_factory=SearchFreeSettings)
    network: NetworkSettings = dataclasses.field(default_factory=NetworkSettings)
    self_play: SelfPlaySettings = dataclasses.field(default_factory=SelfPlaySettings)
    training: TrainingSettings = dataclasses.field(default_factory=TrainingSettings)
    grading: GradingSettings = dataclasses.field(default_factory=GradingSettings)
    checkpoints: CheckpointSettings = dataclasses.field(default_factory=CheckpointSettings)

    def replace(self, changes: Mapping[str, Any]) -> Config:
        """A copy with these settings, given by dotted name or in nested tables.

        Giving `generations` or `seconds` replaces the whole stopping rule.
        """
        values = flatten(changes)
        if any(name in values for name in STOPPING_RULE):
            values = dict.fromkeys(STOPPING_RULE) | values
        known = dict(setting_fields())
        groups: dict[str, dict[str, Any]] = {}
        for name, value in values.items():
            if name not in known and not is_of_game(name):
                raise UsageError(f"unknown setting {name[:100]}{suggestion(name[:100], known)}")
            section, _, leaf = ("game.name" if name == "game" else name).rpartition(".")
            groups.setdefault(section, {})[leaf] = value
        try:
            game = _changed_game(self.game, groups.pop("game", {}))
            config = changed(self, **groups.pop("", {}))
            sections = {
                name: changed(getattr(self, name), f"{name}.", **group) for name, group in groups.items()
            }
        except MISTAKES as error:
            raise UsageError(str(error)) from None
        return dataclasses.replace(config, game=game, **sections)

    def flat(self) -> dict[str, Any]:
        """Every setting by its dotted name."""
        return flatten(dataclasses.asdict(self) | {"game": game_table(self.game)})

    def differences(self, other: Config, matters: Callable[[str], bool]) -> str:
        """In words, with this config as "there" and the other as "here"."""
        there, here = self.flat(), other.flat()
        return "; ".join(
            f"{name} is {there.get(name)!r} there and {here.get(name)!r} here"
            for name in there | here
            if matters(name) and there.get(name) != here.get(name)
        )

    def checked(self) -> Config:
        """This config, if each value is in range and they agree with one another."""
        config = self.replace({name: attrgetter(name)(self) for name, _ in setting_fields()})
        try:
            config.search.check()
        except MISTAKES as error:
            raise UsageError(str(error)) from None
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
        elif field.name != "game":
            yield from setting_fields(field.default_factory, f"{field.name}.")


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
        name = prefix + plain_name(key)
        inner = flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
        for repeated in flat.keys() & inner.keys():
            raise UsageError(f"{repeated} is given twice")
        flat |= inner
    return flat


def game_table(game: envs.Env) -> dict[str, Any]:
    return {"name": envs.registry.name_of(game), **dataclasses.asdict(game)}


def _changed_game(game: envs.Env, changes: dict[str, Any]) -> envs.Env:
    """A name, which may carry options, starts afresh. Options alone change the present game."""
    if not changes:
        return game
    base = changes.pop("name", None)
    if isinstance(base, str):
        name, options = split_spec(base)
    elif base is None or isinstance(base, envs.Env):
        name, options = envs.registry.name_of(base or game), envs.registry.chosen_options(base or game)
    else:
        raise UsageError(f"game must be a name such as hex or go:size=7, not {base!r}")
    options = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in (flatten(options) | changes).items()
    }
    return envs.make(name, **options)
