"""Grading on lists of positions that name no game, and finding those that self-play met."""

import json

import jax
import numpy as np
import pytest
import tiny

import envs
import gibbszero as gz
from agents import Agent
from agents.agent import unsearched
from gibbszero.evaluation.grading.suite import find_suite

ENV = envs.Connect4()


class Leftmost(Agent):
    def decide(self, keys, states, moves):
        legal = jax.vmap(self.env.legal_action_mask)(states)
        return unsearched(legal.argmax(1), legal / legal.sum(1, keepdims=True), 0.0 * legal[:, 0])


@pytest.fixture(scope="module")
def rows():
    suite = find_suite(ENV, "tuning")
    late = [pair for pair in zip(suite.records, suite.scores.tolist(), strict=True) if len(pair[0]) >= 18]
    return [
        {
            "set": "Odd-one" if number % 2 else "even",
            "moves": "".join(str(action + 1) for action in record),
            "scores": [None if np.isnan(score) else int(score) for score in scores],
        }
        for number, (record, scores) in enumerate(late[:40])
    ]


def scored(row):
    return [score for score in row["scores"] if score is not None]


def leftmost_errors(rows):
    return np.mean([np.sign(scored(row)[0]) != np.sign(max(scored(row))) for row in rows])


def one_score_each(path, rows):
    path.write_text("\ufeff" + "".join(f"{row['moves']} {max(scored(row))}\r\n\r\n" for row in rows))
    return path


def test_errors_are_counted_for_each_set_among_all_of_its_positions(rows, tmp_path):
    (file := tmp_path / "all.jsonl").write_text("\n".join(map(json.dumps, rows)))
    grades = gz.grade(Leftmost(env=ENV), file)
    assert 0 < grades["error_share"] == leftmost_errors(rows) < 1 - grades["perfect_share"]
    assert grades["even_error_share"] == leftmost_errors(rows[::2])
    assert grades["odd_one_error_share"] == leftmost_errors(rows[1::2])


def test_one_score_for_each_position_gives_the_same_errors(rows, tmp_path):
    grades = gz.grade(Leftmost(env=ENV), one_score_each(tmp_path / "Test_L2_R2", rows))
    assert (grades["positions"], grades["unsolved"], grades["error_share"]) == (40, 0, leftmost_errors(rows))


def test_positions_that_the_solver_refuses_are_counted_and_bound_the_errors(rows, tmp_path, command):
    file = one_score_each(tmp_path / "file", [*rows, {"moves": "44", "scores": [1]}])
    status, output, _ = command(
        "grade", "random", "--game", "connect4", "--suite", file, "--node-limit", 10**6
    )
    assert status == 0 and ["unsolved", "1"] in map(str.split, output.splitlines())
    grades, errors = gz.grade(Leftmost(env=ENV), file, node_limit=10**6), 40 * leftmost_errors(rows)
    assert [41 * grades["error_share"], 41 * grades["error_share_high"]] == pytest.approx(
        [errors, errors + 1]
    )


def test_perfect_is_graded_where_it_can_play(rows, tmp_path):
    agent = gz.load_agent("perfect", ENV, node_limit=10**6)
    assert gz.grade(agent, one_score_each(tmp_path / "file", rows[:5]))["error_share"] == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4453 1\n4453", "line 2.*one word and then a whole score"),
        ("4453 1.5", "line 1.*one word and then a whole score"),
        ("4 4 5 3", "line 1.*one word and then a whole score"),
        ("121212 -1", "disagrees with the score of position 1"),
        ('{"game": "connect4"}\n{"moves": "44", "scores": [1]}', "leave out the first line"),
        ('{"moves": "44", "scores": [1, 1, 1, 1, 1, 1, Infinity]}', "a number or null"),
        ("4480 1", "line 1.*'8' is not a move"),
        ("44 1\n1111111 0", "position 2 .* illegal move"),
        ("1212121 1", "its game is over"),
        ("121212 0", "disagrees with the score of position 1"),
        ('{"moves": "44", "scores": [1, 2]}', "list for the 7 actions"),
        ('{"moves": "44", "scores": [1, 1, 1, 1, 1, 1, "1"]}', "a number or null"),
        ('{"moves": "44", "scores": [1, 1, 1, 1, 1, 1, null]}', "does not score each legal one"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, text, cause):
    (file := tmp_path / "file").write_text(text)
    with pytest.raises(gz.UsageError, match=cause):
        gz.grade(Leftmost(env=ENV), file)


def test_training_refuses_a_list_that_scores_no_move(rows, tmp_path):
    config = gz.preset("connect4", {"grading.suite": str(one_score_each(tmp_path / "file", rows))})
    with pytest.raises(gz.UsageError, match="needs every move's score"):
        gz.train(config, tmp_path / "run")


def test_the_positions_met_are_those_of_the_games_that_were_played(trained, tmp_path):
    with pytest.raises(gz.UsageError, match="has not kept all of its self-play"):
        gz.positions_met(trained, "reporting")
    # With one move a generation, every game that ends is saved.
    changes = {"self_play": {"moves": 1, "saved_games": 16}, "generations": 24, "checkpoints.keep_every": 2}
    run = gz.train(tiny.CONFIG.replace(changes | {"checkpoints.format": "npz"}), tmp_path / "run")
    env, met = run.config.game, gz.positions_met(run, "reporting")

    def board(state):
        seen = np.asarray(env.observe(state))
        return min(symmetry.observation(seen).tobytes() for symmetry in env.symmetries)

    games = [game for generation in run.generations for game in run.games(generation)]
    records = [gz.GameRecord(env, env.notation_at().parse_line(game["moves"])) for game in games]
    played = {board(state) for record in records for state in record.states()[1:-1]}
    expected = np.array(
        [board(env.play(record)) in played for record in find_suite(env, "reporting").records]
    )
    assert expected.any() and met[expected].all()
    assert met.sum() <= expected.sum() + 16  # Some are in the games that had not ended.
    assert not met.all()
