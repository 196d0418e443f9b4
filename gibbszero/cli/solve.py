"""`gibbszero solve`."""

import argparse
import contextlib
import dataclasses
import json
from typing import Any

import numpy as np

import envs
from agents.solvers import Solution, Unsolved, solver_for
from agents.solvers.base import best_moves, has_margins
from agents.solvers.general import GeneralSolver
from gibbszero.evaluation.grading.truth import has_own_truth, refusal_of

_VERDICTS = {1: "wins", 0: "draws", -1: "loses"}
_AMPLE_STEPS = 200


def run(arguments: argparse.Namespace) -> None:
    env: Any = envs.from_spec(arguments.game)
    moves = " ".join(arguments.moves).replace(",", " ")
    solver, state = solver_for(env, arguments.node_limit), env.play(moves)
    whole = not (moves or arguments.node_limit or has_own_truth(env))
    if whole and isinstance(solver, GeneralSolver) and (refusal := refusal_of(solver)):
        raise Unsolved(refusal)
    values, scores = solver.solve(state)
    legal = np.flatnonzero(~np.isnan(values)).tolist()
    if arguments.json:
        named = {
            name: {env.format_move(a): float(x[a]) for a in legal}
            for name, x in (("values", values), ("scores", scores))
        }
        labels = {"game": envs.spec_of(env), "moves": moves.split(), "solver": type(solver).__name__}
        print(json.dumps({**labels, "status": env.status(state), **named}))
        return
    in_numbers = has_margins(env) or (values[legal] % 1).any()
    marks = {action: f"{scores[action]:+g}" if in_numbers else "DWL"[int(values[action])] for action in legal}
    print(
        f"{envs.spec_of(env)}, solved exactly by {type(solver).__name__}", env.render(state, marks), sep="\n"
    )
    if not legal:
        return
    chosen = np.flatnonzero(best_moves(Solution(values, scores)))
    result, best = int(np.sign(values[chosen[0]])), scores[chosen[0]]
    margin = f" by {abs(best):g}" if in_numbers and best and result else ""
    listed = "any move" if len(chosen) == len(legal) else " ".join(map(env.format_move, chosen))
    print(f"The player to move {_VERDICTS[result]}{margin}, with {listed}.")
    if has_own_truth(env):
        _note_move_limit(env, moves, best, arguments.node_limit)


def _note_move_limit(env: Any, moves: str, best: float, node_limit: int | None) -> None:
    """Published values assume no limit on a game's length, and a short one can change them."""
    if "max_steps" in dataclasses.asdict(env) and env.max_steps < _AMPLE_STEPS:
        longer = dataclasses.replace(env, max_steps=_AMPLE_STEPS)
        with contextlib.suppress(Unsolved):
            if (ample := np.nanmax(solver_for(longer, node_limit).solve(longer.play(moves)).scores)) != best:
                print(
                    f"The limit of {env.max_steps} moves matters: "
                    f"with max_steps={_AMPLE_STEPS} the margin is {ample:+g}."
                )
