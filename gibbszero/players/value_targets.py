"""Whether a trained network's values estimate the game's own rewards, and so may be shown as chances."""

from agents.learning.learner import Learner
from gibbszero.config.settings import SCHEDULES, Config
from gibbszero.runs.sources import is_ours

_UNSHRUNK = {"training.discount": 1, "search_free.length_penalty": 0}


def learnt_rewards(config: Config, learner: Learner) -> bool:
    """A user's learner may have any targets, and a young fork may still have the values of its source."""
    values = config.flat()
    is_shrunk = any(
        values[name] != plain or SCHEDULES + name in values
        for name, plain in _UNSHRUNK.items()
        if not name.startswith(learner.ignores)
    )
    is_young_fork = bool(config.init_from) and (config.generations or 0) <= config.training.window
    return is_ours(type(learner).__module__) and not is_shrunk and not is_young_fork
