"""Othello's playout kernel beside pgx, and the hybrid search's rates in the midgame."""

import functools
import time
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from measuring import Figure, Program, Row, emit, take_turns

import envs
import gibbszero as gz
from agents.othello.playouts import playouts
from envs.compiler.kernels import wide_vectors

GAMES = 16_384
SECONDS = 1
MIDGAME = "f5 f6 e6 f4 g5 e7 e3 f3 c5 c4 c3 d3 g4 h4 d6 h5 c2 b5 b4 c7 g3 d2 f2 e2 d1 h3"  # 30 discs


def pgx_playouts(peer: Any, key: Array) -> Array:
    def move(carry: tuple[Any, Array, Array]) -> tuple[Any, Array, Array]:
        states, rewards, key = carry
        key, draw = jax.random.split(key)
        counts = jnp.cumsum(states.legal_action_mask, -1)
        actions = (counts > jnp.floor(jax.random.uniform(draw, (GAMES, 1)) * counts[:, -1:])).argmax(-1)
        states = jax.vmap(peer.step)(states, actions)
        return states, rewards + states.rewards, key

    start = jax.vmap(peer.init)(jax.random.split(key, GAMES))
    return jax.lax.while_loop(lambda carry: ~carry[0].terminated.all(), move, (start, start.rewards, key))[1]


def compare_playouts() -> Row:
    import pgx  # Importing it starts JAX, after which the CPU cannot be split.

    start = jax.tree.map(lambda x: x[None], envs.make("othello").play([]))
    options = wide_vectors() if jax.default_backend() == "cpu" else None
    programs = [
        Program(functools.partial(playouts, games=GAMES), start.own, start.other, 0, options=options),
        Program(functools.partial(pgx_playouts, pgx.make("othello")), jax.random.key(0), options=options),
    ]
    ours, theirs = (figure.rate(GAMES) for figure in take_turns(programs, repeats=3))
    return Row("Random playouts, Othello", "games/s", ours, "pgx", theirs)


def search_rates(**options: Any) -> tuple[Figure, Figure]:
    """Playouts and tree nodes a second."""
    rates = []
    for seed in range(3):
        player: Any = gz.load_player("hybrid", seconds=SECONDS, seed=seed, **options)
        for move in MIDGAME.split():
            player.play(move)
        started = time.perf_counter()
        player.genmove()
        seconds, work = time.perf_counter() - started, player.search.work
        rates.append(((work.host_playouts + work.batch_playouts) / seconds, work.nodes / seconds))
    playout_rates, node_rates = zip(*rates, strict=True)
    return Figure(playout_rates), Figure(node_rates)


def rows() -> Iterator[Row]:
    yield compare_playouts()
    both = zip(("playouts/s", "nodes/s"), search_rates(), search_rates(batch_size=0), strict=True)
    for unit, ours, theirs in both:
        yield Row("`hybrid` in the midgame", unit, ours, "Without batches", theirs)


if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)  # Without an accelerator, the second core takes the batches.
    emit(rows)
