import functools
import json

import numpy as np
import pyspiel
import pytest
from playing import RandomGames

import envs
from agents.solvers import Unsolved, solver_for
from agents.solvers.connect4 import Connect4Solver
from agents.solvers.starts import positions_after

ENV = envs.Connect4()


def plain_scores(state):
    """Minimax on OpenSpiel's rules."""

    def after(state, action):
        child = state.child(action)
        if child.is_terminal():
            return (44 - child.move_number()) // 2 * any(child.returns())
        states[str(child)] = child
        return -best(str(child))

    @functools.cache
    def best(board):
        return max(after(states[board], action) for action in states[board].legal_actions())

    states = {}
    return [after(state, action) if action in state.legal_actions() else np.nan for action in range(7)]


def test_endgames_have_the_scores_of_plain_minimax():
    games, peer, seen = RandomGames(ENV, 1500), pyspiel.load_game("connect_four"), set()
    for game in np.flatnonzero(games.lengths > 34)[:40]:
        moves = min(32 + game % 2, games.lengths[game] - 1) if game % 5 else games.lengths[game] - 1
        state = peer.new_initial_state()
        for action in games.actions[game, :moves]:
            state.apply_action(int(action))
        solution, expected = solver_for(ENV).solve(games.state(game, moves)), plain_scores(state)
        np.testing.assert_array_equal(solution.scores, expected)
        np.testing.assert_array_equal(solution.values, np.sign(expected))
        black = np.sign(np.nanmax(expected)) * (1 - 2 * (moves % 2))
        assert solver_for(ENV).outcomes(positions_after(ENV, [games.actions[game, :moves]], 42)) == [black]
        seen |= set(solution.scores[~np.isnan(solution.scores)])
    assert seen >= set(range(-4, 5))


def test_a_refusal_leaves_later_answers_right():
    solver, state = Connect4Solver(ENV, 2000), ENV.play("444444333311")
    with pytest.raises(Unsolved, match="limit of 2,000 nodes"):
        solver.solve(state)
    assert np.isnan(solver.outcomes(positions_after(ENV, [[3]]))).all()
    solver.node_limit = 10**8
    np.testing.assert_array_equal(solver.solve(state).scores, Connect4Solver(ENV).solve(state).scores)


@pytest.mark.parametrize("every", [50, pytest.param(1, marks=pytest.mark.slow)])
def test_ponss_sets_have_the_scores_of_another_solver(outside_data, every):
    rows = [json.loads(line) for line in (outside_data / "connect4/pons.jsonl").read_text().splitlines()]
    solved = {"beginning": 0, "middle": 0, "end": 0}
    for row in rows[::every]:
        stage = row["set"].partition("-")[0]
        solver = solver_for(ENV, 300_000) if stage == "beginning" else solver_for(ENV)
        try:
            scores = solver.solve(ENV.play(row["moves"])).scores
        except Unsolved:
            continue
        np.testing.assert_array_equal(scores, np.array(row["scores"], float), row["moves"])
        solved[stage] += 1
    assert (solved["end"], solved["middle"]) == (1000 // every, 2000 // every) and solved["beginning"]
