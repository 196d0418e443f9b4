"""Random games, for tests of rules."""

import functools

import jax
import jax.numpy as jnp
import numpy as np


@functools.partial(jax.jit, static_argnums=(0, 1))
def _random_games(env, games, seed):
    def move(state, key):
        action = jax.random.categorical(key, jnp.where(env.legal_action_mask(state), 0.0, -jnp.inf))
        return env.step(state, action), (state, action)

    def game(key):
        states, actions = jax.lax.scan(move, env.init(key), jax.random.split(key, env.max_steps + 1))[1]
        views = (env.legal_action_mask, env.is_terminal, env.rewards, env.current_player, env.observe)
        return states, actions, *(jax.vmap(view)(states) for view in views)

    return jax.vmap(game)(jax.random.split(jax.random.key(seed), games))


class RandomGames:
    """Each array is [games, max_steps + 1, ...], for the position before each move."""

    def __init__(self, env, games, seed=0):
        self.states, self.actions, self.legal, self.over, self.rewards, self.player, self.observations = (
            jax.device_get(_random_games(env, games, seed))
        )
        self.lengths = (~self.over).sum(1)

    def state(self, game, move):
        return jax.tree.map(lambda x: x[game, move], self.states)

    def flat_states(self):
        return jax.tree.map(lambda x: x.reshape(-1, *x.shape[2:]), self.states)


def stack(states):
    return jax.tree.map(lambda *leaves: np.stack(leaves), *states)


def same(first, second):
    return jax.tree.all(jax.tree.map(np.array_equal, first, second))
