"""Which form of a computation a device runs, and the tricks for XLA's CPU backend."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "envs.compiler.platforms": "branch by_platform",
        "envs.compiler.kernels": "by_game in_turn_on_cpu stored",
    },
)
