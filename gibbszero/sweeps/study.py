"""A study, as a TOML file or a dict, and the cells that it stands for. docs/sweeps.md gives the format."""

import dataclasses
import itertools
import math
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

import envs
from envs.limits import Rule, check_value
from gibbszero.choices import MOST_CELLS
from gibbszero.config.files import from_tables, read_toml
from gibbszero.config.settings import BUDGETS, DEEPEST, Config, flatten, plain_name
from gibbszero.errors import UsageError, as_usage_error, suggestion
from gibbszero.runs.run import split_generation
from gibbszero.runs.stopping import limits_of

LOGS = "logs"
_OWN_KEYS = ("arms", "grid", "seeds", "measures", "last")
_ARM_NAME = re.compile(r"[A-Za-z0-9][\w.=,+-]{0,199}", re.ASCII)
_OWN_FILES = re.compile(
    rf"{LOGS}|frontier\.csv|(sweep|report|arms|differences|elo|cross-table)\.(json|png|svg|pdf|csv|md|tex)",
    re.IGNORECASE,
)


class Cell(NamedTuple):
    """One arm with one seed.

    Attributes:
      origin: `init_from` as the study gives it, with `{seed}` still open.
      source: the arm of this study that it forks, if any.
      forked_at: its own generations that other arms fork, whose full states must be kept.
    """

    arm: str
    config: Config
    origin: str = ""
    source: str | None = None
    forked_at: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        """Also its folder, within the sweep's."""
        return cell_name(self.arm, self.config.seed)

    def with_seed(self, seed: int) -> "Cell":
        changes = {"seed": seed, "init_from": self.origin.replace("{seed}", str(seed))}
        return self._replace(config=self.config.replace(changes))


def cell_name(arm: str, seed: int) -> str:
    return f"{arm}/seed-{seed}"


@dataclasses.dataclass(frozen=True)
class Study:
    """Its cells go seed by seed, so a sweep that is cut short has covered its arms evenly.

    Attributes:
      measures: the metrics on which arms are compared.
      last: how many of a run's final generations are averaged for that.
      names: for each arm that goes by the name of an earlier folder, that and its name in the file.
      drawn: whether tuning drew the arms, so that two may happen to differ in nothing that has an effect.
    """

    cells: tuple[Cell, ...]
    measures: tuple[str, ...] = ()
    last: int = 1
    names: tuple[tuple[str, str], ...] = ()
    drawn: bool = False

    @property
    def arms(self) -> dict[str, Cell]:
        """A cell of each arm, in the file's order."""
        return {cell.arm: cell for cell in self.cells}


def depth_of(arms: Mapping[str, Cell], arm: str) -> int:
    """How many of the study's arms it descends from."""
    return 1 + depth_of(arms, source) if (source := arms[arm].source) else 0


def load_study(path: str | os.PathLike[str] | Mapping[str, Any]) -> Study:
    """Reads a study from a TOML file or a dict of the same shape, and checks every setting of every arm."""
    tables, source = read_tables(path)
    with as_usage_error(source):
        return study_of(tables)


