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
    solution = solver.solve(state)
    limit = _move_limit(env, moves, solution, arguments.node_limit) if has_own_truth(env) else None
    if arguments.json:
        labels = {"game": envs.spec_of(env), "moves": env.split_moves(moves), "solver": type(solver).__name__}
        found = {"status": env.status(state), **_by_move(env, state, solution), "move_limit": limit}
        print(json.dumps(labels | found))
        return
    print(f"{envs.spec_of(env)}, solved exactly by {type(solver).__name__}")
    _draw(env, state, solution)
    if limit and limit["matters"] is not False:
        print(_limit_note(limit, _by_move(env, state, solution)["scores"]))


def _by_move(env: envs.Env, state: envs.State, solution: Solution) -> dict[str, dict[str, float]]:
    legal, notation = np.flatnonzero(~np.isnan(solution.values)).tolist(), env.notation_at(state)
    return {name: {notation.format(a): float(x[a]) for a in legal} for name, x in solution._asdict().items()}


def _draw(env: envs.Env, state: envs.State, solution: Solution) -> None:
    values, scores = solution
    legal = np.flatnonzero(~np.isnan(values)).tolist()
    in_numbers = has_margins(env) or (values[legal] % 1).any()
    has_scores = in_numbers or (scores[legal] != values[legal]).any()
    marks = {action: f"{scores[action]:+g}" if has_scores else "DWL"[int(values[action])] for action in legal}
    print(env.render(state, marks))
    if not legal:
        return
    chosen = np.flatnonzero(best_moves(solution)).tolist()
    result, best = int(np.sign(values[chosen[0]])), scores[chosen[0]]
    margin = f" by {abs(best):g}" if in_numbers and best and result else ""
    listed = "any move" if len(chosen) == len(legal) else " ".join(map(env.notation_at(state).format, chosen))
    print(f"The player to move {_VERDICTS[result]}{margin}, with {listed}.")


def _move_limit(env: Any, moves: str, solution: Solution, node_limit: int | None) -> dict[str, Any] | None:
    """Published values assume no limit on a game's length, and a short one can change them.

    `matters` is None if the game with an ample limit is beyond the solver.
    """
    if "max_steps" not in dataclasses.asdict(env) or env.max_steps >= _AMPLE_STEPS:
        return None
    longer = dataclasses.replace(env, max_steps=_AMPLE_STEPS)
    limit = {"max_steps": env.max_steps, "compared_with": _AMPLE_STEPS, "matters": None}
    with contextlib.suppress(Unsolved):
        state = longer.play(moves)
        ample = _by_move(longer, state, solver_for(longer, node_limit).solve(state))
        limit |= {"matters": ample != _by_move(longer, state, solution), **ample}
    return limit


def _limit_note(limit: dict[str, Any], scores: dict[str, float]) -> str:
    start, longer = f"The limit of {limit['max_steps']} moves", f"with max_steps={limit['compared_with']}"
    if limit["matters"] is None:
        return f"{start} may matter: {longer} this position is beyond the solver."
    changes = ", ".join(f"{move} {x:+g}" for move, x in limit["scores"].items() if x != scores.get(move))
    best = max(limit["scores"].values())
    return f"{start} matters: {longer} the margin is {best:+g}, and these moves change: {changes}."
