"""Making the two suites of a game from random positions."""

import functools
import itertools
from typing import cast

import jax
import numpy as np

import envs
from agents.games import Game, new_game
from agents.learning.held_out import symmetric_fingerprints
from agents.solvers import Solver, Unsolved, solver_for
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

    With the general solver a third are drawn, and a kind that is scarce leaves the suite smaller. A hash of
    a position, the same for all its symmetries, settles which suite it may enter. So no
    tuning suite shares a position with any reporting suite, whatever their seeds.
    """
    env = tools_of(env).suite_game(env)
    solver = None if tools_of(env).tactics else solver_for(env)
    fewest, most = moves or np.minimum(tools_of(env).suite_moves(env), env.max_steps - 1).tolist()
    if not 2 <= fewest <= most < env.max_steps:  # From two moves on, a swap makes no difference.
        raise UsageError(f"the numbers of moves must rise from at least 2 to at most {env.max_steps - 1}")
    if solver is None:
        return make_tactical_suites(cast(envs.Renju, env), positions, (fewest, most), seed)
    results = (1.0, -1.0) if tools_of(env).solver else (1.0, -1.0, 0.0)
    found: dict[tuple[str, float], list] = {
        (purpose, result): [] for purpose in PURPOSES for result in results
    }
    seen = set[int]()
    idle = 0
    key = jax.random.key(np.uint32(seed))
    wanted = max(positions // len(results), 1)
    while idle < _PATIENCE and any(len(kept) < wanted for kept in found.values()):
        key, draw = jax.random.split(key)
        games, observations = jax.device_get(_random_positions(env, fewest, most, draw))
        idle += 1
        purposes = {}
        is_fit = games.moves >= fewest
        if suite_filter := tools_of(env).suite_filter:
            is_fit &= suite_filter(env, games.state)
        for index, name in enumerate(symmetric_fingerprints(env, observations).min(0).tolist()):
            share = name // 256 % _SHARES
            if name not in seen and share < len(PURPOSES) and is_fit[index]:
                seen.add(name)
                purposes[index] = PURPOSES[share]
        for (index, purpose), scores in zip(
            purposes.items(), _solved(solver, games, [*purposes]), strict=True
        ):
            kept = found.get((purpose, np.sign(np.nanmax(scores))))
            if kept is not None and len(kept) < wanted:
                kept.append((games.record[index, : games.moves[index]].tolist(), scores))
                idle = 0
    return {purpose: _mixed(env, [found[purpose, result] for result in results]) for purpose in PURPOSES}


def _solved(solver: Solver, games: Game, rows: list[int]) -> np.ndarray:
    """Each move's score, or its reward in a game whose score does not tell who has won."""
    if not rows:
        return np.zeros(0)
    try:
        values, scores = solver.solve_batch(jax.tree.map(lambda x: x[np.array(rows)], games.state))
    except Unsolved as error:
        raise Unsolved(f"{error}: ask for positions with more moves") from None
    return np.where(np.sign(scores) == np.sign(values), scores, values)


def _mixed(env: envs.Env, kinds: list[list]) -> Suite:
    """Won and lost positions in turn. Without drawn ones there are as many of each."""
    groups = zip(*kinds, strict=False) if len(kinds) == 2 else itertools.zip_longest(*kinds)
    rows = [row for group in groups for row in group if row]
    if not rows:
        raise UsageError(f"{env} has too few won and lost positions to make two suites")
    return Suite(env, [record for record, _ in rows], np.stack([scores for _, scores in rows]))


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _random_positions(env: envs.Env, fewest: int, most: int, key: jax.Array) -> tuple[Game, jax.Array]:
    games = jax.vmap(lambda key: new_game(env, key, fewest, most))(jax.random.split(key, _BATCH))
    return games, jax.vmap(env.observe)(games.state)
