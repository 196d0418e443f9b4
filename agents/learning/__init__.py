"""Learning by self-play: the learner's protocol, replay, networks, optimisers and each learner.

What a user needs of it is offered by `agents` itself.
"""
