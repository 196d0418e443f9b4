import functools
import io
import re
import shlex
import shutil
import subprocess
import sys
import types

import hypothesis
import hypothesis.strategies as st
import jax
import pytest
import tiny
from gnugo import GNUGO, needs_gnugo

import envs
import gibbszero as gz
from gibbszero.players.player import Follower
from gibbszero.protocols import clock, gomocup, gtp
from gibbszero.protocols.lines import read_lines
from gibbszero.protocols.seat import Seat

pytestmark = pytest.mark.ci

ENGINE = [sys.executable, "-m", "gibbszero", "engine"]


def talk(protocol, game, script, agent="random"):
    load, said = functools.partial(gz.load_player, agent), []
    protocol.serve(Seat(load(game), load), script.split(";"), said.append)
    return [answer.rstrip() for answer in said]


def check(protocol, game, *exchanges, agent="random"):
    """Each exchange is a line and how its answer starts, or None for no answer."""
    said = talk(protocol, game, ";".join(line for line, _ in exchanges), agent)
    expected = [start for _, start in exchanges if start is not None]
    assert [answer[: len(start)] for answer, start in zip(said, expected, strict=True)] == expected
    return said


def test_gtp_for_go():
    said = check(
        gtp,
        "go:size=2",
        ("protocol_version", "= 2"),
        ("# a comment", None),
        ("12\tknown_command genmove # too", "=12 true"),
        ("7 dance", "?7 unknown command"),
        ("boardsize 30", "? unacceptable size"),
        ("boardsize", "? syntax error"),
        ("komi lots", "? syntax error"),
        ("x" * 20_000, "? syntax error"),
        ("undo", "? cannot undo"),
        ("boardsize 3", "="),
        ("PLAY B a2", "="),
        ("play black B1", "="),  # The same colour again.
        ("komi 0.5", "="),
        ("play w a1", "? illegal move"),
        ("play red c3", "? syntax error"),
        ("final_score", "= B+8.5"),
        ("play w pass", "="),
        ("play b pass", "="),
        ("genmove w", "= pass"),
        ("play w c3", "="),  # Play goes on after two passes.
        ("final_score", "= B+1.5"),
        ("undo", "="),
        ("final_score", "= B+8.5"),
        ("quit", "="),
        ("name", None),
    )
    assert said[12] == "? illegal move"


def test_gtp_for_hex_as_hexgui_speaks_it():
    said = check(
        gtp,
        "hex:size=3",
        ("hexgui-analyze_commands", "="),
        ("boardsize 3 4", "? unacceptable size"),
        ("boardsize 3 3", "="),
        ("play b b1", "="),
        ("play w swap-pieces", "="),
        ("showboard", "="),
        ("play b swap-pieces", "? illegal move"),
        ("final_score", "? cannot score"),
        ("play w b2", "="),
        ("play w c1", "="),
        ("final_score", "= W+"),
        ("genmove b", "= resign"),
        ("clear_board", "="),
        ("play b b2", "="),
        ("play b b1", "="),
        ("reg_genmove b", "= "),
        ("showboard", "="),
        agent="perfect",
    )
    assert " 2 O . ." in said[5] and said[-1].count("X") == 2
    assert talk(gtp, "hex:size=3,swap=true", "play b b2;genmove w", "perfect")[1] == "= swap-pieces"
    again = talk(gtp, "hex:size=3,swap=true", "play b b2;play b swap;play w swap-sides;genmove w", "perfect")
    assert again[1] == "? illegal move" and len(again[3]) == len("= a1")


@pytest.mark.parametrize("resigning", ["genmove w", "play w resign"])
def test_a_resignation_is_no_move_to_undo(resigning):
    script = f"play b a1;play b a2;play b a3;{resigning};undo;play w a3;undo;undo;undo;undo"
    assert talk(gtp, "hex:size=3", script)[4:] == ["="] * 5 + ["? cannot undo"]


TWO_MOVES = "genmove b;genmove b"


