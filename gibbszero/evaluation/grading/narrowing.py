"""How concentrated a policy is in its own self-play, beside whether the solver says that it is right."""

import os
from typing import NamedTuple

import numpy as np

from agents.agent import Agent
from agents.solvers import Solver, Unsolved, solver_for
from agents.solvers.positions import Positions, after, in_batches
from agents.solvers.starts import positions_after
from envs import spec_of
from gibbszero.players.loading import generation_agent
from gibbszero.runs.run import Run, load_run

CONCENTRATED = 0.5
_BATCH = 512


class Met(NamedTuple):
    """The N distinct positions of some games, solved.

    Attributes:
      times: int[N], how often the games meet each.
      worth: float[N], its result for the mover under perfect play.
      perfect: bool[N, actions], the moves that keep that result.
    """

    positions: Positions
    times: np.ndarray
    worth: np.ndarray
    perfect: np.ndarray


def concentration(run: Run | str | os.PathLike[str], generation: int) -> dict[str, float] | None:
    """A generation's network, in the positions of that generation's saved games. It suits `measure`.

    A position counts as often as it was met, and the policy is *concentrated* where it gives one move more
    than half. Gives None if no game was saved, and raises Unsolved if a position is beyond the solver.

    Returns:
      `concentrated_share`; `value_right_share`, where the value has the right sign, draws aside;
      `premature_share`, where the policy is concentrated and that sign is wrong; `confident_mistake_share`,
      where it is concentrated on a move that throws the result away; and `own_evenness`, its entropy among
      several perfect moves as a share of the most possible, in positions that are not lost.
    """
    run = load_run(run)
    env, lines = run.config.game, []
    solver = solver_for(env)
    for game in run.games(generation):
        actions = env.notation_at().parse_line(game["moves"])
        lines += [actions[:count] for count in range(game["opening"], len(actions))]
    return judge(generation_agent(run, generation, simulations=0), meet(solver, lines)) if lines else None


def meet(solver: Solver, lines: list[tuple[int, ...]]) -> Met:
    """The positions after these lines of moves, none of which ends the game."""
    env = solver.env
    padded = lines + lines[:1] * (-len(lines) % _BATCH)
    every = positions_after(env, padded, env.max_steps).take(np.arange(len(lines)))
    # The earliest is the hardest, so a game that is too large is refused before the rest is tried.
    solver.solve(every.state(np.argmin([len(line) for line in lines])))
    _, firsts, times = np.unique(every.keys, axis=0, return_index=True, return_counts=True)
    positions = every.take(firsts)

    side, outcomes = 1 - 2 * positions.player, solver.outcomes(positions)
    is_lost = outcomes * side <= -1
    rows, actions = np.nonzero(positions.legal & ~is_lost[:, None])
    following = solver.outcomes(after(env, positions, rows, actions))
    if np.isnan(outcomes).any() or np.isnan(following).any():
        raise Unsolved(f"these games of {spec_of(env)} meet a position that is beyond the solver")
    perfect = positions.legal.copy()
    perfect[rows, actions] = following == outcomes[rows]
    return Met(positions, times, outcomes * side, perfect)


def judge(agent: Agent, met: Met) -> dict[str, float]:
    found = in_batches(agent.analyze, met.positions.states, _BATCH, _BATCH)
    policy, is_decided = found.prior.astype(float), met.worth != 0
    is_concentrated = policy.max(1) > CONCENTRATED
    is_misjudged = is_decided & (np.sign(found.value) != np.sign(met.worth))
    is_mistake = ~met.perfect[np.arange(len(policy)), policy.argmax(1)]

    choices, shares = met.perfect.sum(1), (policy + 1e-30) * met.perfect
    shares /= shares.sum(1, keepdims=True)
    entropy = -(shares * np.log(np.where(met.perfect, shares, 1))).sum(1)

    def mean(values: np.ndarray, among: np.ndarray | bool = True) -> float:
        weights = met.times * among
        return float(np.average(values, weights=weights)) if weights.any() else np.nan

    return {
        "concentrated_share": mean(is_concentrated),
        "value_right_share": mean(~is_misjudged, is_decided),
        "premature_share": mean(is_concentrated & is_misjudged),
        "confident_mistake_share": mean(is_concentrated & is_mistake),
        "own_evenness": mean(entropy / np.log(choices.clip(2)), (choices > 1) & (met.worth >= 0)),
    }
