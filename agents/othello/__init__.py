"""Othello without a network: a heuristic, random playouts, minimax, and the hybrid tree search."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "agents.othello.hybrid": "HybridSearch",
        "agents.othello.settings": "HybridSettings",
        "agents.othello.minimax": "MinimaxAgent",
    },
)