@pytest.mark.parametrize(
    ("protocol", "script", "seconds"),
    [
        (gtp, f"time_settings 5 0 0;{TWO_MOVES};genmove w;clear_board;genmove b", [5, 3, 5, 5]),
        (gtp, f"time_settings 5 0 0;reg_genmove b;genmove b;time_left b 1 0;{TWO_MOVES}", [5, 5, 1, 0]),
        (gtp, f"time_settings 3 9 2;{TWO_MOVES};{TWO_MOVES}", [3, 1, 8, 9]),
        (gtp, f"time_settings 0 9 1;{TWO_MOVES}", [9, 9]),
        (gtp, f"time_settings 9 7 3;time_left b 4 1;{TWO_MOVES};genmove b", [4, 7, 5]),
        (gtp, "time_settings 0 1 0;genmove b;time_settings 0 0 0;genmove b", [None, None]),
        (gomocup, "INFO timeout_match 5000;BEGIN;TURN 6,6;RESTART;BEGIN", [5, 3, 5]),
        (gomocup, "INFO timeout_match 0;BEGIN;INFO timeout_turn 4000;TURN 6,6", [None, 4]),
        (gomocup, "INFO time_left 9000;BEGIN;TURN 6,6;INFO time_left -20;TURN 6,5", [9, 7, 0]),
    ],
)
def test_an_engine_keeps_its_own_clock(protocol, script, seconds, monkeypatch):
    given = []

    class TwoSecondsAMove(Follower):
        def genmove(self, ms_left=None):
            given.append(ms_left and ms_left / 1000)
            self.play(action := int(self.env.legal_action_mask(self.state).argmax()))
            return action

    monkeypatch.setattr(clock, "time", types.SimpleNamespace(monotonic=lambda: 2.0 * len(given)))
    env = envs.Hex(3) if protocol is gtp else envs.Renju(7)
    protocol.serve(Seat(TwoSecondsAMove(env), TwoSecondsAMove), script.split(";"), lambda answer: None)
    assert given == seconds


def test_ko_is_remembered_past_our_move_limit(caplog):
    moves = zip("bwbwbwbwb", ["b4", "c4", "a3", "d3", "b2", "c2", "e5", "b3", "c3"], strict=True)
    start = [(f"play {colour} {move}", "=") for colour, move in moves]
    check(gtp, "go:size=5,max_steps=9", *start, ("play w b3", "? illegal move"), ("play w a1", "="))
    assert "it repeats an earlier position" in caplog.text


def test_an_engine_takes_a_pass_that_wins_at_once_and_no_other():
    """Black has all 9 points, and this agent alone would play on."""
    script = "komi {};play b b2;play w pass" + ";reg_genmove b" * 20 + ";genmove b;final_score"
    assert talk(gtp, "go:size=3", script.format(7.5))[3:] == ["= pass"] * 21 + ["= B+1.5"]
    assert len(set(talk(gtp, "go:size=3", script.format(9))[3:-1])) > 1
    at_our_limit = talk(gtp, "go:size=3,komi=20,max_steps=2", "play b b2" + ";reg_genmove w" * 20)
    assert len(set(at_our_limit[1:])) > 1


def test_handicap_commands():
    said = check(
        gtp,
        "go:size=7",
        ("fixed_handicap 5", "? invalid number of stones"),
        ("place_free_handicap 1", "? invalid number of stones"),
        ("place_free_handicap 49", "? invalid number of stones"),
        ("fixed_handicap two", "? syntax error"),
        ("fixed_handicap 2", "= C3 E5"),
        ("place_free_handicap 2", "? board not empty"),
        ("undo", "? cannot undo"),
        ("play w e5", "? illegal move"),
        ("clear_board", "="),
        ("place_free_handicap 48", "= C3 E5 C5 E3"),
        ("final_status_list alive", "="),
        ("clear_board", "="),
        ("set_free_handicap a1 a1", "? bad vertex list"),
        ("set_free_handicap a1 g7", "="),
        ("final_status_list alive", "= G7 A1"),
    )
    assert len(said[9].split()) == 49 and sorted(said[9].split()) == sorted(said[10].split())
    assert talk(gtp, "hex:size=3", "known_command fixed_handicap") == ["= false"]


def test_white_gets_a_point_for_each_handicap_stone():
    """Black has all 9 points. An engine that did not count the stones would pass, and lose."""
    script = "komi 7.5;set_free_handicap a1 b2;final_score;play w pass" + ";reg_genmove b" * 20
    said = talk(gtp, "go:size=3", script + ";komi 0.5;final_score;clear_board;final_score")
    assert (said[2], said[-3], said[-1]) == ("= W+0.5", "= B+6.5", "= W+0.5") and len(set(said[4:-4])) > 1
    assert talk(gtp, "go:size=3", "place_free_handicap 3;final_score")[1] == "= W+1.5"


