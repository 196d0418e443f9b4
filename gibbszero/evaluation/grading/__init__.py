"""Grading against perfect play."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.evaluation.grading.grades": "grade",
        "gibbszero.evaluation.grading.own_games": "grade_games",
    },
)
