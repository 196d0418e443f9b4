"""Short tactics in Renju and Gomoku, solved exactly: every move is tried that could change the answer.

A five needs a four first, and an opposing stone never helps to make one. So a win in three plies starts
with a four, and one that follows a defence starts with a move that made a four before the defence too.
"""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from envs.base import choose
from envs.renju.lines import Line
from envs.renju.rules import Renju, RenjuState

THEMES = ("win_in_one", "block_four", "answer_three", "win_in_three", "forbidden_block")
_CHUNK = 1024
_STAY, _PASS = -1, -2  # In place of a move.


class _View(NamedTuple):
    state: RenjuState
    legal: Any  # bool[positions, actions], as are the rest
    fives: Any  # the mover's points
    their_fives: Any
    fours: Any


@functools.partial(jax.jit, static_argnums=0)
def _look(env: Renju, states: RenjuState, actions: Array) -> _View:
    def one(state: RenjuState, action: Array) -> _View:
        passed = state._replace(player=state.player ^ (action == _PASS))
        state = choose(action < 0, passed, env.step(state, action))
        fives, fours = (env.points_making(state, pattern) for pattern in (Line.five, Line.four))
        own, other = state.player, 1 - state.player
        return _View(state, env.legal_action_mask(state), fives[own], fives[other], fours[own])

    return jax.vmap(one)(states, actions)


def _after(env: Renju, states: RenjuState, which: np.ndarray, actions: np.ndarray | int) -> _View:
    """These positions, of which there is at least one, after these moves."""
    actions = np.broadcast_to(actions, len(which))
    chunks = np.resize(np.arange(len(which)), (-(-len(which) // _CHUNK), _CHUNK))
    parts = [_look(env, jax.tree.map(lambda x, at=at: x[which[at]], states), actions[at]) for at in chunks]
    return jax.tree.map(lambda *x: np.concatenate(x)[: len(which)], *parts)


def _wins_in_three(env: Renju, view: _View) -> tuple[np.ndarray, np.ndarray]:
    """The moves after which every reply allows a five; and those of them that leave two points for it."""
    wins, doubles = np.zeros((2, *view.legal.shape), bool)
    if (tried := np.nonzero(view.fours & view.legal))[0].size:
        after = _after(env, view.state, *tried)
        threats, safe = after.their_fives.sum(-1), ~after.fives.any(-1)
        doubles[tried] = safe & (threats > 1)
        wins[tried] = doubles[tried] | safe & (threats == 1) & ~(after.their_fives & after.legal).any(-1)
    return wins, doubles


def _defences(env: Renju, view: _View, candidates: np.ndarray) -> np.ndarray:
    """Those of the candidates after which the opponent cannot win within three plies."""
    holds = np.zeros_like(candidates)
    if (tried := np.nonzero(candidates & view.legal))[0].size:
        after = _after(env, view.state, *tried)
        holds[tried] = ~after.fives.any(-1) & ~_wins_in_three(env, after)[0].any(-1)
    return holds


def right_moves(env: Renju, states: RenjuState, theme: str) -> np.ndarray:
    """bool[positions, actions], with nothing in a position that is not of this theme.

    win_in_one: every five.
    block_four: the one move that stops a five, where the mover then is not lost within four more plies.
    answer_three: where the opponent threatens a straight four, the moves that are not lost within four plies.
    win_in_three: the moves that win in three plies, where some do so by leaving two points for a five.
    forbidden_block: the same, where each leaves one point, at which Black may not play.
    The last three are for positions in which neither side can make a five.
    """
    everyone = np.arange(len(states.player))
    view = _after(env, jax.device_get(states), everyone, _STAY)
    if theme == "win_in_one":
        return view.fives & view.legal
    calm = ~view.fives.any(-1, keepdims=True)
    if theme == "block_four":
        return _defences(env, view, view.their_fives & calm)
    calm &= ~view.their_fives.any(-1, keepdims=True)
    wins, doubles = _wins_in_three(env, view._replace(legal=view.legal & calm))
    if theme != "answer_three":
        return wins & (doubles.any(-1, keepdims=True) == (theme == "win_in_three"))
    passed = _after(env, view.state, everyone, _PASS)
    threats = _wins_in_three(env, passed)[0] & _straight_fours(env, passed.state)
    return _defences(env, view, view.legal & calm & (threats.any(-1) & ~wins.any(-1))[:, None])


@functools.partial(jax.jit, static_argnums=0)
def _straight_fours(env: Renju, states: RenjuState) -> Array:
    return jax.vmap(lambda state: env.points_making(state, Line.straight_four)[state.player])(states)
