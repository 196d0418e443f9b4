"""Othello: its rules, the bit tricks behind them, and its tools."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "envs.othello.rules": "Othello OthelloState",
    },
)
