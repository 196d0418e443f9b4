"""Run folders: their checkpoints, and reading and writing the rest."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.runs.run": "Run load_run",
    },
)
