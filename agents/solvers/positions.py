"""Any number of positions on the host, stepped in batches through nothing but a game's contract."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.errors import Unsolved
from envs import Env, State, spec_of
from envs.hashing import scramble
from envs.typed_keys import is_key, untyped

_BATCH_BYTES = 2**23
_SMALL_BATCH = 128
_LARGEST_BATCH = 8192


class Positions(NamedTuple):
    """N positions, as NumPy arrays. Rewards and scores are Black's.

    Attributes:
      states: [N].
      keys: uint32[N, 4], a 128-bit hash of the whole state, or of just the outcome if the game is over.
      legal: bool[N, num_actions], with no move in a finished game.
    """

    states: State
    keys: np.ndarray
    legal: np.ndarray
    player: np.ndarray
    over: np.ndarray
    reward: np.ndarray
    score: np.ndarray

    @property
    def size(self) -> int:
        return len(self.over)

    def take(self, rows: np.ndarray) -> "Positions":
        """Those at these indices."""
        return _on_host(lambda x: x.take(rows, 0), self)

    def state(self, row: int | np.integer) -> State:
        return _on_host(lambda x: x[row], self.states)


def _on_host(function: Callable[..., np.ndarray], *trees: Any) -> Any:
    """`jax.tree.map` for NumPy's functions, which take a typed random key only as its data."""

    def one(*leaves: Any) -> Any:
        if not is_key(leaves[0]):
            return function(*leaves)
        data = function(*(np.asarray(jax.random.key_data(leaf)) for leaf in leaves))
        return jax.random.wrap_key_data(jnp.asarray(data), impl=jax.random.key_impl(leaves[0]))

    return jax.tree.map(one, *trees)


def require_determined(env: Env) -> None:
    """Raises Unsolved for a game in which the moves alone do not settle the result."""
    if not env.perfect_information or env.has_chance:
        raise Unsolved(f"{spec_of(env)} has chance or hidden information, so a position has no sure result")


def require_ending(env: Env, positions: Positions, moves: int) -> None:
    """Raises Unsolved if a position after so many moves shows that a walk of the game might never end."""
    if moves >= env.max_steps and not positions.over.all():
        raise Unsolved(f"{spec_of(env)} breaks the contract: a game goes on past max_steps, {env.max_steps}")
    if not (positions.over | positions.legal.any(1)).all():
        raise Unsolved(f"{spec_of(env)} breaks the contract: an unfinished position has no move")


def join(parts: Sequence[Any]) -> Any:
    """Concatenates pytrees of NumPy arrays."""
    return parts[0] if len(parts) == 1 else _on_host(lambda *each: np.concatenate(each), *parts)


def describe(env: Env, states: State) -> Positions:
    """The positions of states [N]."""
    return in_batches(functools.partial(_describe, env), jax.device_get(states), batch_size(env))


def after(env: Env, positions: Positions, rows: np.ndarray, actions: np.ndarray) -> Positions:
    """The position after each action, made in the position of the same place in `rows`."""
    if not len(rows):
        return positions.take(rows)
    states = _on_host(lambda x: x.take(rows, 0), positions.states)
    return in_batches(functools.partial(_step, env), (states, actions.astype(np.int32)), batch_size(env))


def successors(env: Env, positions: Positions, rows: np.ndarray, actions: np.ndarray) -> Iterator[Positions]:
    """`after`, a part at a time, so that duplicates can be dropped before they fill the memory."""
    length = 8 * batch_size(env)
    for start in range(0, max(len(rows), 1), length):
        yield after(env, positions, rows[start : start + length], actions[start : start + length])


def in_batches(function: Callable[[Any], Any], given: Any, large: int, small: int = _SMALL_BATCH) -> Any:
    """Maps a batched function over a pytree [N] with two batch sizes, and so with two compilations."""
    count, start, results = len(jax.tree.leaves(given)[0]), 0, []
    while start < count:
        size = large if count - start > large // 4 else min(small, large)
        rows = slice(start, start + size)
        padded = rows if start + size <= count else np.arange(start, start + size).clip(max=count - 1)
        results.append(function(_on_host(lambda x, padded=padded: x[padded], given)))
        start += size
    return _on_host(lambda x: x[:count], join(jax.device_get(results)))


@functools.cache
def position_bytes(env: Env) -> int:
    """The memory that one position takes."""
    leaves = jax.tree.leaves(jax.eval_shape(lambda: _one(env, env.init(jax.random.key(0)))))
    return sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)


def rules_text(env: Env) -> str:
    """The rules as a program, which changes whenever they do."""

    def program(key: Array, state: State, action: Array) -> tuple[State, Positions]:
        return env.init(key), _one(env, env.step(state, action))

    return f"{env.max_steps} moves\n" + jax.jit(program).lower(jax.random.key(0), env.play([]), 0).as_text()


def batch_size(env: Env) -> int:
    return int(np.clip(_BATCH_BYTES // position_bytes(env), _SMALL_BATCH, _LARGEST_BATCH))


@functools.partial(jax.jit, static_argnums=0)
def _describe(env: Env, states: State) -> Positions:
    return jax.vmap(functools.partial(_one, env))(states)


@functools.partial(jax.jit, static_argnums=0)
def _step(env: Env, given: tuple[State, Array]) -> Positions:
    return _describe(env, jax.lax.optimization_barrier(jax.vmap(env.step)(*given)))


def _one(env: Env, state: State) -> Any:
    over = jnp.asarray(env.is_terminal(state), bool)
    reward, score = (jnp.asarray(of(state))[0].astype(jnp.float32) for of in (env.rewards, env.score))
    key = jnp.where(over, ~_hash((reward, score)), _hash(state))
    player = jnp.asarray(env.current_player(state), jnp.int8)
    parts: tuple[Any, ...] = (state, key, env.legal_action_mask(state) & ~over, player, over, reward, score)
    return Positions(*parts)


def _hash(tree: Any) -> Array:
    """uint32[4]. Among ten million positions, the chance that any two share it is about 1e-25."""
    words = jnp.concatenate([_words(jnp.asarray(leaf)) for leaf in jax.tree.leaves(tree)])
    salts = np.random.RandomState(0).randint(0, 2**32, (2, 4, len(words)), np.uint32)
    return scramble(scramble(words ^ salts[0]) + salts[1]).sum(-1, dtype=jnp.uint32)


def _words(leaf: Array) -> Array:
    leaf = untyped(leaf)
    if leaf.dtype.itemsize < 4:
        leaf = leaf.astype(jnp.float32 if jnp.issubdtype(leaf.dtype, jnp.floating) else jnp.int32)
    return jax.lax.bitcast_convert_type(leaf, jnp.uint32).ravel()