def read_tables(study: str | os.PathLike[str] | Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """A file's tables or a copy of a dict, and how an error in them begins."""
    if isinstance(study, Mapping):
        return _as_toml(study, {}), ""
    if not isinstance(study, str | os.PathLike):
        raise UsageError(f"a study is a dict or the path of a TOML file, not a {type(study).__name__}")
    return read_toml(study), f"{study}: "


def _as_toml(value: Any, classes: dict[str, type], depth: int = 0) -> Any:
    """In the types that a file gives. Classes and games stay, and `classes` gathers those by name."""
    if depth > 2 * DEEPEST:
        raise UsageError(f"the study is nested too deeply: the limit is {DEEPEST} tables")
    if isinstance(value, type):
        if classes.setdefault(f"{value.__module__}:{value.__qualname__}", value) is not value:
            raise UsageError(f"two classes are called {value.__name__}: give each a name of its own")
        return value
    if isinstance(value, Mapping):
        return {str(key): _as_toml(item, classes, depth + 1) for key, item in value.items()}
    if hasattr(value, "__array__"):
        value = np.asarray(value)[()]
    if isinstance(value, list | tuple | range | np.ndarray):
        if len(value) > MOST_CELLS:
            raise UsageError(f"the study has a list of {len(value):,} values: the limit is {MOST_CELLS:,}")
        return [_as_toml(item, classes, depth + 1) for item in value]
    if isinstance(value, np.floating):  # So that 0.3 from `arange`, or in float32, names its arm as 0.3.
        return float(f"{float(str(value)):.15g}")
    return value.item() if isinstance(value, np.generic) else value


def study_of(tables: dict[str, Any]) -> Study:
    """From a file's tables, which it uses up."""
    own: dict[str, Any] = {}
    for key in list(tables):
        if (name := plain_name(key)) in own:
            raise UsageError(f"{name} is given twice")
        if name in ("ranges", "tune"):
            raise UsageError(f"[{name}] is for `gibbszero tune`")
        if name in _OWN_KEYS:
            own[name] = tables.pop(key)
        elif name != "seed" and (hint := suggestion(name, _OWN_KEYS)):
            raise UsageError(f"unknown key {name}{hint}")
    shared = flatten(tables)
    _check_no_own_keys(shared)
    if "seed" in shared and "seeds" in own:
        raise UsageError("give seeds or seed, not both")
    seeds = _seeds(own.get("seeds", [shared.pop("seed", 0)]))
    arms = _arms(own.get("arms", {}), own.get("grid", {}), len(seeds))
    base = {name: _config(name, shared, changes) for name, changes in arms.items()}
    linked = [_linked(name, base) for name in base]
    forks = {(cell.source, split_generation(cell.origin)[1]) for cell in linked}
    linked = [
        cell._replace(
            forked_at=tuple(sorted(at for source, at in forks if source == cell.arm and at is not None))
        )
        for cell in linked
    ]
    cells = [cell.with_seed(seed) for seed in seeds for cell in linked]

    measures = own.get("measures", [])
    if not isinstance(measures, list) or not all(isinstance(name, str) for name in measures):
        raise UsageError(f"measures must be a list of metrics' names, not {measures!r}")
    last = check_value("last", own.get("last", 1), Rule(int, 1), UsageError)
    return Study(tuple(cells), tuple(dict.fromkeys(map(plain_name, measures))), last)


def _check_no_own_keys(settings: dict[str, Any]) -> None:
    for name in settings:
        if (key := name.rpartition(".")[2]) in _OWN_KEYS and not name.startswith("game."):
            raise UsageError(f"put {key} above the file's first [table]")


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, list) or not seeds or any(type(seed) is not int for seed in seeds):
        raise UsageError(f"seeds must be a list of whole numbers, such as [0, 1, 2], not {seeds!r}")
    if len(set(seeds)) < len(seeds):
        raise UsageError("seeds has the same seed twice")
    return seeds