def test_loadsgf_gives_the_position_before_a_move(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Go.sgf").write_text("(;SZ[3]KM[0.5];B[bb];W[aa];B[ab];W[cc];B[cc])")
    (tmp_path / "handicap.sgf").write_text("(;SZ[3]RU[Chinese]KM[5.5]HA[2];B[aa];B[bb];W[cc])")
    (tmp_path / "hex.sgf").write_text("(;GM[11]SZ[3];B[b1];W[swap-pieces];B[c3])")
    (tmp_path / "sides.sgf").write_text("(;GM[11]SZ[3];B[b1];W[swap-sides];W[c3];B[a1])")
    check(
        gtp,
        "go:size=2",
        ("LoadSGF Go.sgf 4", "= white"),
        ("final_status_list alive", "= A3 A2 B2"),
        ("undo", "="),
        ("final_score", "= W+0.5"),
        *((f"loadsgf {name}", "? cannot load file") for name in ("Go.sgf", "none.sgf", "hex.sgf")),
        ("final_status_list alive", "= A3 B2"),
        ("loadsgf Go.sgf 1", "= black"),
        ("undo", "? cannot undo"),
        ("loadsgf handicap.sgf 3", "= white"),
        ("final_score", "= B+1.5"),
        ("komi 0.5", "="),
        ("final_score", "= B+6.5"),
    )
    assert "move 5, C1, is illegal" in caplog.text and "the engine plays go" in caplog.text
    script = ";".join(f"loadsgf {words};final_status_list alive" for words in ("hex.sgf", "sides.sgf 4"))
    assert talk(gtp, "hex:size=3", script) == ["= white", "= a2 c3", "= black", "= b1 c3"]


@needs_gnugo
def test_fixed_handicaps_are_gnu_gos():
    """But on 12x12, where GNU Go leaves the protocol's third line for the fourth."""
    cases = [(size, count) for size in range(2, 20) if size != 12 for count in range(1, 11)]
    script = "".join(f"boardsize {size}\nclear_board\n1 fixed_handicap {count}\n" for size, count in cases)
    said = subprocess.run([GNUGO, "--mode", "gtp"], input=script, capture_output=True, text=True).stdout
    answers = re.findall(r"^([=?])1 (.*)", said, re.MULTILINE)
    for (size, count), (sign, points) in zip(cases, answers, strict=True):
        ours = envs.Go.tools.fixed_handicap(env := envs.Go(size), count) or []
        assert sorted(map(env.format_move, ours)) == sorted(points.split() if sign == "=" else []), size


@pytest.mark.parametrize(
    ("protocol", "game", "before", "during"),
    [
        (
            gtp,
            "go:size=3",
            "boardsize 4;clear_board;komi 2.25",
            "genmove b;genmove b;play w pass;genmove b;play w pass;play b pass;play w d4;genmove b",
        ),
        (gtp, "hex:size=3,swap=true", "boardsize 4 4", "play b a1;play w swap;genmove b;genmove w"),
        (gomocup, "renju:size=7", "START 8", "INFO rule 1;BEGIN;RESTART;TURN 0,0;BOARD;1,1,2;DONE"),
    ],
    ids=["go", "hex", "gomocup"],
)
def test_nothing_is_compiled_on_the_clock(protocol, game, before, during):
    compiled, said, load = [], [], functools.partial(gz.load_player, "random")

    def listen(event, duration, fun_name="", **_):
        compiled.extend([fun_name] if "backend_compile" in event else [])

    def lines():
        yield from before.split(";")
        assert compiled
        compiled.clear()
        yield from during.split(";")

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        protocol.serve(Seat(load(game), load), lines(), said.append)
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert not compiled and not [answer for answer in said if answer.startswith(("?", "ERROR"))]


def test_gtp_for_othello_needs_no_word_of_a_pass():
    moves = zip("bwbwbwbw", ["d3", "c3", "b3", "b2", "f5", "a3", "a1", "c1"], strict=True)  # Black must pass.
    start = [(f"play {colour} {move}", "=") for colour, move in moves]
    ending = [("reg_genmove b", "= pass"), ("play w e3", "="), ("play b pass", "? illegal move")]
    check(gtp, "othello", ("boardsize 6", "? unacceptable size"), *start, *ending)


def test_a_trained_agent_keeps_to_its_board(trained):
    assert talk(gtp, "hex:size=3", "boardsize 4;boardsize 3", str(trained.path)) == [
        "? unacceptable size",
        "=",
    ]


def test_gomocup():
    crossing = ["2,3,2", "4,3,2", "3,2,2", "3,4,2", "0,0,1", "6,0,1", "0,6,1"]
    said = check(
        gomocup,
        "renju:size=7",
        ("START 5", "ERROR"),
        ("BEGIN", "ERROR START was refused"),
        ("start 7", "OK"),
        ("ABOUT", 'name="GibbsZero"'),
        ("DANCE", "UNKNOWN"),
        ("INFO timeout_turn 1000", None),
        ("INFO rule 8", None),
        ("BEGIN", "ERROR rule 8 is not supported"),
        ("INFO rule 4", None),
        ("TURN 7,0", "ERROR 7,0 is off the board"),
        ("TURN 3", "ERROR expected x,y"),
        ("BOARD", None),
        ("1,1,5", None),
        ("DONE", "ERROR"),
        ("BOARD", None),
        *((row, None) for row in crossing),
        ("DONE", ""),
        ("TAKEBACK 2,3", "OK"),
        ("TAKEBACK 2,3", "ERROR there is no stone"),
        ("RESTART", "OK"),
        *((f"PLAY {point}", point) for point in ("2,3", "4,3", "3,2", "3,4")),
        ("PLAY 3,3", "ERROR 3,3 is illegal: Black may not make a double three"),
        ("INFO rule 1", None),
        ("PLAY 3,3", "3,3"),
        ("END", None),
        ("ABOUT", None),
    )
    assert said[9] not in [row[:3] for row in crossing] and len(said[9]) == 3


@pytest.mark.slow
def test_gomocups_usual_board():
    said = talk(gomocup, "renju:rule=freestyle", "START 20;PLAY 19,19;TURN 19,19;TURN 20,0;START 21")
    assert said[:2] == ["OK", "19,19"] and "occupied" in said[2] and "0 to 19" in said[3]
    assert "from 7 to 20" in said[4]


WORDS = "play genmove undo boardsize komi b w a1 b2 pass swap 3 -1 1e9 nan time_left final_score # é"


@hypothesis.given(st.lists(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=4).map(" ".join)))
def test_gtp_answers_any_line(lines):
    said = talk(gtp, "hex:size=3", ";".join(lines))
    assert len(said) == sum(not line.startswith("#") for line in lines)
    assert all(answer[0] in "=?" and "\n\n" not in answer for answer in said)


