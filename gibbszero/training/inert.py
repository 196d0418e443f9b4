"""Settings that have no effect, given the others. A sweep over one would report a false null result."""

from collections.abc import Iterator, Mapping
from typing import Any

from agents.learning.search_free.agent import half_turn
from agents.settings.registry import find, is_users
from agents.settings.search import SearchSettings
from envs import Env
from gibbszero.config.settings import SCHEDULES, Config, setting_fields
from gibbszero.evaluation.grading.suite import PURPOSES
from gibbszero.evaluation.grading.truth import suite_for
from gibbszero.runs import sources

_Reasons = Iterator[tuple[str, str]]
"""Pairs of settings, with spaces between their names, and why they have no effect."""
_OURS = frozenset(name for name, _ in setting_fields())

_SWITCHED_OFF: dict[tuple[str, Any], str] = {
    ("init_from", ""): "init_with init_offset",
    ("search.softmax_half_life", 0): "search.softmax_temp_final",
    ("search.random_moves", 0): "search.random_temp search.random_visits search.blunder_threshold",
    ("search.random_temp", 0): "search.random_moves search.random_visits search.blunder_threshold",
    ("search.first_play", "loss"): "search.first_play_reduction",
    ("search.noise_weight", 0): "search.noise_alpha",
    ("search.extensions", 0): "search.extension_stones search.extension_losses search.extension_lead",
    ("search_free.temperature", 0): "search_free.temperature_decay",
    ("grading.exploit_every", 0): "grading.exploit_budget",
    ("network.moves_left", False): "search_free.moves_left_weight search_free.certainty",
    ("self_play.resign", False): "self_play.resign_threshold self_play.played_out_share",
    ("self_play.resign_threshold", 1): "self_play.resign self_play.played_out_share",
    ("self_play.played_out_share", 1): "self_play.resign self_play.resign_threshold",
    ("training.final_rate_share", 1): "training.decay_updates",
}
"""What one value of a setting makes idle."""


def inert_notes(config: Config, devices: int | None = None) -> list[str]:
    """A sentence for each setting that is not at its default and yet cannot change the run.

    `devices` is how many the run has, if that is known. A setting that a user's own code names is left out.
    """
    values, defaults, env = config.flat(), Config(game=config.game).flat(), config.game
    reasons = _by_name(values, _of_run(values, env, devices), _of_search(values, env))
    changed = [name for name in reasons if values[name] != defaults[name] or SCHEDULES + name in values]
    code = sources.text_of(sources.users_classes(config).values()) if changed else ""
    return [
        f"{name} has no effect, since {reasons[name]}"
        for name in changed
        if name.rpartition(".")[2] not in code and not _switches_off(name, values)
    ]


def inert_in_search(search: SearchSettings, env: Env) -> dict[str, str]:
    """Why each of these settings cannot change an agent's search, by their names without the table's."""
    values = {f"search.{name}": value for name, value in vars(search).items() if name != "own"}
    alone, code = [], ""
    if not search.simulations:
        alone.append((" ".join(values.keys() - {"search.simulations"}), "simulations is 0"))
    elif is_users(search.kind):
        code = sources.text_of([find("search", search.kind)])
    reasons = _by_name(values, iter(alone), _of_search(values, env)).items()
    return {leaf: why for name, why in reasons if (leaf := name.removeprefix("search.")) not in code}


def _switches_off(name: str, values: Mapping[str, Any]) -> bool:
    """Two switches of one thing may both be off."""
    return name.startswith("search.random") and (name, values[name]) in _SWITCHED_OFF


def _by_name(values: Mapping[str, Any], *reasons: _Reasons) -> dict[str, str]:
    found: dict[str, str] = {}
    off = (
        (names, f"{switch} is {str(value).lower() or 'not given'}")
        for (switch, value), names in _SWITCHED_OFF.items()
        if switch in values and _course(values, switch) == {value}
    )
    for names, why in (pair for each in (*reasons, off) for pair in each):
        found = dict.fromkeys(names.split(), why) | found
    return {name: found[name] for name in values if name in found}


def _course(values: Mapping[str, Any], name: str) -> set[Any]:
    """The values that a setting takes: its own, or those of its schedule."""
    return {value for _, value in values.get(SCHEDULES + name, [(0, values[name])])}


def _ignored(values: Mapping[str, Any], kind: str, chooser: str, table: str = "") -> tuple[str, str]:
    prefixes = tuple(table + prefix for prefix in find(kind, values[chooser], chooser).ignores)
    names = (name for name in values if name.startswith(prefixes) and name in _OURS)
    return " ".join(names), f"{chooser} is {values[chooser]}"


def _of_search(values: Mapping[str, Any], env: Env) -> _Reasons:
    yield _ignored(values, "search", "search.kind", "search.")
    temperatures = _course(values, "search.softmax_temp")
    if len(temperatures | _course(values, "search.softmax_temp_final")) == 1:
        yield "search.softmax_half_life", "search.softmax_temp_final is the same as search.softmax_temp"
    if _course(values, "search.softmax_half_life") != {0}:
        temperatures |= _course(values, "search.softmax_temp_final")
    if temperatures == {1}:
        yield "search.softmax_nodes", "search.softmax_temp is 1"
    if min(SearchSettings.random_moves, *_course(values, "search.random_moves")) >= env.max_steps:
        yield "search.random_moves", f"no game has more than {env.max_steps} moves"
    if min(SearchSettings.considered_moves, values["search.considered_moves"]) >= env.num_actions:
        yield "search.considered_moves", f"the game has only {env.num_actions} actions"


def _of_run(values: Mapping[str, Any], env: Env, devices: int | None) -> _Reasons:
    yield _ignored(values, "learner", "learner")
    if type(env).ownership is Env.ownership:
        yield "training.ownership_weight", "the game has no ownership"
    if len(env.symmetries) < 2:
        yield "training.symmetries", "the game has no symmetries"
    if not half_turn(env):
        yield "search_free.rotation", "the game has no half turn among its symmetries"
    if values["training.window"] * values["self_play.moves"] <= env.max_steps:
        yield (
            "training.window",
            f"replay always has room for a game of {env.max_steps} moves and a generation",
        )
    if devices == 1:
        yield "training.sampling", "the run has one device"
    only_ours = not values["grading.hold_out"] and values["grading.suite"].lower() in ("tuning", "none")
    if only_ours and not any(suite_for(env, purpose, values["grading.solve"]) for purpose in PURPOSES):
        yield "grading.hold_out", "the game has no suite"
