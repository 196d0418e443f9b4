import functools
import itertools
import json

import jax
import numpy as np
import pyspiel
import pytest
from playing import RandomGames
from sgfmill import boards

import envs
import gibbszero as gz
from agents.solvers import Unsolved
from agents.solvers.go import GoSolver
from agents.solvers.hex import HexSolver
from agents.solvers.hex_length import HexLengths
from envs import tools_of


def solve(env, state):
    return gz.solver_for(env).solve(state)


def winning(env, state):
    return {env.format_move(action) for action in np.flatnonzero(solve(env, state).values == 1)}


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def hex_minimax(state, known):
    """Each move's value, by OpenSpiel's rules."""
    name = (str(state), state.current_player(), len(state.history()))
    if name not in known:
        children = {action: state.child(action) for action in state.legal_actions()}
        known[name] = {
            action: 1 if child.is_terminal() else -max(hex_minimax(child, known).values())
            for action, child in children.items()
        }
    return known[name]


@pytest.mark.parametrize(
    ("size", "swap", "fewest"), [(3, False, 0), (3, True, 0), (4, False, 8), (5, True, 17), (7, False, 41)]
)
def test_hex_agrees_with_plain_minimax(size, swap, fewest):
    env, known, compared = envs.make("hex", size=size, swap=swap), {}, 0
    games = RandomGames(env, 24)
    for game, length in enumerate(games.lengths):
        state = pyspiel.load_game("hex", {"board_size": size, "swap": swap}).new_initial_state()
        for move in range(length):
            if move >= fewest:
                values = solve(env, games.state(game, move)).values
                assert {a: v for a, v in enumerate(values) if not np.isnan(v)} == hex_minimax(state, known)
                compared += 1
            state.apply_action(int(games.actions[game, move]))
    assert compared > 40


def test_hex_gives_the_published_openings(outside_data):
    for row in rows(outside_data / "hex/first_moves.jsonl"):
        env = envs.make("hex", size=row["size"])
        listed = tools_of(env).opening_values(env)
        assert {env.format_move(action) for action in np.flatnonzero(listed == 1)} == set(row["winning"])
        if env.size <= 5:
            assert winning(env, env.play([])) == set(row["winning"])


def check_puzzle(row):
    env = envs.make("hex", size=row["size"])
    found = winning(env, env.setup(row["black"], row["white"], int(row["to_move"] == "white")))
    assert bool(found) == (row["winner"] == row["to_move"]), row["id"]
    assert found >= set(row.get("winning_moves", [])), row["id"]


def test_hex_solves_the_published_puzzles(outside_data):
    puzzles = [row for row in rows(outside_data / "hex/puzzles.jsonl") if row["size"] <= 5]
    assert len(puzzles) == 5
    for row in puzzles:
        check_puzzle(row)


@pytest.mark.slow
def test_hex_agrees_with_another_solver_on_hard_positions(outside_data):
    env = envs.make("hex", size=5)
    for row in rows(outside_data / "hex/hard5.jsonl"):
        assert np.flatnonzero(solve(env, env.play(row["moves"])).values == 1).tolist() == sorted(row["win"])


def go_minimax(size, moves, max_steps):
    """Each move's margin, by sgfmill's board and a set of earlier positions."""

    @functools.cache
    def place(position, action, colour):
        board = as_board(position)
        if board.get(*divmod(action, size)):
            return None
        board.play(*divmod(action, size), colour)
        return tuple(board.list_occupied_points()) if board.get(*divmod(action, size)) else None

    def as_board(position):
        board = boards.Board(size)
        board.apply_setup(*([point for colour, point in position if colour == side] for side in "bw"), [])
        return board

    def margins(position, seen, steps, passes):
        options = {action: place(position, action, "bw"[steps % 2]) for action in range(size * size)}
        found = {a: -value(p, seen | {p}, steps + 1, 0) for a, p in options.items() if p and p not in seen}
        return found | {size * size: -value(position, seen, steps + 1, passes + 1)}

    @functools.cache
    def value(position, seen, steps, passes):
        if passes == 2 or steps == max_steps:
            return as_board(position).area_score() * (-1) ** steps
        return max(margins(position, seen, steps, passes).values())

    history = [()]
    for step, action in enumerate(moves):
        history.append(history[-1] if action == size * size else place(history[-1], action, "bw"[step % 2]))
    return margins(history[-1], frozenset(history), len(moves), int(moves[-1:] == [size * size]))


@pytest.mark.ci
@pytest.mark.parametrize(("size", "max_steps", "ahead"), [(2, 8, 8), (2, 16, 11), (3, 18, 6)])
def test_go_agrees_with_plain_minimax_history_and_all(size, max_steps, ahead):
    env = envs.make("go", size=size, komi=0.5, max_steps=max_steps)
    games, compared = RandomGames(env, 24), 0
    for game, length in enumerate(games.lengths):
        for move in range(max_steps - ahead + game % 2, length, 3):
            margins = go_minimax(size, games.actions[game, :move].tolist(), max_steps)
            scores = solve(env, games.state(game, move)).scores
            expected = {action: margin - 0.5 * (-1) ** move for action, margin in margins.items()}
            assert {a: s for a, s in enumerate(scores) if not np.isnan(s)} == expected
            compared += 1
    assert compared > 10


