"""A policy's exploitability: the chance that sampling it throws the result away against a best response.

It is worked back through the graph of positions that can follow. Where a ply has more than its share of the
budget, the moves least likely to be reached are left out. They count as never wrong for the lower bound, and
as always wrong for the upper.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from agents.solvers.base import Solver
from agents.solvers.index import Index, tagged
from agents.solvers.positions import Positions, join, position_bytes, require_ending, successors
from agents.solvers.replies import Replies
from agents.solvers.starts import Start, dues, positions_after

_MEMORY = 2**28  # For one ply's positions.
_SHARE = 3  # A ply may take one part in this many of the budget that is left.
_COSTLY, _MOST_COSTLY = 200, 2000  # The budget that buys one costly position a ply, and the most of them.
_MOVES_A_POSITION = 8  # Transpositions seldom merge more.


class _Nodes(NamedTuple):
    positions: Positions
    goal: np.ndarray  # Starts with the same seat and floor share their positions.
    reach: np.ndarray  # The chance of the agent's moves on the likeliest way here.
    doubtful: np.ndarray


class _Moves(NamedTuple):
    """A ply's moves, from `rows` to the next ply's `children`. An opponent's have the chance 1."""

    rows: np.ndarray
    children: np.ndarray
    chances: np.ndarray


class _Ply(NamedTuple):
    wrong: np.ndarray
    own: np.ndarray
    left_out: np.ndarray  # For each position, the summed chances of its moves that were not followed.
    moves: _Moves
    starts: np.ndarray  # Those that begin here. They are the last rows.


def exploitability(
    replies: Replies, starts: Sequence[Start], solver: Solver | None, budget: int
) -> np.ndarray:
    """float[starts, 2]: a lower and an upper bound, which are equal if every ply fits its share."""
    env, lengths = replies.agent.env, np.array([len(start.opening) for start in starts])
    roots = positions_after(env, [start.opening for start in starts])
    goals, goal = np.unique([(start.seat, start.floor) for start in starts], axis=0, return_inverse=True)
    lost = np.array([start.is_doubtful for start in starts])
    plies: list[_Ply] = []
    earlier: list[_Nodes] = []
    for ply in itertools.count():
        new = np.flatnonzero(lengths == ply)
        joining = _Nodes(roots.take(new), goal.ravel()[new], np.ones(len(new)), lost[new])
        nodes = join([*earlier, joining])
        if not nodes.positions.size and ply >= lengths.max():
            break
        require_ending(env, nodes.positions, ply)
        seats, floors = goals[nodes.goal].T
        due = dues(nodes.positions, seats, solver, _worth_solving(nodes, solver, budget))
        wrong = due < floors.astype(np.float32)
        own = (nodes.positions.player == seats) & ~wrong & ~nodes.positions.over
        chances = (nodes.positions.legal & ~wrong[:, None]).astype(np.float32)
        chances[own] = replies.policies(nodes.positions.take(np.flatnonzero(own)), ply)
        following, moves = _follow(
            replies, nodes, own, chances, min(budget // _SHARE, _MEMORY // position_bytes(env))
        )
        plies.append(_Ply(wrong, own, chances.sum(1, dtype=float), moves, new))
        earlier, budget = [following], budget - following.positions.size
    return _work_back(plies, len(starts))


def _worth_solving(nodes: _Nodes, solver: Solver | None, budget: int) -> np.ndarray:
    """Of costly positions, only the likeliest. A mistake that is passed over here shows further down."""
    costly = np.flatnonzero(nodes.doubtful & solver.costly(nodes.positions)) if solver else np.zeros(0, int)
    chosen = nodes.doubtful.copy()
    chosen[
        costly[np.argsort(-nodes.reach[costly], kind="stable")[min(budget // _COSTLY, _MOST_COSTLY) :]]
    ] = False
    return chosen


def _follow(
    replies: Replies, nodes: _Nodes, own: np.ndarray, chances: np.ndarray, room: int
) -> tuple[_Nodes, _Moves]:
    """Makes the likeliest moves until they have led to `room` positions, and sets their `chances` to 0."""
    rows, actions = (each.astype(np.int32) for each in np.nonzero(chances))
    reach = (nodes.reach[rows] * chances[rows, actions]).astype(np.float32)
    order = np.argsort(-reach, kind="stable")[: _MOVES_A_POSITION * room]
    rows, actions, reach = rows[order], actions[order], reach[order]
    index, parts, children, done = Index(), [], [], 0
    for part in successors(replies.agent.env, nodes.positions, rows, actions):
        goal = nodes.goal[rows[done : done + part.size]]
        numbers, fresh = index.add(tagged(part.keys, goal))
        fresh = fresh[numbers[fresh] < room]
        parts.append(_Nodes(part.take(fresh), goal[fresh], reach[done + fresh], np.zeros(len(fresh), bool)))
        children.append(numbers)
        done += part.size
        if len(index) > room:
            break
    following, made = join(parts), np.flatnonzero((numbers := join(children)) < room)
    rows, actions, numbers = rows[made], actions[made], numbers[made]
    following.doubtful[numbers[own[rows]]] = True
    moves = _Moves(rows, numbers, chances[rows, actions])
    chances[rows, actions] = 0
    return following, moves


def _work_back(plies: list[_Ply], starts: int) -> np.ndarray:
    found, later = np.zeros((starts, 2)), np.zeros((2, 0))
    for ply in reversed(plies):
        (rows, children, chances), bounds = ply.moves, np.zeros((2, len(ply.own)))
        for bound, following, unseen in zip(bounds, later, (0, ply.left_out), strict=True):
            np.maximum.at(bound, rows, following[children])
            mean = np.bincount(rows, chances * following[children], len(bound))
            bound[:] = np.where(ply.own, mean + unseen, np.maximum(bound, unseen))
        later = np.where(ply.wrong, 1, bounds.clip(max=1))
        found[ply.starts] = later[:, len(ply.own) - len(ply.starts) :].T
    return found
