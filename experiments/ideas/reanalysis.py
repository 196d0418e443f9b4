"""Reanalysis, as in MuZero: old positions get a new policy target from the present network."""

import jax
import jax.numpy as jnp
from jax import Array

from agents import AlphaZero, Experience, Params, Tally, evaluator
from agents.search import fold_in, search


class Reanalyse(AlphaZero):
    positions: int = 4  # In each lane, each generation.
    keeps_states = True

    def self_play(self, params: Params, experience: Experience, keys: Array) -> tuple[Experience, Tally]:
        evaluate, window = evaluator(self.env, self.network, params), experience.window
        lanes, order, usable = jnp.arange(len(keys)), experience.labels.order, experience.labels.usable.sum(1)

        def again(number: Array, policy: Array) -> Array:
            own = fold_in(keys, 2**30 + number)
            slots = order[lanes, (jax.vmap(jax.random.uniform)(own) * usable).astype(int)]
            old = jax.tree.map(lambda x: x[lanes, slots], window.game)
            found = search(self.env, evaluate, self.search, own, old.state, old.moves)
            return policy.at[lanes, slots].set(found.analysis.policy.astype(policy.dtype))

        window = window._replace(policy=jax.lax.fori_loop(0, self.positions, again, window.policy))
        experience, tally = super().self_play(params, experience._replace(window=window), keys)
        extra = self.positions * (self.search.most_simulations + 1)
        return experience, tally._replace(evaluations=tally.evaluations + extra)
