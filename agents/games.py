"""Games in flight: starting them, moving in them and keeping their records."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs import Env, State
from envs.base import choose

NO_MOVE = -1


class Game(NamedTuple):
    """A game in flight: its state, and how it came about."""

    state: State
    moves: Array  # made so far
    record: Array  # int32[max_steps]: the actions, then NO_MOVE
    opening: Array  # how many of them were random
    deal: Array | None = None  # in a game of chance, uint32: it began as env.init(jax.random.key(deal))
    memory: Any = None  # what the search carries from one move to the next


def random_action(env: Env, key: Array, state: State) -> Array:
    """A legal action, uniformly."""
    counts = jnp.cumsum(env.legal_action_mask(state))
    return jnp.argmax(counts > jnp.floor(jax.random.uniform(key) * counts[-1]))


def dealt(env: Env, deal: int | None) -> State:
    """On the host, the start of the game that had this deal."""
    return env.play([], jax.random.key(np.uint32(deal or 0)))


def advance(env: Env, game: Game, action: Array) -> Game:
    """One game after this move. A finished game stays as it is. Use `jax.vmap` for a batch."""
    record = jnp.where(jnp.arange(env.max_steps) == game.moves, action, game.record)
    after = game._replace(state=env.step(game.state, action), moves=game.moves + 1, record=record)
    return choose(env.is_terminal(game.state), game, after)


def new_game(env: Env, key: Array, fewest: int = 0, most: int = 0, limit: Array | None = None) -> Game:
    """One game, opened with `fewest` to `most` random moves. One that would end the game is skipped.

    `limit`, which may be traced, takes the place of `most` and must not exceed it.
    """
    init_key, length_key, move_key = jax.random.split(key, 3)
    deal = jax.random.bits(init_key, (), jnp.uint32) if env.has_chance else None
    start = env.init(init_key if deal is None else jax.random.key(deal))
    game = Game(start, jnp.int32(0), jnp.full(env.max_steps, NO_MOVE, jnp.int32), jnp.int32(0), deal)
    length = jax.random.randint(length_key, (), fewest, (most if limit is None else limit) + 1)

    def move(game: Game, key: Array) -> tuple[Game, None]:
        after = advance(env, game, random_action(env, key, game.state))
        return choose((game.moves < length) & ~env.is_terminal(after.state), after, game), None

    if most:
        game, _ = jax.lax.scan(move, game, jax.random.split(move_key, min(most, env.max_steps)))
    return game._replace(opening=game.moves)


@functools.partial(jax.jit, static_argnums=0)
def replay_records(env: Env, keys: Array, records: Array) -> tuple[Game, Array]:
    """The games after these moves, int[B, n] padded with NO_MOVE, and whether all of each were legal."""

    def move(carry: tuple[Game, Array], action: Array) -> tuple[tuple[Game, Array], None]:
        game, legal = carry
        allowed = env.legal_action_mask(game.state)[action] & ~env.is_terminal(game.state)
        return choose(action == NO_MOVE, carry, (advance(env, game, action), legal & allowed)), None

    def one(key: Array, record: Array) -> tuple[Game, Array]:
        return jax.lax.scan(move, (new_game(env, key), jnp.bool(True)), record)[0]

    return jax.vmap(one)(keys, records)


def pad_records(records: Sequence[Sequence[int]], shape: tuple[int, int] | None = None) -> np.ndarray:
    """A fixed `shape` lets batches share a compilation."""
    padded = np.full(shape or (len(records), max([1, *map(len, records)])), NO_MOVE, np.int32)
    for row, record in zip(padded[: len(records)], records, strict=True):
        row[: len(record)] = record
    return padded
