"""A best response to a deterministic agent: its moves are fixed, and all of its opponent's are tried.

The tree is walked a ply at a time, with transpositions merged. Given a solver, a branch ends at the first
move that throws the result away, and breadth first finds the shortest. Where that is too wide, or there is
no solver, ever wider beams keep to the positions that the agent itself likes least. A walk that has left
nothing out and found nothing is a proof.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from agents.solvers.base import Solver
from agents.solvers.index import Index, tagged
from agents.solvers.positions import Positions, after, join, position_bytes, require_ending, successors
from agents.solvers.replies import Replies
from agents.solvers.starts import Start, dues, positions_after
from envs import Env

Verdict = Literal["beaten", "unbeatable", "unknown"]
Line = tuple[int, ...]

_MEMORY, _REMEMBERED = 2**30, 2**22
_BREADTH_FIRST_SHARE, _WIDENING = 0.75, 8


class Finding(NamedTuple):
    """What came of one start.

    Attributes:
      lines: both sides' moves after the opening, up to the agent's mistake, or without a solver to the end
        of the game. The first found comes first.
      shortest: whether no line is shorter than the first.
      positions: how much of the budget was spent.
    """

    verdict: Verdict
    lines: list[Line]
    shortest: bool
    positions: int


class _Front(NamedTuple):
    """One ply's positions. Each came by `action` from the row `parent` of the ply before, or is a start."""

    positions: Positions
    start: np.ndarray
    parent: np.ndarray
    action: np.ndarray
    doubtful: np.ndarray  # Whether the agent made that move.
    hope: np.ndarray  # The value that the agent gave at its last move.


