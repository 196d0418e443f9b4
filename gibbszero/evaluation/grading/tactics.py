"""Suites of short tactics for Renju and Gomoku, drawn from random games in which the stones keep together."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.games import Game, advance, new_game
from agents.learning.held_out import symmetric_fingerprints
from agents.solvers.renju import THEMES, right_moves
from envs import Renju, spec_of
from envs.base import choose
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.suite import PURPOSES, Suite

_BATCH, _PATIENCE = 1024, 50


def make_tactical_suites(env: Renju, positions: int, moves: tuple[int, int], seed: int) -> dict[str, Suite]:
    """Equally many of each theme, each from a game of its own. As in any suite, a hash picks its purpose."""
    themes = [theme for theme in THEMES if env.rule == "renju" or theme != "forbidden_block"]
    if not (wanted := positions // len(themes)):
        raise UsageError(
            f"a suite for {spec_of(env)} needs at least {len(themes)} positions, one for each theme"
        )
    found: dict[tuple[str, str], list] = {(purpose, theme): [] for purpose in PURPOSES for theme in themes}
    seen, idle, key = set(), 0, jax.random.key(np.uint32(seed))
    while idle < _PATIENCE and (
        short := sorted({theme for (_, theme), kept in found.items() if len(kept) < wanted})
    ):
        key, draw = jax.random.split(key)
        games, observations = jax.device_get(_huddled_positions(env, *moves, draw))
        names = symmetric_fingerprints(env, observations).min(0).tolist()
        idle += 1
        for theme in short:
            right = right_moves(env, games.state, theme)
            for index in np.flatnonzero(right.any(-1)):
                kept = found[PURPOSES[names[index] // 256 % len(PURPOSES)], theme]
                if names[index] not in seen and len(kept) < wanted:
                    seen.add(names[index])
                    kept.append((games.record[index, : games.moves[index]].tolist(), right[index], theme))
                    idle = 0
    return {
        purpose: _suite(env, [row for theme in themes for row in found[purpose, theme]])
        for purpose in PURPOSES
    }


def _suite(env: Renju, rows: list) -> Suite:
    if not rows:
        raise UsageError(f"no tactics turned up in {spec_of(env)}: ask for positions with more moves")
    records, right, themes = zip(*rows, strict=True)
    return Suite(env, list(records), np.where(right, 1, np.nan).astype(np.float32), themes=np.array(themes))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _huddled_positions(env: Renju, fewest: int, most: int, key: Array) -> tuple[Game, Array]:
    """A move is likelier the more stones lie next to it. One that would end the game is left out."""

    def one(key: Array) -> Game:
        length_key, move_key = jax.random.split(key)
        length = jax.random.randint(length_key, (), fewest, most + 1)

        def move(game: Game, key: Array) -> tuple[Game, None]:
            stones = jnp.pad(env.stones(game.state).any(0), 1).astype(float)
            near = sum(stones[r : r + env.size, c : c + env.size] for r in range(3) for c in range(3))
            counts = jnp.cumsum((jnp.minimum(near, 2).ravel() + 0.01) * env.legal_action_mask(game.state))
            after = advance(env, game, jnp.argmax(counts > jax.random.uniform(key) * counts[-1]))
            return choose((game.moves < length) & ~env.is_terminal(after.state), after, game), None

        return jax.lax.scan(move, new_game(env, key), jax.random.split(move_key, most))[0]

    games = jax.vmap(one)(jax.random.split(key, _BATCH))
    return games, jax.vmap(env.observe)(games.state)
