"""What a GPU would run, from XLA's own compiler and without the card."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.training.compiled.costs": "Costs compile_for",
        "gibbszero.training.compiled.hlo": "Counts",
    },
)