def best_responses(
    replies: Replies, starts: Sequence[Start], solver: Solver | None, budget: int, lines: int = 1
) -> Iterator[Finding]:
    """A finding for each start, in their order. As many starts as fit the memory share their batches.

    Args:
      solver: one that is quick from these starts, or None.
      budget: the positions in which the agent is asked for its move, for each start.
      lines: how many to look for, for each start.
    """
    together = max(_MEMORY // (position_bytes(replies.agent.env) * budget), 1)
    for first in range(0, len(starts), together):
        replies.forget(_REMEMBERED)
        yield from _Attack(replies, starts[first : first + together], solver, lines).run(budget)


def play_out(replies: Replies, start: Start, line: Line, solver: Solver | None) -> Line:
    """The line to the game's end, with the agent's moves and a perfect opponent's."""
    env, side = replies.agent.env, 1 - 2 * start.seat
    position = _position(env, start.opening + line)
    while solver and not position.over[0]:
        require_ending(env, position, len(start.opening + line))
        if position.player[0] == start.seat:
            actions = replies.moves(position, len(start.opening + line))[0]
        else:
            actions = np.flatnonzero(position.legal[0])
        children = after(env, position, np.zeros(len(actions), int), actions)
        best = np.lexsort((~children.over, side * solver.outcomes(children)))[:1]  # NaN sorts last.
        position, line = children.take(best), (*line, int(actions[best[0]]))
    return line


def mistake_in(env: Env, start: Start, finding: Finding, solver: Solver | None) -> int | None:
    """Which move of the first line throws the result away, from 1, if the solver reaches back so far."""
    if not (solver and finding.lines and (line := finding.lines[0])):
        return None
    if finding.shortest:
        return len(line)
    before = _position(env, start.opening + line[:-1])
    return len(line) if solver.outcomes(before)[0] * (1 - 2 * start.seat) >= start.floor else None


def _position(env: Env, actions: Line) -> Positions:
    """A move at a time, so that no length needs a compilation of its own."""
    position = positions_after(env, [()])
    for action in actions:
        position = after(env, position, np.zeros(1, int), np.array([action]))
    return position


class _Attack:
    def __init__(self, replies: Replies, starts: Sequence[Start], solver: Solver | None, wanted: int) -> None:
        self._replies, self._env, self._solver, self._wanted = replies, replies.agent.env, solver, wanted
        self._roots = positions_after(self._env, [start.opening for start in starts])
        self._plies = np.array([len(start.opening) for start in starts])
        self._seats = np.array([start.seat for start in starts], np.int8)
        self._floors = np.array([start.floor for start in starts], np.float32)
        self._doubtful = np.array([start.is_doubtful for start in starts])
        self._lines: list[dict[Line, None]] = [{} for _ in starts]
        self._spent = np.zeros(len(starts))
        self._unsolved = np.zeros(len(starts), bool)  # Whether a mistake may have passed unseen.

    def run(self, budget: int) -> list[Finding]:
        whole = shortest = np.zeros(len(self._lines), bool)
        if self._solver:
            whole = self._walk(~whole, _BREADTH_FIRST_SHARE * budget, None)
            shortest = (self._counts() > 0) & ~self._unsolved
        widths = np.ones(len(whole), int)
        while (live := ~whole & (self._counts() < self._wanted) & (widths > 0)).any():
            before = self._spent.copy()
            whole = whole | self._walk(live, budget, widths)
            growth = np.minimum((budget - self._spent) / np.maximum(self._spent - before, 1), _WIDENING)
            widths = np.where(live & (growth >= 2) & (widths <= budget), widths * growth, 0).astype(int)
        proved, shortest = (claim & (not self._replies.is_random) for claim in (whole, shortest))
        return [
            Finding("beaten" if lines else "unbeatable" if sure else "unknown", [*lines], bool(short), int(n))
            for lines, sure, short, n in zip(self._lines, proved, shortest, self._spent, strict=True)
        ]

    def _counts(self) -> np.ndarray:
        return np.array([len(lines) for lines in self._lines])

    def _by_start(self, starts: np.ndarray) -> np.ndarray:
        return np.bincount(starts, minlength=len(self._lines))

    def _walk(self, live: np.ndarray, limit: float, widths: np.ndarray | None) -> np.ndarray:
        """Walks from the `live` starts, each until it has spent `limit`. Says which left nothing out."""
        live, whole, trail, parts = live.copy(), live.copy(), [], list[_Front]()
        for ply in itertools.count():
            front = join([*parts, self._joining(np.flatnonzero(live & (self._plies == ply)))])
            if not len(front.start) and ply >= self._plies.max():
                break
            require_ending(self._env, front.positions, ply)
            trail.append((front.parent, front.action))
            seats, floors = self._seats[front.start], self._floors[front.start]
            due = dues(front.positions, seats, self._solver, front.doubtful)
            self._unsolved[front.start[front.doubtful & np.isnan(due)]] = True
            wrong = due < floors
            self._note(trail, front.start, np.flatnonzero(wrong))
            live &= self._counts() < self._wanted

            going, own = ~wrong & ~front.positions.over & live[front.start], front.positions.player == seats
            rows, paid = np.flatnonzero(going & own), np.zeros(len(live), bool)
            if widths is not None:
                whole &= self._by_start(front.start[rows]) <= widths
                rows, paid = self._least_liked(front, rows, ply, widths, limit)
            cost = self._by_start(front.start[rows]) * ~paid
            live &= self._spent + cost <= limit
            self._spent += cost * live
            rows = rows[live[front.start[rows]]]
            others = np.flatnonzero(going & ~own & live[front.start])
            # An opponent that keeps the turn spends nothing, so a beam has to cut its positions too.
            if widths is not None and (crowded := self._by_start(front.start[others]) > limit).any():
                whole &= ~crowded
                others = others[self._lowest(front, others, front.hope[others], np.full(len(live), limit))]
            room = limit - self._spent if widths is None else np.full(len(live), np.inf)
            parts, fitting = self._expand(front, rows, others, ply, room)
            live &= fitting
        return whole & live

    def _joining(self, starts: np.ndarray) -> _Front:
        nothing = np.full(len(starts), -1, np.int32)
        doubtful, hope = self._doubtful[starts], np.zeros(len(starts), np.float32)
        return _Front(self._roots.take(starts), starts.astype(np.int32), nothing, nothing, doubtful, hope)

    def _note(self, trail: list[tuple[np.ndarray, np.ndarray]], starts: np.ndarray, rows: np.ndarray) -> None:
        for row in rows:
            if len(found := self._lines[starts[row]]) < self._wanted:
                line = []
                for parents, actions in reversed(trail):
                    if parents[row] < 0:
                        break
                    line.append(int(actions[row]))
                    row = parents[row]
                found[tuple(reversed(line))] = None

    def _least_liked(
        self, front: _Front, rows: np.ndarray, ply: int, widths: np.ndarray, limit: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that each start's beam keeps, and the starts for which choosing has paid for the moves."""
        starts, counts = front.start[rows], self._by_start(front.start[rows])
        price = self._replies.glance_cost
        looking = (counts > widths) & (self._spent + price * counts <= limit)
        liking, seen = front.hope[rows], np.flatnonzero(looking[starts])
        if len(seen):
            liking[seen] += self._replies.glance(front.positions.take(rows[seen]), ply)
            self._spent += price * counts * looking
        return rows[self._lowest(front, rows, liking, widths)], looking & (price == 1)

    def _lowest(self, front: _Front, rows: np.ndarray, liking: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """The places in `rows` of the least liked, as many for each start as its width."""
        starts, counts = front.start[rows], self._by_start(front.start[rows])
        order = np.lexsort((front.positions.keys[rows, 0], liking, starts))
        place = np.arange(len(rows)) - (np.cumsum(counts) - counts)[starts[order]]
        return order[place < widths[starts[order]]]

    def _expand(
        self, front: _Front, own: np.ndarray, others: np.ndarray, ply: int, room: np.ndarray
    ) -> tuple[list[_Front], np.ndarray]:
        """The next ply in parts, and the starts whose opponent's moves make at most `room` positions."""
        moves, values = self._replies.moves(front.positions.take(own), ply)
        branching, tried = np.nonzero(front.positions.legal[others])
        rows = np.concatenate([own, others[branching]]).astype(np.int32)
        actions = np.concatenate([moves, tried]).astype(np.int32)
        hope, doubtful = (
            np.concatenate([values, front.hope[others[branching]]]),
            np.arange(len(rows)) < len(own),
        )
        index, parts, held, done = Index(), [], np.zeros(len(room)), 0
        for part in successors(self._env, front.positions, rows, actions):
            starts = front.start[rows[done : done + part.size]]
            fresh = index.add(tagged(part.keys, starts))[1]
            held += self._by_start(starts[fresh[~doubtful[done + fresh] & ~part.over[fresh]]])
            fresh = fresh[(held <= room)[starts[fresh]]]
            edges, done = done + fresh, done + part.size
            parts.append(
                _Front(
                    part.take(fresh), starts[fresh], rows[edges], actions[edges], doubtful[edges], hope[edges]
                )
            )
            if (held > room).all():
                break
        return parts, held <= room
