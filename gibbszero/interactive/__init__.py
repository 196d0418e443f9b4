"""Looking at games and searches, and playing against an agent."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.interactive.analysis": "analyze",
        "gibbszero.interactive.clicking": "play",
        "gibbszero.interactive.viewing": "show view_game watch",
    },
)
