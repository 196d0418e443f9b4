"""How good an agent is: grades against perfect play, matches, ratings and reports."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.evaluation.reports": "report",
    },
)
