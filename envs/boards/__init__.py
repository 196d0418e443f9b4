"""What board games share: their base class, bitboards and pictures."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "envs.boards.base": "BoardEnv",
        "envs.boards.bitboard": "Grid",
    },
)
