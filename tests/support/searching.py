"""One compiled search for tests, with a stand-in for the network."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

from agents.search import Puct, Seams, SearchSettings, search


def made_up_evaluator(env, spread=1.0, logits=0.0):
    """Logits and values that are a fixed random function of the observation, without ties."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(int(np.prod(env.observation_shape)), env.num_actions + 1)).astype(np.float32)

    def evaluate(keys, states):
        features = jnp.sin(jax.vmap(env.observe)(states).reshape(len(keys), -1).astype(float) @ weights)
        return logits + 2 * spread * features[:, 1:], 0.9 * spread * features[:, 0]

    return evaluate


@functools.partial(jax.jit, static_argnums=0)
def _run(env, settings, states, moves, spread, logits):
    keys = jax.random.split(jax.random.key(0), len(moves))
    return search(env, made_up_evaluator(env, spread, logits), settings, keys, states, moves)


def run_search(env, states, moves=0, spread=1.0, logits=0.0, **settings):
    """Without noise or sampling, unless the settings ask for it."""
    batch = len(jax.tree.leaves(states)[0])
    settings = SearchSettings(**{"random_moves": 0, "noise_weight": 0.0} | settings)
    return jax.device_get(_run(env, settings, states, np.broadcast_to(moves, batch), spread, logits))


def seams_of(env, evaluate, kind=Puct, **settings):
    policy = kind(env=env, settings=SearchSettings(**settings))
    return Seams(evaluate, policy.select_root, policy.select_inside, policy.target)


def starts(env, batch):
    return jax.vmap(env.init)(jax.random.split(jax.random.key(0), batch))
