"""The generation loop, and what it runs on: devices, hosts, compilation and memory."""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "gibbszero.training.loop": "make_learner train",
    },
)
