"""Game clocks, the CS2 protocol, and Othello's opponents by name."""

import io
import itertools
import shutil
import subprocess
import sys
import time

import pytest
from reversi import ENV
from sgfmill import sgf_grammar

import gibbszero as gz
from gibbszero.evaluation.arena.referee import referee
from gibbszero.players.player import Follower
from gibbszero.protocols import cs2

HYBRID = "hybrid:nodes=131072,batch_size=16"
RHINO = pytest.mark.skipif(not shutil.which("gtp-rhino", path="/usr/games"), reason="no gtp-rhino")


class FirstMove(Follower):
    def __init__(self):
        super().__init__(ENV)
        self.clocks = []

    def genmove(self, ms_left=None):
        self.clocks.append(ms_left)
        self.play(action := int(ENV.legal_action_mask(self.state).argmax()))
        return action


def test_a_clock_runs_for_choosing_and_hearing_and_a_flag_fall_loses():
    black, white, ticks = FirstMove(), FirstMove(), itertools.count()
    record = referee(black, white, [ENV.parse_move("f5")], clock=5.5, now=lambda: next(ticks))
    assert (white.clocks, black.clocks) == ([5500, 3500, 1500], [4500, 2500, 500])
    assert (record.ending, record.result, record.seconds, len(record.moves)) == ("time", -1, (6, 5), 6)
    assert referee(black, white).seconds is None and black.clocks[-1] is None


@pytest.mark.ci
def test_a_match_counts_and_records_losses_on_time(tmp_path):
    class Slow(FirstMove):
        def genmove(self, ms_left=None):
            time.sleep(ms_left / 1000 + 0.01)
            return super().genmove()

    result = gz.match(Slow(), FirstMove(), 2, clock=0.5, sgf=tmp_path / "games.sgf")
    assert (result.losses, result.summary()["losses_on_time"], result.summary()["forfeits"]) == (2, 2, [])
    assert result.summary()["most_seconds"][0] > 0.5 and "On time: 0 won, 2 lost" in str(result)
    roots = [
        game.sequence[0] for game in sgf_grammar.parse_sgf_collection((tmp_path / "games.sgf").read_bytes())
    ]
    assert [root["RE"] for root in roots] == [[b"W+T"], [b"B+T"]] and roots[0]["AB"] == [b"de", b"ed"]


def test_an_engine_that_outlasts_its_clock_loses_on_time():
    script = "import sys, time\nfor x in sys.stdin: time.sleep(60 * ('gen' in x)); print('=\\n', flush=True)"
    result = gz.match(f'gtp:{sys.executable} -c "{script}"', FirstMove(), 1, clock=0.3)
    assert [record.ending for record in result.records] == ["time"] and result.losses == 1


@RHINO
@pytest.mark.slow
def test_gtp_rhino_finishes_games_with_passes():
    result = gz.match("gtp:gtp-rhino -l 1 -b 0", FirstMove(), 4, clock=60)
    assert result.wins >= 3 and not any(record.ending for record in result.records)
    assert any(64 in record.moves for record in result.records)


def converse(lines, colour=0):
    said = []
    cs2.serve(FirstMove(), colour, lines, said.append)
    return said


@pytest.mark.parametrize("colour", [0, 1])
def test_a_whole_cs2_game(colour):
    moves = referee(FirstMove(), FirstMove()).moves
    points = [
        "-1 -1",
        *("-1 -1" if move == 64 else f"{move % 8} {move // 8}" for move in moves),
        "-1 -1",
        "-1 -1",
    ]
    heard = [f"{point}  1000 \r\n" for point in points[colour:-1:2]]
    assert 64 in moves and converse(["\ufeff\n", *heard], colour) == ["Init done", *points[colour + 1 :: 2]]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["-1 -1"], "three whole numbers"),
        (["a b c"], "three whole numbers"),
        (["8 0 -1"], "from 0 to 7"),
        (["-1 -1 -5"], "ms_left must be"),
        (["3 2 100"], "Black moves first"),
        (["-1 -1 -1", "0 0 -1"], "line 2 .* move 2, a1, is illegal: it turns no disc"),
        (["-1 -1 -1", "-1 -1 -1"], "only when they have no move"),
        ([" " * 1001], "longer than 1,000"),
    ],
)
def test_a_bad_line_from_the_referee(lines, cause):
    with pytest.raises(gz.UsageError, match=cause):
        converse(lines)


def test_a_player_that_gives_up_ends_the_engine_with_its_reason(monkeypatch):
    def crash(*_):
        raise gz.Forfeit("it exited")

    monkeypatch.setattr(FirstMove, "genmove", crash)
    with pytest.raises(gz.UsageError, match="gave the game up: it exited"):
        converse(["-1 -1 -1"])


def test_the_engine_command(command, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"5 4 1000\n\xff\n")))
    status, output, errors = command("engine", "random", "--protocol", "cs2", "White")
    assert output.split("\n")[0] == "Init done" and output.split("\n")[1] in ("3 5", "5 3", "5 5")
    assert status == 2 and "line 2 from the referee" in errors
    assert "for othello" in command("engine", "random", "--game", "hex", "--protocol", "cs2", "Black")[2]


@pytest.mark.parametrize(
    ("name", "game", "cause"),
    [
        ("hybrid", "hex:size=3", "plays only othello"),
        ("minimax", "hex:size=3", "plays only othello"),
        ("hybrid:nodes=3", None, "nodes must be"),
        ("hybrid:depth=3", None, "unknown setting depth"),
        ("minimax:depth=0", None, "depth must be"),
    ],
)
def test_a_bad_player_is_refused(name, game, cause):
    with pytest.raises(gz.UsageError, match=cause):
        gz.load_player(name, game)


@pytest.mark.slow
def test_the_hybrid_engine_compiles_nothing_once_it_is_ready(monkeypatch):
    monkeypatch.setenv("JAX_LOG_COMPILES", "1")
    words = [
        sys.executable,
        "-m",
        "gibbszero",
        "engine",
        HYBRID,
        "--game",
        "othello",
        "--protocol",
        "cs2",
        "Black",
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(words, **pipes, text=True, bufsize=1) as engine:
        assert any("Compiling" in line for line in list(iter(engine.stdout.readline, "Init done\n")))
        opponent, move = FirstMove(), 64
        while not ENV.is_terminal(opponent.state):
            print(*((-1, -1) if move == 64 else divmod(move, 8)[::-1]), 1000, file=engine.stdin)
            x, y = map(int, engine.stdout.readline().split())
            opponent.play(64 if x < 0 else 8 * y + x)
            move = None if ENV.is_terminal(opponent.state) else opponent.genmove()
    assert engine.returncode == 0 and ENV.status(opponent.state) == "Black wins"


@pytest.mark.slow
def test_hybrid_beats_minimax():
    assert gz.match(f"{HYBRID},iterations=3000", "minimax:depth=3", 10, opening_moves=6).score >= 0.9
