"""The generation loop, for a run and for a population."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.training.loop": "make_learner train",
    },
)
