"""Settings that have no effect, given the others: those of a search, and those that a switch turns off."""

from collections.abc import Iterator, Mapping
from typing import Any

from agents.search.puct import alpha_goes_by_legal_moves
from agents.settings.registry import find, is_users
from agents.settings.search import SearchSettings
from envs import Env
from gibbszero.config.settings import SCHEDULES, setting_fields
from gibbszero.runs import sources

Reasons = Iterator[tuple[str, str]]
"""Pairs of settings, with spaces between their names, and why they have no effect."""
_OURS = frozenset(name for name, _ in setting_fields())

SWITCHED_OFF: dict[tuple[str, Any], str] = {
    ("init_from", ""): "init_with init_offset",
    ("search.softmax_half_life", 0): "search.softmax_temp_final",
    ("search.random_moves", 0): "search.random_temp search.random_visits search.blunder_threshold",
    ("search.random_temp", 0): "search.random_moves search.random_visits search.blunder_threshold",
    ("search.first_play", "loss"): "search.first_play_reduction",
    ("search.noise_weight", 0): "search.noise_alpha search.noise_alpha_by",
    ("search.extensions", 0): "search.extension_stones search.extension_losses search.extension_lead",
    ("search_free.temperature", 0): "search_free.temperature_decay",
    ("grading.exploit_every", 0): "grading.exploit_budget",
    ("network.moves_left", False): "search_free.moves_left_weight search_free.certainty",
    ("self_play.long_opening", 0): "self_play.long_opening_share",
    ("self_play.long_opening_share", 0): "self_play.long_opening",
    ("self_play.resign", False): "self_play.resign_threshold self_play.played_out_share",
    ("self_play.resign_threshold", 1): "self_play.resign self_play.played_out_share",
    ("self_play.played_out_share", 1): "self_play.resign self_play.resign_threshold",
    ("training.final_rate_share", 1): "training.decay_updates",
}
"""What one value of a setting makes idle."""


def inert_in_search(search: SearchSettings, env: Env) -> dict[str, str]:
    """Why each of these settings cannot change an agent's search, by their names without the table's."""
    values = {f"search.{name}": value for name, value in vars(search).items() if name != "own"}
    alone, code = [], ""
    if not search.simulations:
        alone.append((" ".join(values.keys() - {"search.simulations"}), "simulations is 0"))
    elif is_users(search.kind):
        code = sources.text_of([find("search", search.kind)])
    reasons = by_name(values, iter(alone), of_search(values, env)).items()
    return {leaf: why for name, why in reasons if (leaf := name.removeprefix("search.")) not in code}


def by_name(values: Mapping[str, Any], *reasons: Reasons) -> dict[str, str]:
    found: dict[str, str] = {}
    off = (
        (names, f"{switch} is {str(value).lower() or 'not given'}")
        for (switch, value), names in SWITCHED_OFF.items()
        if switch in values and _course(values, switch) == {value}
    )
    for names, why in (pair for each in (*reasons, off) for pair in each):
        found = dict.fromkeys(names.split(), why) | found
    return {name: found[name] for name in values if name in found}


def _course(values: Mapping[str, Any], name: str) -> set[Any]:
    """The values that a setting takes: its own, or those of its schedule."""
    return {value for _, value in values.get(SCHEDULES + name, [(0, values[name])])}


def ignored(values: Mapping[str, Any], kind: str, chooser: str, table: str = "") -> tuple[str, str]:
    prefixes = tuple(table + prefix for prefix in find(kind, values[chooser], chooser).ignores)
    names = (name for name in values if name.startswith(prefixes) and name in _OURS)
    return " ".join(names), f"{chooser} is {values[chooser]}"


def of_search(values: Mapping[str, Any], env: Env) -> Reasons:
    yield ignored(values, "search", "search.kind", "search.")
    temperatures = _course(values, "search.softmax_temp")
    if len(temperatures | _course(values, "search.softmax_temp_final")) == 1:
        yield "search.softmax_half_life", "search.softmax_temp_final is the same as search.softmax_temp"
    if _course(values, "search.softmax_half_life") != {0}:
        temperatures |= _course(values, "search.softmax_temp_final")
    if temperatures == {1}:
        yield "search.softmax_nodes", "search.softmax_temp is 1"
    if 0 not in _course(values, "search.noise_alpha"):
        yield "search.noise_alpha_by", "search.noise_alpha is given"
    if not alpha_goes_by_legal_moves(env):
        yield "search.noise_alpha_by", "the game's actions are few, or are the points of a board"
    if min(SearchSettings.random_moves, *_course(values, "search.random_moves")) >= env.max_steps:
        yield "search.random_moves", f"no game has more than {env.max_steps} moves"
    if min(SearchSettings.considered_moves, values["search.considered_moves"]) >= env.num_actions:
        yield "search.considered_moves", f"the game has only {env.num_actions} actions"
