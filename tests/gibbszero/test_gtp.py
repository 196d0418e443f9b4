import shlex
import sys
from pathlib import Path

import psutil
import pytest
from gnugo import GNUGO, needs_gnugo

import envs
import gibbszero as gz

HEX = envs.make("hex", size=3)


def engine(fault):
    return "gtp:" + shlex.join(
        [sys.executable, str(Path(__file__).parents[1] / "support" / "engine.py"), fault]
    )


@pytest.fixture(autouse=True)
def no_engine_is_left_running():
    before = psutil.Process().children()
    yield
    assert psutil.Process().children() == before


def test_two_engines_play_each_other():
    result = gz.match(engine("none"), engine("none"), 2, env=HEX, openings="none")
    assert [record.moves for record in result.records] == [tuple(range(7))] * 2
    assert (result.wins, result.losses, result.summary()["forfeits"]) == (1, 1, [])


@pytest.mark.ci
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("hang", "did not answer 'genmove"),
        ("chatter", "did not answer 'genmove"),
        ("exit", "status 1, saying 'out of cheese'"),
        ("illegal", "occupied"),
        ("nonsense", "not a move"),
        ("refuse", "refused 'play black"),
    ],
)
def test_a_fault_is_a_counted_forfeit(fault, cause):
    summary = gz.match("random", engine(fault), 2, env=HEX, timeout=2).summary()
    assert summary["wins"] == 2 == len(summary["forfeits"])
    assert all(cause in one["cause"] and one["by"] == engine(fault) for one in summary["forfeits"])


def test_resigning_loses(tmp_path):
    result = gz.match(engine("resign"), "random", 2, env=HEX, sgf=tmp_path / "games.sgf")
    assert result.losses == 2 and not result.summary()["forfeits"]
    assert "RE[W+R]" in (tmp_path / "games.sgf").read_text()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gtp:no-such-engine --mode gtp", "No such file"),
        ("gtp:", "empty"),
        ("gtp:engine 'unclosed", "quotation"),
        ("gtp:" + shlex.join([sys.executable, "-c", "pass"]), "exited with status 0"),
        (engine("size"), "unacceptable size"),
    ],
    ids=range(5),
)
def test_an_unusable_engine_exits_with_2(command, name, cause):
    status, _, errors = command(
        "match", engine("none"), name, "--game", "hex:size=3", "--timeout", 2, "--games", 8
    )
    assert status == 2 and cause in errors


@pytest.mark.ci
def test_a_match_that_stops_keeps_its_games(command, tmp_path):
    words = ["--game", "hex:size=3", "--timeout", 2, "--sgf", tmp_path / "games"]
    status, _, errors = command("match", "random", engine("hang"), *words)
    assert status == 2 and "hung in 3 games running" in errors and "Game 3 was forfeited" in errors
    assert len(list((tmp_path / "games").iterdir())) == 3


def test_no_shell_reads_the_command(tmp_path):
    with gz.load_player(f"{engine('none')} ; touch {tmp_path}/made", HEX) as player:
        player.play("a1")
        assert player.genmove(1000) == 1
    assert not list(tmp_path.iterdir())


@needs_gnugo
@pytest.mark.slow
def test_gnugo_beats_random():
    name = (
        f"gtp:{GNUGO} --mode gtp --chinese-rules --positional-superko --capture-all-dead --level 1 --seed 1"
    )
    result = gz.match(name, "random", 4, env=envs.make("go", size=7, komi=9))
    assert result.wins == 4 and not result.summary()["forfeits"]
