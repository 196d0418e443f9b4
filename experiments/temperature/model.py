"""Feeds the real search its own policy target again and again, with the moves' values held fixed.

Writes results/model.csv. Both formulas have the form g <- g / T + step for the logit gap g of two moves,
so above T = 1 the gap tends to step * T / (T - 1).
"""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

import envs
from agents.search import SearchSettings, search

GAP = 0.02  # In Q, which runs from 0 to 1. Rewards run from -1 to 1.
ITERATIONS = 60
TEMPERATURES = (0.8, 1.0, 1.1, 1.25, 1.5, 1.75, 2.0)
STARTS = np.array([0.5, 0.1])  # The better move's share at first.

PUCT = SearchSettings(kind="puct", simulations=250, c_puct=0.8, noise_weight=0.0, random_moves=0)
GUMBEL = SearchSettings(kind="gumbel", simulations=32, rescale_values=False, random_moves=0)
SIGMA = (GUMBEL.visit_offset + GUMBEL.simulations / 2) * GUMBEL.value_scale
SEARCHES = {  # Each with its step. PUCT's is log((L + D) / L), where L = c / sqrt(N).
    "puct": (PUCT, np.log1p(GAP * PUCT.simulations**0.5 / PUCT.c_puct)),
    "gumbel": (GUMBEL, SIGMA * 2 * GAP),
    "gumbel-rescaled": (dataclasses.replace(GUMBEL, rescale_values=True), SIGMA),
}


@dataclasses.dataclass(frozen=True)
class TwoMoves(envs.Env):
    """One choice of two, of which the first is a little better. The state is the move made, or -1."""

    num_actions = 2
    max_steps = 1

    def init(self, key: Array) -> Array:
        return jnp.int32(-1)

    def step(self, state: Array, action: Any) -> Array:
        return jnp.where(state < 0, action, state)

    def observe(self, state: Array) -> Array:
        return jnp.ones(1)

    def legal_action_mask(self, state: Array) -> Array:
        return jnp.full(2, state < 0)

    def current_player(self, state: Array) -> Array:
        return jnp.int32(0)

    def is_terminal(self, state: Array) -> Array:
        return state >= 0

    def rewards(self, state: Array) -> Array:
        return jnp.where(state < 0, 0, GAP * (1 - 2 * state)) * jnp.array([1, -1])


@jax.jit
def iterate(settings: SearchSettings) -> Array:
    """[ITERATIONS + 1, starts]: the better move's share, if a network learnt each target perfectly."""
    keys, zeros = jax.random.split(jax.random.key(0), len(STARTS)), jnp.zeros(len(STARTS))

    def generation(policy: Array, _: None) -> tuple[Array, Array]:
        def network(keys: Array, states: Array) -> tuple[Array, Array]:
            return jnp.log(jnp.maximum(policy, 1e-30)), zeros

        found = search(TwoMoves(), network, settings, keys, jax.vmap(TwoMoves().init)(keys), zeros)
        return found.analysis.policy, policy[:, 0]

    return jax.lax.scan(generation, jnp.stack([STARTS, 1 - STARTS], 1), length=ITERATIONS + 1)[1]


def main() -> None:
    rows = []
    for (name, (settings, step)), temperature in itertools.product(SEARCHES.items(), TEMPERATURES):
        shares = np.asarray(iterate(dataclasses.replace(settings, softmax_temp=temperature)))
        for start, column in zip(STARTS, shares.T, strict=True):
            gap = np.log(start / (1 - start))
            for iteration, share in enumerate(column):
                rows.append((name, temperature, start, iteration, share, (1 + np.tanh(gap / 2)) / 2))
                gap = gap / temperature + step
    table = pd.DataFrame(rows, columns=["search", "temperature", "start", "iteration", "share", "formula"])
    table = table[(table.start == STARTS[0]) | (table.temperature <= 1.25)]
    table.to_csv(Path(__file__).parent / "results" / "model.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
