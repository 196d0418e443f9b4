"""Random games, for tests of rules."""

import jax
import numpy as np

from envs.contract import random_games


class RandomGames:
    """Each array is [games, max_steps + 1, ...], for the position before each move."""

    def __init__(self, env, games, seed=0):
        self.states, self.actions, self.legal, self.over, self.rewards, self.player, self.observations = (
            random_games(env, games, seed)
        )
        self.lengths = (~self.over).sum(1)

    def state(self, game, move):
        return jax.tree.map(lambda x: x[game, move], self.states)


def stack(states):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states)


def same(first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))
