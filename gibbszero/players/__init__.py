"""Agents and players by name, those that live on the host, and the folders that hold a model."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.players.loading": "load_agent load_player",
        "gibbszero.players.exporting": "export",
        "gibbszero.players.player": "AgentPlayer Player",
    },
)
