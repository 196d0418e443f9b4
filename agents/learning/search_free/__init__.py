"""HexHex's way of learning: one rating for every move, and no search. Start at `learner.py`."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "agents.learning.search_free.learner": "SearchFree",
        "agents.learning.search_free.agent": "RatingAgent",
        "agents.learning.search_free.network": "RatingNet",
    },
)
