"""Whether a search that steps a copy of the state would learn what chance is going to do."""

import functools
import re
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.base import Env, GameError, State
from envs.typed_keys import is_key

_DEALS, _LINES = 64, 16
_REDRAW = "determinize(state, key) that replaces it with the new key, or a draw from that"


def refuse_foresight(env: Env) -> None:
    """Raises GameError, with what to add, for a game whose chance `determinize` does not redraw."""
    if fault := foresight(env):
        raise GameError(fault)


@functools.cache
def foresight(env: Env) -> str:
    """How a search of this game would see the future; empty if it would not."""
    with ThreadPoolExecutor(1) as thread:  # Another thread is outside whatever JAX is tracing here.
        return thread.submit(_foresight, env).result() if env.has_chance else ""


def _foresight(env: Env) -> str:
    seen = f"a search would know the chance to come in {type(env).__name__}, whose state holds it"
    if env.perfect_information and (_draws(env) or _hides_chance(env)):
        return f"{seen}: add perfect_information = False, and a method {_REDRAW}"
    if not env.perfect_information and _draws(env) and _keeps_keys(env):
        return f"{seen} as a key: it needs a method {_REDRAW}"
    return ""


def _draws(env: Env) -> bool:
    """Whether a move, or a look at its result, draws random numbers."""

    def move(state: State) -> tuple[Array, ...]:
        after = env.step(state, jnp.int32(0))
        return env.observe(after), env.legal_action_mask(after), env.rewards(after)

    start = jax.eval_shape(lambda: env.init(jax.random.key(0)))
    return bool(re.search(r"\brandom_bits\b", str(jax.make_jaxpr(move)(start))))


def _hides_chance(env: Env) -> bool:
    """Whether deals that begin alike part ways under the same moves, as with dice that `init` rolls ahead."""

    def game(line: Array, key: Array) -> Array:
        def view(state: State) -> Array:
            parts = env.observe(state), env.legal_action_mask(state), env.rewards(state)
            return jnp.concatenate([part.ravel().astype(float) for part in parts])

        def move(state: State, key: Array) -> tuple[State, Array]:
            action = jax.random.categorical(key, jnp.where(env.legal_action_mask(state), 0.0, -jnp.inf))
            return env.step(state, action), view(state)

        return jax.lax.scan(move, env.init(key), jax.random.split(line, env.max_steps + 1))[1]

    def part_ways(line: Array) -> bool:
        games = np.asarray(play(line, jax.random.split(jax.random.key(1), _DEALS)))
        return len({game.tobytes() for game in games}) > len({game[0].tobytes() for game in games})

    play = jax.jit(jax.vmap(game, (None, 0)))
    return any(map(part_ways, jax.random.split(jax.random.key(0), _LINES)))  # One line may roll no die.


def _keeps_keys(env: Env) -> bool:
    """Whether the state has something like a key, and `determinize` leaves every such thing alone."""

    def keys_in(state: State) -> list[Array]:
        leaves = jax.tree.leaves(state)
        typed = [jax.random.key_data(x) for x in leaves if is_key(x)]
        return typed or [x for x in leaves if (x.dtype, x.shape[-1:]) == (jnp.uint32, (2,))]

    @jax.jit
    def kept() -> list[Array]:
        start = env.init(jax.random.key(0))
        redrawn = env.determinize(start, jax.random.key(1))
        return jax.tree.map(jnp.array_equal, keys_in(start), keys_in(redrawn))

    return bool(found := kept()) and all(found)
