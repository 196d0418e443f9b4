"""Renju and Gomoku: their rules, lines of stones, Black's forbidden points, and tools."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "envs.renju.rules": "Renju RenjuState",
    },
)
