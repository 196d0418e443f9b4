"""Making the two suites of a game from random positions."""

import functools
from typing import cast

import jax
import numpy as np

import envs
from agents.games import Game, new_game
from agents.learning.held_out import symmetric_fingerprints
from agents.solvers import Unsolved, solver_for
from envs import tools_of
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.suite import PURPOSES, Suite
from gibbszero.evaluation.grading.tactics import make_tactical_suites

_BATCH, _PATIENCE = 2048, 3
_SHARES = (
    8  # A suite draws from one share of all positions, so that holding both out leaves most to learn from.
)


def make_suites(
    env: envs.Env, positions: int, moves: tuple[int, int] | None = None, seed: int = 0
) -> dict[str, Suite]:
    """Up to `positions` for each purpose, half won and half lost, after (fewest, most) random `moves`.

    A hash of a position, the same for all its symmetries, settles which suite it may enter. So no
    tuning suite shares a position with any reporting suite, whatever their seeds.
    """
    env = tools_of(env).suite_game(env)
    solver = None if tools_of(env).tactics else solver_for(env)
    fewest, most = moves or tools_of(env).suite_moves(env)
    if not 2 <= fewest <= most < env.max_steps:  # From two moves on, a swap makes no difference.
        raise UsageError(f"the numbers of moves must rise from at least 2 to at most {env.max_steps - 1}")
    if solver is None:
        return make_tactical_suites(cast(envs.Renju, env), positions, (fewest, most), seed)
    found: dict[tuple[str, float], list] = {
        (purpose, value): [] for purpose in PURPOSES for value in (1.0, -1.0)
    }
    seen, idle, key = set(), 0, jax.random.key(np.uint32(seed))
    while idle < _PATIENCE and any(len(kept) < positions // 2 for kept in found.values()):
        key, draw = jax.random.split(key)
        games, observations = jax.device_get(_random_positions(env, fewest, most, draw))
        idle += 1
        for index, name in enumerate(symmetric_fingerprints(env, observations).min(0).tolist()):
            share = name // 256 % _SHARES
            if name in seen or share >= len(PURPOSES) or games.moves[index] < fewest:
                continue
            seen.add(name)
            try:
                solution = solver.solve(jax.tree.map(lambda x, index=index: x[index], games.state))
            except Unsolved as error:
                raise Unsolved(f"{error}: ask for positions with more moves") from None
            kept = found.get((PURPOSES[share], np.nanmax(solution.values)))
            if kept is not None and len(kept) < positions // 2:
                kept.append((games.record[index, : games.moves[index]].tolist(), solution.scores))
                idle = 0
    return {purpose: _balanced(env, found[purpose, 1], found[purpose, -1]) for purpose in PURPOSES}


def _balanced(env: envs.Env, won: list, lost: list) -> Suite:
    rows = [row for pair in zip(won, lost, strict=False) for row in pair]
    if not rows:
        raise UsageError(f"{env} has too few won and lost positions to make two suites")
    return Suite(env, [record for record, _ in rows], np.stack([scores for _, scores in rows]))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _random_positions(env: envs.Env, fewest: int, most: int, key: jax.Array) -> tuple[Game, jax.Array]:
    games = jax.vmap(lambda key: new_game(env, key, fewest, most))(jax.random.split(key, _BATCH))
    return games, jax.vmap(env.observe)(games.state)