def _arms(named: Any, grid: Any, seeds: int) -> dict[str, dict[str, Any]]:
    """Each arm's own settings: every named arm at every point of the grid."""
    if not isinstance(named, Mapping) or not all(isinstance(arm, Mapping) for arm in named.values()):
        raise UsageError("each arm must be a table of settings, under a heading such as [arms.warm]")
    for arm, table in named.items():
        for key in table:
            if key[:1].isdigit():
                raise UsageError(f'put a name with a dot in quotes, as in [arms."{arm}.{key}"]')
    if not isinstance(grid, Mapping):
        raise UsageError("the grid must be a table, under the heading [grid]")
    grid = flatten(grid)
    _check_no_own_keys(grid)
    for name, values in grid.items():
        if not isinstance(values, list) or not values:
            raise UsageError(f"grid: {name} must be a list of values, not {values!r}")
    count = max(len(named), 1) * math.prod(map(len, grid.values())) * seeds
    if count > MOST_CELLS:
        raise UsageError(f"it has {count:,} cells, and the limit is {MOST_CELLS:,}")

    leaves = [name.rpartition(".")[2] for name in grid]
    labels = [leaf if leaves.count(leaf) == 1 else name for name, leaf in zip(grid, leaves, strict=True)]
    arms: dict[str, dict[str, Any]] = {}
    taken = set()
    for (given, table), point in itertools.product(
        (named or {None: {}}).items(), itertools.product(*grid.values())
    ):
        parts = list(map(_part, labels, point))
        name, own = ",".join(parts if given is None else [given, *parts]), flatten(table)
        name = name if named or grid else "base"
        if not _ARM_NAME.fullmatch(name) or _OWN_FILES.fullmatch(name):
            raise UsageError(
                f"an arm cannot be called {name!r}: its name is its folder, so use up to 200 letters, "
                f"digits and _.=,+-, start with a letter or digit, and leave {LOGS} to the sweep"
            )
        if name.lower() in taken:
            raise UsageError(f"two arms are called {name}")
        if shared := own.keys() & grid.keys():
            raise UsageError(f"{min(shared)} is set both by the arm {given} and by the grid")
        _check_no_own_keys(own)
        source, at, generation = str(own.get("init_from", "")).partition("@")
        if source.lower() in map(str.lower, named):  # It forks that arm at the same point of the grid.
            own["init_from"] = ",".join([source, *parts]) + at + generation
        taken.add(name.lower())
        arms[name] = own | flatten(dict(zip(grid, point, strict=True)))
    return arms


def _part(setting: str, value: Any) -> str:
    """Of an arm's name. A budget reads as 1e+14, and not with all its zeros."""
    is_budget = setting in BUDGETS and isinstance(value, float)
    return f"{setting}={np.format_float_scientific(value, trim='-') if is_budget else _label(value)}"


def _label(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(_by_name(value))
    return re.sub(r"[^\w.=,+-]+", "_", text, flags=re.ASCII)


def _by_name(value: Any) -> Any:
    """With each class as its plain name, and each game as that and the options that were chosen."""
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, Mapping):
        return {key: _by_name(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and isinstance(value, envs.Env):  # Naming Env imports JAX.
        options = envs.registry.chosen_options(value).items()
        return ",".join([type(value).__name__, *(f"{key}={_label(item)}" for key, item in options)])
    return value


def _config(arm: str, shared: dict[str, Any], own: dict[str, Any]) -> Config:
    with as_usage_error(f"arm {arm}: "):
        if "seed" in own:
            raise UsageError("it cannot set the seed: list the study's as seeds = [0, 1, 2]")
        start = {"preset": own.pop("preset")} if "preset" in own else {}
        if not (shared | start).keys() & {"preset", "game", "game.name"}:
            start = {name: own[name] for name in own if name.split(".")[0] == "game"}
        config = from_tables(shared | start).replace(own).checked()
        if not limits_of(config):
            raise UsageError("it would never stop: set generations, seconds, evaluations or flops")
    return config


def _linked(arm: str, arms: dict[str, Config]) -> Cell:
    """A fork of another arm's end is pinned to that generation, so that every seed forks the same one."""
    names, chain = {name.lower(): name for name in arms}, [arm]
    while source := names.get(split_generation(arms[chain[-1]].init_from)[0].lower()):
        if source in chain:
            raise UsageError(f"arm {source} forks itself, by way of {' and '.join(chain)}")
        chain.append(source)
    if len(chain) == 1:
        return Cell(arm, arms[arm], arms[arm].init_from)
    source, generation = chain[1], split_generation(arms[arm].init_from)[1]
    end = arms[source].generations
    if generation is not None and end is not None and generation > end:
        raise UsageError(f"arm {arm} forks generation {generation} of {source}, which stops at {end}")
    generation = (
        end if generation is None and limits_of(arms[source]).keys() == {"generations"} else generation
    )
    return Cell(arm, arms[arm], source if generation is None else f"{source}@{generation}", source)
