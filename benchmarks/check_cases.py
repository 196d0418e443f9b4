"""The games and searches that the accelerator check runs on both sides.

Moves, logits and values all come from integer arithmetic, which is exact on any device. So games must be
equal, and searches can differ only where rounding in the search itself breaks a near-tie.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import envs
from agents.search import Evaluate, SearchSettings, search

GAMES = {  # At full size, and tiny.
    "hex": ("hex:size=11,swap=true", "hex:size=4,swap=true"),
    "go": ("go:size=9", "go:size=4"),
    "othello": ("othello", "othello"),
    "renju": ("renju:size=15", "renju:size=7"),
    "cards": ("cards", "cards:max_steps=30"),
}
TACTICS = {"forcing": "both", "loss_adjusted": True, "extensions": 1, "proofs": True}
SEARCHES = {  # Each one's settings, and its game at full size and tiny.
    "gumbel": ({"kind": "gumbel"}, "hex:size=7", "hex:size=4"),
    "puct": ({"kind": "puct"}, "go:size=7", "go:size=4"),
    "tactics": ({"kind": "puct"} | TACTICS, "renju:size=9", "renju:size=7"),
    "ismcts": ({"kind": "ismcts"}, "cards", "cards:max_steps=30"),
}

Results = dict[str, Array]
"""Arrays whose first axis counts games or searched positions."""


def cases(part: str, tiny: bool) -> dict[str, Callable[[], Results]]:
    """Those of "games" or of "searches"."""
    batch, simulations = (32, 8) if tiny else (256, 48)
    if part == "games":
        return {
            name: functools.partial(played, envs.from_spec(specs[tiny]), _keys(batch))
            for name, specs in GAMES.items()
        }
    return {
        name: functools.partial(
            searched,
            envs.from_spec(specs[tiny]),
            SearchSettings(simulations=simulations, **settings),
            _keys(batch),
        )
        for name, (settings, *specs) in SEARCHES.items()
    }


def _keys(count: int) -> Array:
    return jax.random.split(jax.random.key(0), count)


def _random_move(env: envs.Env, state: envs.State, key: Array) -> Array:
    draws = jax.random.bits(key, (env.num_actions,), jnp.uint32) | 1
    return jnp.argmax(jnp.where(env.legal_action_mask(state), draws, 0))


def _hashed(env: envs.Env, state: envs.State, count: int) -> Array:
    """uint32[count], of 16 bits each, which any change in the observation changes."""
    seen = jnp.round(env.observe(state).ravel() * 64.0).astype(jnp.int32).astype(jnp.uint32)
    weights = np.random.default_rng(0).integers(2**32, size=seen.size + count, dtype=np.uint32) | 1
    words = (seen * weights[count:]).sum() + weights[:count]
    for _ in range(2):
        words = (words ^ words >> 16) * np.uint32(0x45D9F3B)
    return words >> 16


@functools.partial(jax.jit, static_argnums=0)
def played(env: envs.Env, keys: Array) -> Results:
    """All that the contract shows of random games, move by move."""

    def move(state: envs.State, key: Array) -> tuple[envs.State, Results]:
        action = _random_move(env, state, key)
        after = env.step(state, action)
        return after, {
            "action": action,
            "observation": _hashed(env, after, 2),
            "legal": env.legal_action_mask(after),
            "player": env.current_player(after),
            "over": env.is_terminal(after),
            "rewards": env.rewards(after),
        }

    return jax.vmap(lambda key: jax.lax.scan(move, env.init(key), jax.random.split(key, env.max_steps))[1])(
        keys
    )


def exact_evaluator(env: envs.Env) -> Evaluate:
    """Logits in [-2, 2) and values in [-0.5, 0.5), all of which float32 holds exactly."""

    def evaluate(keys: Array, states: envs.State) -> tuple[Array, Array]:
        words = jax.vmap(lambda state: _hashed(env, state, env.num_actions + 1))(states)
        numbers = words.astype(jnp.float32) * 2**-16 - 0.5
        return 4 * numbers[:, 1:], numbers[:, 0]

    return evaluate


@functools.partial(jax.jit, static_argnums=0)
def searched(env: envs.Env, settings: SearchSettings, keys: Array) -> Results:
    """Searches of positions from all stages of random games, up to just before their ends."""

    def position(key: Array, length: Array) -> envs.State:
        def move(number: Array, state: envs.State) -> envs.State:
            after = env.step(state, _random_move(env, state, jax.random.fold_in(key, number)))
            return envs.base.choose((number >= length) | env.is_terminal(after), state, after)

        return jax.lax.fori_loop(0, env.max_steps, move, env.init(key))

    moves = np.arange(len(keys)) * env.max_steps // len(keys)
    found = search(env, exact_evaluator(env), settings, keys, jax.vmap(position)(keys, moves), moves).analysis
    return {"action": found.action, "visits": found.visits, "policy": found.policy, "value": found.value}
