"""A run's settings that have no effect. A sweep over one would report a false null result."""

from collections.abc import Mapping
from typing import Any

from agents.learning.search_free.agent import half_turn
from envs import Env
from gibbszero.config.settings import SCHEDULES, Config
from gibbszero.evaluation.grading.suite import PURPOSES
from gibbszero.evaluation.grading.truth import suite_for
from gibbszero.players.inert import SWITCHED_OFF, Reasons, by_name, ignored, of_search
from gibbszero.runs import sources


def inert_notes(config: Config, devices: int | None = None) -> list[str]:
    """A sentence for each setting that is not at its default and yet cannot change the run.

    `devices` is how many the run has, if that is known. A setting that a user's own code names is left out.
    """
    values, defaults, env = config.flat(), Config(game=config.game).flat(), config.game
    reasons = by_name(values, _of_run(values, env, devices), of_search(values, env))
    changed = [name for name in reasons if values[name] != defaults[name] or SCHEDULES + name in values]
    code = sources.text_of(sources.users_classes(config).values()) if changed else ""
    return [
        f"{name} has no effect, since {reasons[name]}"
        for name in changed
        if name.rpartition(".")[2] not in code and not _switches_off(name, values)
    ]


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