@hypothesis.given(
    st.lists(st.sampled_from(["TURN ", "BOARD;", ";DONE;", "TAKEBACK ", "INFO ", "BEGIN", *"13,;;é"]))
)
def test_gomocup_outlives_any_line(pieces):
    assert talk(gomocup, "renju:size=7", "".join(pieces) + ";DONE;RESTART")[-1] == "OK"


def test_a_long_line_counts_once():
    lines = list(read_lines(io.BytesIO(b"\xef\xbb\xbfname\r\n" + b"x" * 10**6 + b"\n\xff")))
    assert (lines[0], len(lines[1]), lines[2:]) == ("name", 10_002, ["\ufffd"])


def test_only_protocol_reaches_standard_output():
    noisy = "import os, sys, envs; from gibbszero.cli import main; from gibbszero.protocols import gtp\n"
    noisy += "gtp.version = lambda: print('python') or os.write(1, b'native') and '1'; sys.exit(main())"
    words = [sys.executable, "-c", noisy, "engine", "random", "--protocol", "gtp", "--game", "hex:size=3"]
    done = subprocess.run(
        words, input=b"version\r\n", capture_output=True, env=tiny.environment(), check=True
    )
    assert done.stdout == b"= 1\n\n" and b"python" in done.stderr and b"native" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "game", "peer"),
    [
        (
            "go7",
            "go:size=7,komi=9",
            "gnugo --mode gtp --chinese-rules --positional-superko --capture-all-dead",
        ),
        ("othello", "othello", "gtp-rhino -l 1"),
    ],
)
def test_our_engine_finishes_games_against_others(agent, game, peer, monkeypatch):
    if not shutil.which(program := peer.split()[0]) and not shutil.which(program, path="/usr/games"):
        pytest.skip(f"no {program}")
    monkeypatch.setenv("PYTHONPATH", tiny.environment()["PYTHONPATH"])
    ours = shlex.join([*ENGINE, agent, "--protocol", "gtp"])
    result = gz.match(f"gtp:{ours}", f"gtp:{peer}", 4, env=game, timeout=200)
    assert result.games == 4 and {record.ending for record in result.records} <= {"", "resignation"}


@pytest.mark.slow
@pytest.mark.parametrize("colour", [0, 1])
def test_a_gomocup_manager_finishes_a_game(colour):
    env, opponent = envs.Renju(9), gz.load_player("random", "renju:size=9")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": tiny.environment()}
    with subprocess.Popen([*ENGINE, "renju9", "--protocol", "gomocup"], **pipes) as engine:

        def ask(text):
            engine.stdin.write(text.encode() + b"\r\n")
            engine.stdin.flush()
            answer = engine.stdout.readline()
            assert answer.endswith(b"\r\n")
            return answer.decode().strip()

        assert ask("START 9") == "OK"
        line = "INFO rule 4\r\nINFO time_left 100000\r\nBEGIN"
        while not env.is_terminal(opponent.state):
            if env.current_player(opponent.state) == colour:
                x, y = map(int, ask(line).split(","))
                opponent.play(9 * y + x)
            else:
                line = "TURN {1},{0}".format(*divmod(opponent.genmove(), 9))
        assert engine.communicate(b"END\r\n") == (b"", None) and engine.returncode == 0
    assert env.rewards(opponent.state)[colour] == 1
