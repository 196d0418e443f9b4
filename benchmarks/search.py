"""Search without a network, beside mctx's stock policies on the same game and positions.

The game is Hex 7x7 after up to 8 random moves. A cheap hash of the position stands in for the
network, so that trees are uneven as real ones are. Both sides are compiled as training is.
"""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array
from measuring import Program, Row, emit, take_turns

import agents.search
import envs
from agents.games import new_game
from agents.search import Analysis, SearchSettings, search
from agents.search.loop import transition
from gibbszero.training.programs import compiler_options

ENV = envs.make("hex", size=7)
MIXERS = np.random.default_rng(0).integers(0, 2**32, ENV.num_actions + 1, np.uint32) | 1


def evaluate(keys: Array, states: envs.State) -> tuple[Array, Array]:
    code = (states.own * MIXERS[:2] ^ states.other * MIXERS[2:4]).sum(-1)
    uniform = ((code ^ code >> 15)[:, None] * MIXERS >> 8) / 2**23 - 1
    return 2 * uniform[:, 1:], uniform[:, 0] / 2


@jax.jit
def run(settings: SearchSettings, keys: Array, states: envs.State) -> Analysis:
    return search(ENV, evaluate, settings, keys, states, jnp.zeros(len(keys), int)).analysis


def compare(name: str, simulations: int, batch: int) -> Row:
    keys = jax.random.split(jax.random.key(0), batch)
    states = jax.jit(jax.vmap(functools.partial(new_game, ENV, most=8)))(keys).state
    sides = [
        SearchSettings(kind=name.lower(), simulations=simulations, first_play="loss", backend=backend)
        for backend in ("gibbszero", "mctx")
    ]
    options = compiler_options(jax.default_backend())
    programs = [Program(run, side, keys, states, options=options) for side in sides]
    figures = take_turns(programs, max(2, 800 // simulations))
    ours, theirs = (figure.rate(batch * simulations) for figure in figures)
    return Row(f"{name}, {simulations} simulations, batch {batch}", "simulations/s", ours, "mctx", theirs)


def drop_in(policy: str, simulations: int, batch: int) -> Row:
    """The same call, with mctx's defaults, to each library."""
    keys = jax.random.split(jax.random.key(0), batch)
    states = jax.jit(jax.vmap(functools.partial(new_game, ENV, most=8)))(keys).state

    def recurrent_fn(_: None, key: Array, actions: Array, states: envs.State) -> tuple[Any, envs.State]:
        return transition(ENV, evaluate, keys, actions, states)

    def searched(library: Any, key: Array, states: envs.State) -> tuple[Array, Array]:
        logits, values = evaluate(keys, states)
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        invalid = ~jax.vmap(ENV.legal_action_mask)(states)
        found = getattr(library, policy)(None, key, root, recurrent_fn, simulations, invalid)
        return found.action, found.action_weights

    options = compiler_options(jax.default_backend())
    programs = [
        Program(functools.partial(searched, side), keys[0], states, options=options)
        for side in (agents.search, mctx)
    ]
    ours, theirs = (
        figure.rate(batch * simulations) for figure in take_turns(programs, max(3, 800 // simulations))
    )
    return Row(f"`{policy}`, {simulations} simulations, batch {batch}", "simulations/s", ours, "mctx", theirs)


def rows() -> Iterator[Row]:
    for simulations, batch in ((32, 256), (800, 64)):
        for name in ("Gumbel", "PUCT"):
            yield compare(name, simulations, batch)
    for simulations, batch in ((32, 256), (400, 64)):
        for policy in ("gumbel_muzero_policy", "muzero_policy"):
            yield drop_in(policy, simulations, batch)


if __name__ == "__main__":
    emit(rows)
