"""The solver that needs only a game's contract, against ours, OpenSpiel's and plain recursion."""

import dataclasses

import jax
import numpy as np
import parts
import pytest
import toys
from plain_response import graph

import envs
import gibbszero as gz
from agents.games import new_game
from agents.perfect import PerfectAgent
from agents.solvers import Unsolved, solver_for
from agents.solvers.general import GeneralSolver
from agents.solvers.index import Index
from agents.solvers.positions import describe

pytestmark = pytest.mark.ci


def random_states(env, count, fewest, most):
    keys = jax.random.split(jax.random.key(0), count)
    return jax.jit(jax.vmap(lambda key: new_game(env, key, fewest, most).state))(keys)


@pytest.mark.parametrize(
    ("spec", "fewest", "most"),
    [
        ("hex:size=3", 0, 6),
        ("hex:size=3,swap=true", 0, 3),
        ("hex:size=4", 8, 12),
        pytest.param("othello", 54, 57, marks=pytest.mark.slow),
        pytest.param("hex:size=4", 0, 8, marks=pytest.mark.slow),
    ],
)
def test_it_agrees_with_a_games_own_solver(spec, fewest, most):
    env = envs.from_spec(spec)
    states, general = random_states(env, 100, fewest, most), GeneralSolver(env)
    if not fewest:
        general.solve(env.play([]))
    for found, expected in zip(general.solve_batch(states), solver_for(env).solve_batch(states), strict=True):
        np.testing.assert_array_equal(found, expected)
    positions = describe(env, states)
    np.testing.assert_array_equal(general.outcomes(positions), solver_for(env).outcomes(positions))


def test_it_agrees_with_open_spiel_on_all_of_tic_tac_toe():
    pyspiel = pytest.importorskip("pyspiel")
    from open_spiel.python.algorithms import minimax

    env, game = envs.from_spec("pgx:tic_tac_toe"), pyspiel.load_game("tic_tac_toe")
    ours = graph(env)
    values, checked = solver_for(env).solve_batch(ours.batch).values, set()

    def compare(node, state):
        if str(state) not in checked:
            checked.add(str(state))
            for action in state.legal_actions():
                child = state.child(action)
                theirs, _ = minimax.alpha_beta_search(
                    game, child, maximizing_player_id=state.current_player()
                )
                assert values[node, action] == theirs
                compare(ours.moves[node][action], child)

    compare(0, game.new_initial_state())
    assert len(checked) == 5478


@pytest.mark.parametrize("seed", range(3))
def test_rewards_may_be_fractions_and_players_need_not_alternate(seed):
    env = toys.RandomTree(seed)
    assert solver_for(env).solve(env.play([])).values.tolist() == [env.minimax(1 + a) for a in range(3)]
    assert gz.load_agent("perfect", env).analyze(env.play([])).value == env.minimax(0)


def test_a_state_may_hold_a_typed_key_that_is_no_chance():
    assert GeneralSolver(env := parts.KnownNim()).solve(env.play([])).values.tolist() == [1, -1]


def test_a_refusal_spoils_no_later_answer():
    env = envs.Hex(3)
    solver = GeneralSolver(env, node_limit=500)
    with pytest.raises(Unsolved, match="limit of 500 positions"):
        solver.solve(env.play([]))
    late = env.play("a1 b2 c3 a3")
    np.testing.assert_array_equal(solver.solve(late).values, solver_for(env).solve(late).values)


@pytest.mark.parametrize("spec", ["toys:Nim", "cards"])
def test_chance_and_hidden_cards_are_refused(spec):
    with pytest.raises(Unsolved, match="chance or hidden"):
        solver_for(envs.from_spec(spec))


def test_a_game_that_is_far_too_large_is_refused_long_before_the_limit(monkeypatch):
    listed, add = [], Index.add
    monkeypatch.setattr(Index, "add", lambda self, keys: listed.append(len(self)) or add(self, keys))
    with pytest.raises(Unsolved, match="10,000,000 positions"):
        GeneralSolver(envs.Hex(5)).solve(envs.Hex(5).play([]))
    assert max(listed) < 500_000


def test_a_position_that_recurs_is_named_as_a_fault():
    @dataclasses.dataclass(frozen=True)
    class Endless(toys.Bandit):
        def step(self, state, action):
            return state

    with pytest.raises(Unsolved, match="can recur"):
        GeneralSolver(Endless()).solve(Endless().play([]))


def test_perfect_resists_in_a_lost_position():
    """Without lengths it leaves the fewest winning replies, which the first legal move often does not."""
    env = envs.Hex(3)
    whole, perfect = graph(env), PerfectAgent(env=env, solver=GeneralSolver(env))
    lost = [n for n, moves in enumerate(whole.moves) if moves and whole.worth(n) == 2 * whole.players[n] - 1]
    actions, differs = perfect.analyze(jax.tree.map(lambda x: x[lost], whole.batch)).action, 0
    for node, action in zip(lost, actions.tolist(), strict=True):
        shares = {
            move: np.mean([whole.worth(reply) == whole.worth(node) for reply in whole.moves[child].values()])
            for move, child in whole.moves[node].items()
        }
        assert shares[action] == min(shares.values())
        differs += shares[action] < shares[min(shares)]
    assert differs > 100
