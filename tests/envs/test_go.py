import json
import subprocess

import jax
import numpy as np
import pytest
from gnugo import GNUGO, needs_gnugo
from playing import RandomGames, same
from sgfmill import boards, sgf

import envs

COLOURS = ("black", "white")


def ask_gnugo(commands):
    options = ["--mode", "gtp", "--chinese-rules", "--positional-superko"]
    done = subprocess.run([GNUGO, *options], input="\n".join(commands) + "\n", capture_output=True, text=True)
    answers = done.stdout.strip().split("\n\n")
    assert len(answers) == len(commands) and all(answer.startswith("=") for answer in answers)
    return [answer[1:].split() for answer in answers]


@needs_gnugo
@pytest.mark.parametrize(
    ("size", "count"),
    [(3, 100), (6, 24), *(pytest.param(size, 1000, marks=pytest.mark.slow) for size in (2, 3, 4, 5, 7, 9))],
)
def test_legal_moves_agree_with_gnugo(size, count):
    env = envs.make("go", size=size)
    names = np.array([env.format_move(action) for action in range(env.num_actions)])
    for seed in range(0, count, 100):
        games, commands, expected = RandomGames(env, min(count, 100), seed), [f"boardsize {size}"], {}
        for game, length in enumerate(games.lengths):
            commands.append("clear_board")
            for move in range(length):
                expected[len(commands)] = set(names[games.legal[game, move]]) - {"pass"}
                colour = COLOURS[games.player[game, move]]
                commands += [f"all_legal {colour}", f"play {colour} {names[games.actions[game, move]]}"]
        answers = ask_gnugo(commands)
        for index, ours in expected.items():
            assert set(answers[index]) == ours, commands[max(0, index - 4 * size * size) : index + 1]


@pytest.mark.parametrize(("size", "count"), [(2, 100), (3, 100), (6, 24), (19, 1)])
def test_boards_superko_and_scores_agree_with_a_plain_reading(size, count):
    env = envs.make("go", size=size, komi=1)
    games = RandomGames(env, count)
    scores = jax.vmap(env.score)(games.state(slice(None), -1))
    for game, length in enumerate(games.lengths):
        board, seen = boards.Board(size), {()}
        for move in range(length):
            for point in range(size * size) if size < 19 else ():
                legal = board.get(*divmod(point, size)) is None
                if legal:
                    after = board.copy()
                    after.play(*divmod(point, size), "bw"[move % 2])
                    legal = (
                        bool(after.get(*divmod(point, size)))
                        and tuple(after.list_occupied_points()) not in seen
                    )
                assert games.legal[game, move, point] == legal
            if games.actions[game, move] < size * size:
                board.play(*divmod(games.actions[game, move], size), "bw"[move % 2])
                seen.add(tuple(board.list_occupied_points()))
        assert scores[game, 0] == board.area_score() - 1
        assert games.rewards[game, -1, 0] == np.sign(board.area_score() - 1)


def test_analysed_lines_reach_their_margins(outside_data):
    for line in map(json.loads, (outside_data / "go/lines.jsonl").read_text().splitlines()):
        env = envs.make("go", size=line["size"], komi=line["komi"])
        assert env.score(env.play(line["moves"]))[0] == line["tromp_taylor_black_margin_at_end"]


def test_recorded_games_reach_their_scores_and_refuse_superko(outside_data):
    env, refused = envs.make("go", size=9, komi=0, max_steps=300), 0
    for entry in map(json.loads, (outside_data / "go/sgf_index.jsonl").read_text().splitlines()):
        nodes = sgf.Sgf_game.from_bytes(
            (outside_data / "go" / entry["file"]).read_bytes()
        ).get_main_sequence()
        points = [point for colour, point in (node.get_move() for node in nodes) if colour]
        state = env.play(
            [81 if point is None else (8 - point[0]) * 9 + point[1] for point in points][: entry["moves"]]
        )
        assert env.score(state)[0] - entry["komi"] == entry["tromp_taylor_black_margin"], entry["file"]
        if "rejected_next_move" in entry:
            refused += 1
            with pytest.raises(envs.GameError, match="superko"):
                env.play([entry["rejected_next_move"]["vertex"]], start=state)
    assert refused


def test_a_false_ko_is_legal():
    env = envs.make("go", size=5)
    moves = "1 16 9 11 14 6 24 4 25 17 21 18 13 23 8 0 5 25 15 19 22 25 12 10 2 25 3 20"
    assert env.legal_action_mask(env.play(map(int, moves.split())))[21]


def test_a_tie_is_a_draw():
    env = envs.make("go", size=3, komi=9)
    state = env.play("B2 pass pass")
    assert env.is_terminal(state) and env.rewards(state).tolist() == [0, 0]


def test_the_move_limit_ends_the_game():
    env = envs.make("go", size=3, komi=0.5, max_steps=3)
    assert env.rewards(env.play("B2 A1 C3")).tolist() == [1, -1]
    assert envs.make("go", size=7).max_steps == 98


def test_ownership():
    env = envs.make("go", size=3)
    assert env.ownership(env.play("B1 C3 B2 pass B3")).tolist() == [1, 1, -1, 1, 1, 0, 1, 1, 0]


def test_a_pending_pass_shows():
    env = envs.make("go", size=3)
    assert not same(env.observe(env.play("B2 pass")), env.observe(env.setup(["B2"])))


def test_setup_matches_play_and_refuses_nonsense():
    env = envs.make("go", size=3)
    played, placed = env.play("B2 A2 B1 B3"), env.setup(["B2", "B1"], ["A2", "B3"])
    assert same(env.observe(env.step(played, 6)), env.observe(env.step(placed, 6)))
    with pytest.raises(envs.GameError, match="suicide"):
        env.play(["A3"], start=placed)
    with pytest.raises(envs.GameError, match="no liberty"):
        env.setup(["A1"], ["A2", "B1"])
    with pytest.raises(envs.GameError, match="both"):
        env.setup([4], [4])


def test_drawing():
    env = envs.make("go", size=3)
    assert env.render(env.play("A1 C2")) == "   A B C\n 3 . . .\n 2 . . O\n 1 X . .\nBlack to play"
