"""Grading the self-play games that a run saved."""

import os
from typing import TYPE_CHECKING

import numpy as np

from agents.solvers import Unsolved, solver_for
from gibbszero.evaluation.grading.grades import perfect_moves
from gibbszero.records.game import GameRecord
from gibbszero.runs.run import Run, load_run

if TYPE_CHECKING:
    import pandas as pd


def grade_games(
    run: Run | str | os.PathLike[str], generations: list[int] | None = None, node_limit: int | None = None
) -> "pd.DataFrame":
    """A row for each generation with saved games.

    `graded` counts the searched moves that had a right and a wrong choice, and `perfect_share` is the
    share of them that kept the result. Each game is solved from its end until the solver refuses, and
    the moves before that count as `unsolved`.
    """
    import pandas as pd

    run = load_run(run)
    env, rows = run.config.game, []
    solver = solver_for(env, node_limit)
    for generation in run.generations if generations is None else generations:
        games, marks, unsolved = run.games(generation), [], 0
        for game in games:
            record = GameRecord(env, env.notation_at().parse_line(game["moves"]))
            states, actions = record.states()[game["opening"] :], record.moves[game["opening"] :]
            for index in reversed(range(len(actions))):
                try:
                    perfect, graded = perfect_moves(solver.solve(states[index]).values)
                except Unsolved:
                    unsolved += index + 1
                    break
                if graded:
                    marks.append(perfect[actions[index]])
        if games:
            rows.append((generation, len(games), len(marks), np.mean(marks) if marks else np.nan, unsolved))
    return pd.DataFrame(rows, columns=["generation", "games", "graded", "perfect_share", "unsolved"])
