"""What the solver says of a policy in the positions that its own self-play meets: claims 3 and 5."""

from typing import NamedTuple

import numpy as np

from agents import Agent
from agents.solvers import Solver
from agents.solvers.positions import Positions, after, in_batches, join
from agents.solvers.starts import positions_after

CONCENTRATED = 0.8
_BATCH = 512


class Met(NamedTuple):
    """The N distinct positions of G games.

    Attributes:
      wins: bool[N, actions], the moves with which the mover wins.
      games: bool[G, N], which game meets which position.
    """

    positions: Positions
    wins: np.ndarray
    games: np.ndarray


def meet(solver: Solver, records: np.ndarray) -> Met:
    """`records` are finished games, int[G, max_steps], of a game without draws."""
    env, games = solver.env, np.arange(len(records))
    now, plies, owners = positions_after(env, [()]).take(0 * games), [], []
    for actions in records.T:
        if not len(games):
            break
        plies.append(now)
        owners.append(games)
        now = after(env, now, np.arange(len(games)), actions[games])
        now, games = now.take(np.flatnonzero(~now.over)), games[~now.over]
    every = join(plies)
    _, firsts, numbers = np.unique(every.keys, axis=0, return_index=True, return_inverse=True)
    positions, meets = every.take(firsts), np.zeros((len(records), len(firsts)), bool)
    meets[join(owners), numbers.ravel()] = True

    side, wins = 1 - 2 * positions.player, np.zeros_like(positions.legal)
    rows, actions = np.nonzero(positions.legal & (solver.outcomes(positions) == side)[:, None])
    wins[rows, actions] = solver.outcomes(after(env, positions, rows, actions)) == side[rows]
    return Met(positions, wins, meets)


def opinion(agent: Agent, met: Met) -> tuple[np.ndarray, np.ndarray]:
    """Its policy [N, actions] and value [N]."""
    found = in_batches(agent.analyze, met.positions.states, _BATCH, _BATCH)
    return found.prior.astype(float), found.value


def losing_top_moves(policy: np.ndarray, met: Met) -> np.ndarray:
    """int[N]: the top move where it throws a win away, else -1. A tie, as in a blank entry, is none."""
    top, (second, first) = policy.argmax(1), np.sort(policy, 1)[:, -2:].T
    return np.where(met.wins.any(1) & ~met.wins[np.arange(len(top)), top] & (first > second), top, -1)


def first_sight(agent: Agent, met: Met) -> dict[str, float]:
    """Shares of the games' moves, so that a position counts as often as it is met.

    Evenness leaves out what only one game meets, since a table's new entry is even whatever the temperature.
    """
    (policy, value), times = opinion(agent, met), met.games.sum(0)
    concentrated, misjudged = policy.max(1) >= CONCENTRATED, (value > 0) != met.wins.any(1)
    choices = met.wins.sum(1)
    several = (choices > 1) & (times > 1)
    shares = (policy * met.wins)[several].clip(1e-30)
    shares /= shares.sum(1, keepdims=True)
    evenness = -(shares * np.log(shares)).sum(1) / np.log(choices[several])
    return {
        "concentrated": np.average(concentrated, weights=times),
        "misjudged": np.average(misjudged, weights=times),
        "premature": np.average(concentrated & misjudged, weights=times),
        "evenness": np.average(evenness, weights=times[several]) if several.any() else np.nan,
    }


class Watch:
    """Follows one generation's positions through the later ones."""

    def __init__(self, agent: Agent, met: Met) -> None:
        self._met, self._moves = met, losing_top_moves(opinion(agent, met)[0], met)

    def see(self, agent: Agent) -> None:
        self._moves[self._moves != losing_top_moves(opinion(agent, self._met)[0], self._met)] = -1

    @property
    def locked(self) -> float:
        """The share of the games that meet a position whose top move has been the same losing one so far."""
        return float(self._met.games[:, self._moves >= 0].any(1).mean())
