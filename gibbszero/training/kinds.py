"""Which configs can share a compiled program."""

from collections.abc import Hashable

from gibbszero.config.settings import SCHEDULES, STOPPING_RULE, Config

_OF_THE_HOST = ("seed", *STOPPING_RULE, "init_", "checkpoints.", "grading.exploit_", SCHEDULES)


def kind_of(config: Config) -> tuple[tuple[str, Hashable], ...]:
    """What is compiled into a completed config's programs, by name. Equal kinds can form a population."""
    traced = config.traced_names()
    values = {
        name: x
        for name, x in config.flat().items()
        if name not in traced and not name.startswith(_OF_THE_HOST)
    }
    return (*values.items(), ("whether self_play.exploit_starts is 0", config.wants_holes()))
