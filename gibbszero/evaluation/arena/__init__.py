"""Matches, Elo and ratings."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.evaluation.arena.result": "MatchResult",
        "gibbszero.evaluation.arena.rating": "rate",
    },
)