@pytest.mark.parametrize(("size", "max_steps", "margin"), [(2, 200, 1), (3, 200, 9), (3, 0, 9)])
def test_go_gives_the_published_margins(size, max_steps, margin):
    env = envs.make("go", size=size, komi=0, max_steps=max_steps)
    assert np.nanmax(solve(env, env.play([])).scores) == margin


@pytest.mark.parametrize("komi", [0.5, 3, 9])
def test_the_listed_openings_of_go_3x3_are_the_solvers(komi):
    env = envs.make("go", size=3, komi=komi)
    np.testing.assert_array_equal(tools_of(env).opening_values(env), solve(env, env.play([])).values)


@pytest.mark.parametrize(("kind", "env"), [(HexSolver, envs.Hex(4)), (GoSolver, envs.Go(3, 0.5))])
def test_the_node_limit_refuses_and_spoils_no_later_answer(kind, env):
    solver, start = kind(env, node_limit=50), env.play([])
    with pytest.raises(Unsolved, match="limit of 50 nodes"):
        solver.solve(start)
    solver.node_limit = 10**7
    np.testing.assert_array_equal(solver.solve(start).scores, solve(env, start).scores)


@pytest.mark.parametrize("spec", ["hex:size=8", "go:size=4", "toys:Nim"])
def test_a_game_beyond_the_solvers_is_refused(spec):
    env = envs.from_spec(spec)
    with pytest.raises((gz.UsageError, Unsolved), match=r"beyond the solver|chance"):
        gz.load_agent("perfect:node_limit=1000", env=env).analyze(env.play([]))


@pytest.mark.ci
@pytest.mark.parametrize("spec", ["hex:size=4", "hex:size=3,swap=true", "go:size=3,komi=2.5"])
def test_perfect_never_loses_a_won_game(spec):
    env = envs.from_spec(spec)
    result, won = gz.match("perfect", "random", 60, env=env, opening_moves=2), 0
    for game, (record, outcome) in enumerate(zip(result.records, result.outcomes, strict=True)):
        value = np.nanmax(solve(env, env.play(record.moves[:2])).values) * (-1) ** game
        assert outcome >= value
        won += value > 0
    assert won == 30


@pytest.mark.ci
@pytest.mark.parametrize("swap", [False, True])
def test_perfect_holds_out_longest_at_any_temperature(swap):
    env, known, lost = envs.Hex(3, swap), {}, 0
    agent = gz.load_agent("perfect:temperature=1", env)
    for moves in itertools.islice(itertools.permutations(range(9), 3), 0, None, 5):
        state = pyspiel.load_game("hex", {"board_size": 3}).new_initial_state()
        for move in moves:
            state.apply_action(move)
        lengths = hex_lengths(state, known)
        if not any(plies % 2 for plies in lengths.values()):
            found = agent.analyze(env.play(moves), jax.random.key(lost))
            assert lengths[int(found.action)] == max(lengths.values()) and found.policy.max() == 1
            lost += len(set(lengths.values())) > 1
    assert lost >= 5


def test_perfect_works_under_jit_and_refuses_outside_it():
    env = envs.make("hex", size=3)
    found = jax.jit(gz.load_agent("perfect", env=env).analyze)(env.play([]))
    np.testing.assert_allclose(found.policy, [0, 0, 0.2, 0.2, 0.2, 0.2, 0.2, 0, 0])
    assert found.value == 1 and found.values[found.action] == 1
    with pytest.raises(Unsolved):
        gz.load_agent("perfect:node_limit=10", env=envs.Hex(7)).act(jax.random.key(0), envs.Hex(7).play([]))


def hex_lengths(state, known):
    """Each move's plies to the end, by OpenSpiel's rules: odd if it wins."""
    if (name := str(state)) not in known:
        children = {action: state.child(action) for action in state.legal_actions()}
        known[name] = {
            action: 1 if child.is_terminal() else 1 + min(hex_lengths(child, known).values(), key=haste)
            for action, child in children.items()
        }
    return known[name]


def haste(plies):
    return plies if plies % 2 else 100 - plies


@pytest.mark.parametrize(("size", "fewest"), [(3, 0), (4, 7), (5, 16)])
def test_shortest_wins_agree_with_plain_minimax(size, fewest):
    env, known, seen = envs.make("hex", size=size), {}, set()
    games, solver = RandomGames(env, 24), HexLengths(env)
    for game, length in enumerate(games.lengths[:8]):
        state = pyspiel.load_game("hex", {"board_size": size}).new_initial_state()
        for move in range(length):
            if move >= fewest:
                expected = min(hex_lengths(state, known).items(), key=lambda pair: haste(pair[1]))
                assert solver.best_line(games.state(game, move)) == expected
                seen.add(expected[1])
            state.apply_action(int(games.actions[game, move]))
    assert seen >= {1, 2, 3, 4, 5}
