"""Results follow what is in a run's folder now, and an edit to its inputs is noticed."""

import importlib
import os
import shutil
import sys

import pytest
import tiny
from playing import same

import envs
import gibbszero as gz
from gibbszero.evaluation.arena.ledger import identity
from gibbszero.evaluation.grading.suite import find_suite
from gibbszero.runs import edits


def fork(source, out, generations):
    return gz.train(tiny.CONFIG.replace({"init_from": source, "generations": generations}), out)


def test_a_chain_of_forks_goes_on_as_the_first_run_did(trained, tmp_path):
    run = gz.train(tiny.CONFIG.replace({"generations": 1}), tmp_path / "0")
    for number in "123":  # Each from the config that its source saved.
        run = gz.train(run.config.replace({"init_from": str(run.path)}), tmp_path / number)
    assert run.config.init_offset == 2 and same(run.params(), trained.params(4))


def test_what_a_fork_took_from_its_own_source_does_not_limit_its_forks(trained, tmp_path):
    changes = {"init_from": f"{trained.path}@1", "init_with": "neither", "generations": 2}
    source = gz.train(tiny.CONFIG.replace(changes), tmp_path / "source")
    config = source.config.replace({"init_from": f"{source.path}@1", "generations": 1})
    assert same(gz.train(config, tmp_path / "fork").params(1), source.params(2))
    assert tiny.CONFIG.replace(changes).replace({"init_from": "another"}).init_with == "neither"


@pytest.mark.ci
def test_a_fork_of_a_fork_whose_config_has_no_offset_resumes_as_it_began(trained, tmp_path, command):
    first = fork(f"{trained.path}@3", tmp_path / "first", 1)
    config = tiny.CONFIG.replace({"init_from": f"{first.path}@1", "generations": 2})
    whole = gz.train(config.replace({"init_offset": 0}), tmp_path / "whole")
    old = gz.train(config.replace({"init_offset": 0, "generations": 1}), tmp_path / "old")
    saved = old.path / "config.toml"
    saved.write_text(saved.read_text().replace("init_offset = 0\n", ""))
    assert command("train", saved, "--out", tmp_path / "again", "--generations", 2)[0] == 0
    assert same(gz.train(config, old.path).params(2), whole.params(2))
    assert same(gz.load_run(tmp_path / "again").params(2), whole.params(2))
    assert not same(gz.train(config, tmp_path / "new").params(2), whole.params(2))


@pytest.mark.ci
def test_a_report_draws_the_ratings_of_a_run_that_was_copied_over_the_last(copy, tmp_path):
    before = gz.rate(copy, games=40).elo.tolist()
    other = gz.train(tiny.CONFIG.replace({"seed": 1}), tmp_path / "other")
    shutil.copytree(other.path, copy.path, dirs_exist_ok=True)
    drawn = {axis.get_title(): axis for axis in gz.report(copy.path).axes}["Elo, with 95% intervals"]
    assert drawn.lines[0].get_ydata().tolist() == gz.rate(other, games=40).elo.tolist() != before


@pytest.fixture
def edited(tmp_path, monkeypatch):
    """Imports a user's game afresh, with this text in a module that the game's own imports."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "house.py").write_text(
        "import envs\nfrom house_rules import PLANES\nclass Game(envs.Hex):\n"
        "    def observe(self, state):\n        return super().observe(state)[..., :PLANES]\n"
        "    def canonical(self, observation):\n        return observation, None\n"
    )

    def load(rules):
        (tmp_path / "house_rules.py").write_text(rules)
        for name in ("house", "house_rules"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        importlib.invalidate_caches()
        return tiny.CONFIG.replace({"game": "house:Game:size=3", "generations": 0, "grading.suite": "none"})

    return load


def test_an_edit_to_a_users_code_changes_its_players_and_a_comment_does_not(edited, trained):
    agent = gz.load_agent(trained.path)
    texts = "PLANES = 4", "PLANES=4  # All.\r\n", "PLANES = 3"
    names = [identity(agent.replace(env=edited(text).game)) for text in texts]
    assert names[0] == names[1] != names[2] and not edits.code_of(tiny.CONFIG)


@pytest.mark.slow
def test_a_game_that_was_edited_to_a_new_shape_is_refused(edited, tmp_path, command):
    out = gz.train(edited("PLANES = 4"), tmp_path / "run").path
    edited("PLANES = 3")
    for name in ("rate", "report"):
        status, _, errors = command(name, out)
        assert status == 2 and "observations of shape (3, 3, 3)" in errors


@pytest.mark.ci
def test_a_run_keeps_its_suite_and_resumes_from_any_folder(tmp_path, command, monkeypatch, trained):
    monkeypatch.chdir(tmp_path)
    shutil.copy(find_suite(envs.Hex(3), "tuning").name, "mine.jsonl")
    out = gz.train(
        tiny.CONFIG.replace({"grading.suite": "mine.jsonl", "generations": 1}), "run"
    ).path.absolute()
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    resume = ["train", out / "config.toml", "--out", out, "--generations"]
    assert command(*resume, 2)[0] == command(*resume, 3, "--grading.suite", "../mine.jsonl")[0] == 0
    monkeypatch.chdir(tmp_path)
    shutil.copy(find_suite(envs.Hex(3), "reporting").name, "mine.jsonl")
    assert "The suite mine.jsonl has changed" in command(*resume, 4)[2]
    assert tiny.untimed(gz.load_run(out)) == tiny.untimed(trained)
    (out / "suite.jsonl").unlink()
    assert "the suite has changed" in command(*resume, 5)[2]
