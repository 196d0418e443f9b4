"""Whether a trained network's values estimate the game's own rewards, and so may be shown as chances."""

from collections.abc import Set

from agents.settings.registry import find
from gibbszero.buckets.places import local
from gibbszero.config.settings import SCHEDULES, Config
from gibbszero.errors import MISTAKES
from gibbszero.runs.names import locate
from gibbszero.runs.run import Run
from gibbszero.runs.sources import is_ours

_UNSHRUNK = {"training.discount": 1, "search_free.length_penalty": 0}


def learnt_rewards(config: Config, seen: Set[str] = frozenset()) -> bool:
    """A fork keeps its source's values for a time, so each source must be at hand and have learnt them too.

    `seen` has the sources passed so far, since a folder may have been replaced by its own fork.
    """
    if not _has_rewards_as_targets(config) or config.init_from in seen:
        return False
    if not config.init_from:
        return True
    try:
        source = Run(local(locate(config.init_from)[0])).config
    except MISTAKES:
        return False
    return learnt_rewards(source, {*seen, config.init_from})


def _has_rewards_as_targets(config: Config) -> bool:
    """A user's learner may have any."""
    learner, values = find("learner", config.learner), config.flat()
    is_shrunk = any(
        values[name] != plain or SCHEDULES + name in values
        for name, plain in _UNSHRUNK.items()
        if not name.startswith(learner.ignores)
    )
    return is_ours(learner.__module__) and not is_shrunk
