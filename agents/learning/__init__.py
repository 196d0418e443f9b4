"""Learning by self-play: the learner's protocol, replay, networks, optimisers and each learner.

What a user needs of it is offered by `agents` itself.
"""

from envs import namespaces

__all__, __getattr__, __dir__ = namespaces.lazy(
    __name__,
    {
        "agents.learning.learner": "Learner LearnerState",
        "agents.learning.alphazero": "AlphaZero",
        "agents.learning.search_free.learner": "SearchFree",
    },
)
