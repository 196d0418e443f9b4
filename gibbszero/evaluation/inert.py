"""A run's settings that have no effect. A sweep over one would report a false null result."""

import contextlib
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from agents.learning.search_free.agent import half_turn
from agents.settings.registry import is_users
from envs import Env
from gibbszero.assembly import build_learner
from gibbszero.config.files import added_to, preset, preset_names
from gibbszero.config.settings import SCHEDULES, Config, is_of_game
from gibbszero.errors import MISTAKES
from gibbszero.evaluation.grading.suite import PURPOSES
from gibbszero.evaluation.grading.truth import suite_for
from gibbszero.players.inert import SWITCHED_OFF, Reasons, by_name, ignored, of_search
from gibbszero.runs import sources


def inert_notes(config: Config, devices: int | None = None) -> list[str]:
    """A sentence for each setting that the user changed and that cannot change the run.

    `devices` is how many the run has, if that is known. A setting that a user's own code names is left out.
    """
    values, defaults, reasons = config.flat(), Config(game=config.game).flat(), idle_settings(config, devices)
    changed = [name for name in _differing(reasons, values, defaults) if not _switches_off(name, values)]
    # A stored run may have these values only for being older than their settings.
    older = {f"search.{name}": value for name, value in added_to("search").items()}
    changed = _differing(changed, values, older)
    if not changed:
        return []
    for given in _presets_behind(values):
        changed = _differing(changed, values, given)
    return [f"{name} has no effect, since {reasons[name]}" for name in changed]


def idle_settings(config: Config, devices: int | None = None) -> dict[str, str]:
    """Why each of these settings cannot change the run, whoever gave its value."""
    values, env = config.flat(), config.game
    reasons = by_name(values, _of_run(values, env, devices), of_search(values, env))
    code = sources.text_of(sources.users_classes(config).values())
    idle = {name: why for name, why in reasons.items() if name.rpartition(".")[2] not in code}
    if is_users(config.learner):
        with contextlib.suppress(*MISTAKES):  # Training will say what is wrong with it.
            idle |= build_learner(config.completed()).idle_settings()
    return idle


def idle_in_all(names: Iterable[str], configs: Iterable[Config], devices: int | None) -> dict[str, str]:
    """Those of these settings, or schedules, that can change none of the runs, each with the reasons."""
    idle: dict[str, list[str]] = {name: [] for name in names}
    for config in configs:
        if not idle:
            break
        why = idle_settings(config.completed(), devices)
        idle = {
            name: [*idle[name], why[key]] for name in idle if (key := name.removeprefix(SCHEDULES)) in why
        }
    return {name: ", or ".join(dict.fromkeys(reasons)) for name, reasons in idle.items() if reasons}


def _differing(names: Iterable[str], values: Mapping[str, Any], others: Mapping[str, Any]) -> list[str]:
    """In their values or their schedules."""
    return [
        name for name in names if any(values.get(key) != others.get(key) for key in (name, SCHEDULES + name))
    ]


def _presets_behind(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The settings of each preset that a config may have begun as. Neither it nor a saved run names one.

    It has many of that preset's values, and few of them are back at their defaults.
    """
    found, defaults = [], Config().flat()
    for given in _presets():
        own = [name for name in given if not is_of_game(name) and given[name] != defaults.get(name)]
        kept = sum(values.get(name) == given[name] for name in own)
        if kept > 2 * sum(values.get(name) == defaults.get(name) for name in own):
            found.append(given)
    return found


@functools.cache
def _presets() -> list[dict[str, Any]]:
    return [preset(name).flat() for name in preset_names()]


def _switches_off(name: str, values: Mapping[str, Any]) -> bool:
    """Two switches of one thing may both be off."""
    return name.startswith("search.random") and (name, values[name]) in SWITCHED_OFF


def _of_run(values: Mapping[str, Any], env: Env, devices: int | None) -> Reasons:
    yield ignored(values, "learner", "learner")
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
