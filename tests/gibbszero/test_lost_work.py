"""Awkward folders and signals lose nothing."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import tiny
from playing import same

import envs
import gibbszero as gz
from gibbszero.evaluation.arena import match as matches
from gibbszero.players.player import AgentPlayer


def test_a_run_resumes_with_its_checkpoints_on_another_file_system(copy, trained, tmp_path, monkeypatch):
    scratch = shutil.move(copy.path / "checkpoints", tmp_path / "scratch")
    (copy.path / "checkpoints").symlink_to(scratch)
    copy.saved_states.remove(4)
    rename = os.rename

    def within_one(source, target, **options):
        if len({Path(path).resolve().is_relative_to(scratch) for path in (source, target)}) > 1:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target, **options)

    monkeypatch.setattr(os, "rename", within_one)
    assert same(gz.train(tiny.CONFIG, copy.path).params(4), trained.params(4))
    assert (copy.path / "set-aside/1/checkpoints/params/4").is_dir()


def test_a_match_shows_its_score_on_sigterm(tmp_path, command, capsys, monkeypatch):
    games, new_game = [], AgentPlayer.new_game

    def counted(self, *state):
        games.append(None)
        if len(games) == 9:  # Each side starts one to warm up, and then one for each game.
            os.kill(os.getpid(), signal.SIGTERM)
        new_game(self, *state)

    monkeypatch.setattr(AgentPlayer, "new_game", counted)
    with pytest.raises(SystemExit, match="143"):
        command(
            "match", "random", "random", "--game", "hex:size=3", "--clock", 99, "--sgf", tmp_path / "games"
        )
    assert "3 games, " in capsys.readouterr().err and len(os.listdir(tmp_path / "games")) == 3
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_match_shows_its_score_when_its_games_cannot_be_saved(tmp_path, command, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(matches, "save_games", full)
    words = ["match", "random", "random", "--game", "hex:size=3", "--games", 2, "--json"]
    status, output, errors = command(*words, "--sgf", tmp_path / "games.sgf")
    assert status == 1 and json.loads(output)["games"] == 2 and "No space left" in errors


@pytest.mark.ci
def test_a_read_only_run_is_rated_and_reported(copy, tmp_path, command, read_only):
    ratings = gz.rate(copy, games=40)
    before = read_only(copy.path)
    assert gz.rate(copy, games=40).equals(ratings)
    assert command("report", copy.path, "--out", tmp_path / "report.png")[0] == 0
    assert "--out" in command("report", copy.path)[2] and tiny.contents(copy.path) == before


def test_a_run_may_be_named_like_an_agent_with_options(copy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = copy.params(2)
    copy.path.rename("x:lr=0.1")
    assert same(gz.load_agent("x:lr=0.1@2").params, params)
    assert gz.load_agent("x:lr=0.1").env == envs.Hex(3)
    assert gz.load_agent("x:lr=0.1:simulations=7").search.simulations == 7


@pytest.mark.parametrize(
    "words",
    [
        "train hex5 --out ftp://bucket/run",
        "suite --game hex:size=3 --out s3://bucket",
        "export hex5 --out gs://bucket/model",
        "match random random --game hex:size=3 --sgf gs://bucket/games.sgf",
        "report ftp://bucket/run",
    ],
)
def test_a_url_is_refused_and_makes_no_folder(words, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, errors = command(*words.split())
    assert status == 2 and "is a URL" in errors and not os.listdir()
