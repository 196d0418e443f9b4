"""Self-play's outer loop, for any learner: lanes (parallel environments) that each play game after game."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.games import NO_MOVE, Game, new_game
from agents.search.loop import fold_in
from agents.settings.learning import SelfPlaySettings
from envs import Env
from envs.base import choose

SCOPE = "moves"
"""The name of the loop over moves in a compiled program or a profile."""
_LONG = 2**30  # Folded into a key, and far from the numbers by which `new_game` splits it.


class Tally(NamedTuple):
    """What each lane did in one generation: its episode statistics.

    From `games` on, only games that finished count.
    """

    positions: Array
    evaluations: Array
    games: Array
    black_wins: Array
    draws: Array
    length: Array  # their moves, random openings included
    labelled: Array  # their searched positions
    dropped: Array  # those of them lost to blunders
    record: Array  # int32[max_steps]: the last of them that nobody resigned, padded with -1
    opening: Array  # its random moves
    result: Array  # its reward for Black
    deal: Array | None = None  # see Game
    cache_hits: Array | None = None  # the evaluations that the cache answered, if there was one
    would_resign: Array | None = None  # with resigning, the played-out games in which a side would have
    would_resign_wrongly: Array | None = None  # those that the first such side did not lose


class Holes(NamedTuple):
    """Games [N] at positions in which the agent was seen to go wrong. Only the first `found` are such."""

    games: Game
    found: Array | np.integer

    def mixed_into(self, games: Game, share: float, keys: Array) -> Game:
        """Each of the games [lanes] gives way to one of these, with the chance `share`."""

        def one(game: Game, key: Array) -> Game:
            whether, which = jax.random.uniform(key, (2,))
            hole = jax.tree.map(lambda x: jnp.asarray(x)[(which * self.found).astype(int)], self.games)
            return choose((whether < share) & (self.found > 0), hole._replace(memory=game.memory), game)

        return jax.vmap(one)(games, keys)


def fresh_games(env: Env, settings: SelfPlaySettings, keys: Array) -> Game:
    usual, long = settings.random_opening, settings.long_opening

    def one(key: Array) -> Game:
        if not long:
            return new_game(env, key, most=usual)
        is_long = jax.random.uniform(jax.random.fold_in(key, _LONG)) < settings.long_opening_share
        return new_game(env, key, most=max(usual, long), limit=jnp.where(is_long, long, usual))

    return jax.vmap(one)(keys)


def play_lanes(
    env: Env,
    settings: SelfPlaySettings,
    move: Callable[[Game, Array], tuple[Game, Any]],
    games: Game,
    keys: Array,
    start: Callable[[Array], Game] | None = None,
) -> tuple[Game, Any, Tally]:
    """Makes `settings.moves` moves in each lane, and restarts a game as soon as it ends.

    `move(games, keys)` gives the games after one move, and its notes on it, with `ended` and `result` among
    them. Returns the games in flight, the notes as [lanes, moves, ...], and a tally whose `evaluations`,
    `labelled` and `dropped` are the caller's to fill in. `start(keys)` gives the games to restart with.
    """

    def step(carry: tuple[Game, Game], number: Array) -> tuple[tuple[Game, Game], tuple[Any, Array]]:
        games, notes = move(carry[0], fold_in(keys, 2 * number))
        fresh = (start or functools.partial(fresh_games, env, settings))(fold_in(keys, 2 * number + 1))
        finished = games._replace(memory=None)
        if settings.resign:  # Only a whole game is a record.
            finished = jax.vmap(choose)(jax.vmap(env.is_terminal)(games.state), finished, carry[1])
        if_ended = fresh._replace(opening=fresh.moves), finished
        return jax.vmap(choose)(notes.ended, if_ended, (games, carry[1])), (notes, games.moves)

    none_finished = games._replace(record=jnp.full_like(games.record, NO_MOVE), memory=None)
    with jax.named_scope(SCOPE):
        (games, finished), steps = jax.lax.scan(step, (games, none_finished), jnp.arange(settings.moves))
    notes, lengths = jax.tree.map(lambda x: x.swapaxes(0, 1), steps)
    zeros = jnp.zeros(len(keys), int)
    tally = Tally(
        positions=zeros + settings.moves,
        evaluations=zeros,
        games=notes.ended.sum(1),
        black_wins=(notes.ended & (notes.result > 0)).sum(1),
        draws=(notes.ended & (notes.result == 0)).sum(1),
        length=(notes.ended * lengths).sum(1),
        labelled=zeros,
        dropped=zeros,
        record=finished.record,
        opening=finished.opening,
        result=jax.vmap(env.rewards)(finished.state)[:, 0],
        deal=finished.deal,
    )
    return games, notes, tally
