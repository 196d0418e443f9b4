"""UCI's names in pgx's two kinds of chess, against known games and what their moves do to the board."""

import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from playing import RandomGames

import envs
import gibbszero as gz
from gibbszero.evaluation.grading.suite import load_suite
from gibbszero.interactive import terminal
from gibbszero.interactive.live import LiveGame
from gibbszero.training.metrics import finished_games

pytestmark = pytest.mark.ci

CHESS, GARDNER = envs.from_spec("pgx:chess"), envs.from_spec("pgx:gardner_chess")
# Both sides castle both ways, take en passant and promote, and a rook moves as a pawn would to promote.
# The last positions are python-chess's.
GAMES = {
    "e2e4 h7h5 e4e5 d7d5 e5d6 h5h4 g2g4 h4g3 d6c7 g3h2 c7b8q h2g1n f1g2 c8e6 h1g1 a8b8 b1c3 d8d7 d2d3 g8f6 "
    "c1e3 g7g6 d1d2 f8g7 e1c1 e8g8 g1h1 b7b5 h1h7 b5b4 h7h8": (
        "1r3rkR/p2qppb1/4bnp1/8/1p6/2NPB3/PPPQ1PB1/2KR4"
    ),
    "e2e4 d7d5 g1f3 b8c6 f1e2 c8e6 e1g1 d8d7 h2h4 e8c8 h4h5 a7a5 h5h6 a5a4 h6g7 a4a3 g7h8r a3b2 h8h7 b2a1q "
    "h7h8 a1b1": "2kr1bnR/1ppqpp2/2n1b3/3p4/4P3/5N2/P1PPBPP1/1qBQ1RK1",
}
SHORT = ["b2b3", "c4b3", "c2c3", "b3a2", "c3b4", "a2b1q"]
# By hand, in pgx's table: 49 x the square as the mover sees it + the way to move.
NUMBERS = [6 * 49 + 13, 11 * 49 + 36, 11 * 49 + 13, 7 * 49 + 36, 12 * 49 + 36, 3 * 49 + 29]


def board(env, state):
    """By rank from the top, with White in capitals."""
    planes, letters = np.asarray(env.observe(state))[..., :12], np.array(list("PNBRQKpnbrqk"))
    if env.current_player(state):
        planes, letters = planes[::-1], np.roll(letters, 6)
    return np.where(planes.any(-1), letters[planes.argmax(-1)], ".")


@pytest.mark.parametrize("game", GAMES, ids=["first", "second"])
def test_a_known_game_reaches_its_position_and_is_named_as_it_was_given(game):
    record = gz.GameRecord(CHESS, CHESS.notation_at().parse_line(game.upper().split()))
    text = "/".join(map("".join, board(CHESS, CHESS.play(game))))
    assert re.sub(r"\.+", lambda dots: str(len(dots[0])), text) == GAMES[game]
    assert record.move_names() == game.split()
    assert list(map(CHESS.describe_move, record.states(), record.moves)) == game.split()


def test_in_gardners_chess_a_name_says_what_the_move_does():
    games, promotions = RandomGames(GARDNER, 12), set()
    for game, length in enumerate(games.lengths):
        names = GARDNER.notation_at().format_line(games.actions[game, :length])
        for number, name in enumerate(names):
            before, after = (games.state(game, n) for n in (number, number + 1))
            start, end = ((5 - int(name[n + 1]), "abcde".index(name[n])) for n in (0, 2))
            expected = board(GARDNER, before)
            piece = name[4:] if number % 2 else name[4:].upper()
            expected[end], expected[start] = piece or expected[start], "."
            np.testing.assert_array_equal(board(GARDNER, after), expected)
            assert GARDNER.notation_at(before).parse(name) == games.actions[game, number]
            promotions.add(piece)
    assert len(promotions) > 5


@pytest.mark.parametrize(
    ("moves", "cause"),
    [
        ([*SHORT[:-1], "a2b1"], "did you mean a2b1q"),
        (["b2b3q"], "did you mean b2b3"),
        (["b4b3"], "move 1, b4b3, is illegal"),
        (["e2e6"], "moves are in UCI"),
        (["9999"], "is not a move"),
    ],
)
def test_a_wrong_name_is_refused(moves, cause):
    with pytest.raises(envs.GameError, match=cause):
        GARDNER.play(moves)


def test_a_name_without_its_position_is_refused():
    assert GARDNER.parse_move(GARDNER.format_move(307)) == 307
    with pytest.raises(envs.GameError, match="needs its position"):
        GARDNER.parse_move("b2b3")


@pytest.mark.parametrize("moves", [SHORT, list(map(str, NUMBERS))], ids=["names", "numbers"])
def test_records_and_suites_read_names_and_numbers_and_write_names(moves, tmp_path):
    texts = {"game.txt": " ".join(moves), "games.jsonl": json.dumps({"moves": moves})}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        record = gz.read_record(tmp_path / name, GARDNER)
        assert record.moves == tuple(NUMBERS)
    gz.write_record(record, tmp_path / "again.txt")
    assert " ".join(SHORT) in (tmp_path / "again.txt").read_text()
    assert gz.read_record(tmp_path / "again.txt") == record

    rows = [{"game": envs.spec_of(GARDNER)}, {"moves": moves[:-1], "scores": {"1": moves[-1]}}]
    (file := tmp_path / "suite.jsonl").write_text("\n".join(map(json.dumps, rows)))
    suite = load_suite(file)
    assert suite.records == [NUMBERS[:-1]] and suite.scores[0, NUMBERS[-1]] == 1
    suite.save(file)
    saved = json.loads(file.read_text().splitlines()[1])
    assert saved == {"moves": " ".join(SHORT[:-1]), "scores": {"1": SHORT[-1]}}


def test_a_runs_games_are_saved_by_name():
    tally = SimpleNamespace(record=np.array([[*NUMBERS, -1]]), opening=[0], result=[0], deal=None)
    assert finished_games(GARDNER, tally, 1)[0]["moves"] == SHORT


def test_a_person_plays_by_name(monkeypatch, capsys):
    typed = iter([*SHORT[:-1], "moves", "A2B1Q", "quit"])
    monkeypatch.setattr("builtins.input", lambda _: next(typed))
    terminal.play(game := LiveGame(gz.GameRecord(GARDNER), [None, None]))
    printed = capsys.readouterr().out
    assert game.moves == NUMBERS and "a2b1n" in printed and ": a2b1q" in printed
