"""How an agent's values are shown: as chances to win where they are that, and otherwise as they are."""

from typing import Any, NamedTuple

from agents.agent import Agent
from gibbszero.runs.sources import is_ours


class Scale(NamedTuple):
    """A loss is `least` on it, and a win 1."""

    name: str
    title: str
    least: float
    form: str

    def of(self, values: Any) -> Any:
        """From values in [-1, 1]."""
        return (values * (1 - self.least) + (1 + self.least)) / 2


CHANCE = Scale("chance", "chance to win", 0.0, ".0%")
VALUE = Scale("value", "value", -1.0, "+z.2f")


def scale_of(agent: Agent) -> Scale:
    """An expected reward gives a chance, with a draw as a half, only if every reward is 1, 0 or -1.

    Ours are, and nothing tells that of a user's own.
    """
    return CHANCE if agent.expects_rewards and is_ours(type(agent.env).rewards.__module__) else VALUE
