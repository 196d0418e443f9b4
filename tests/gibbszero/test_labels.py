"""Every printed result names what it measured."""

import json
import shutil
from pathlib import Path

import pytest

import envs
import gibbszero as gz
from gibbszero.evaluation.grading.labels import pinned, search_label, was_held_out
from gibbszero.evaluation.grading.suite import Suite, find_suite
from gibbszero.players import loading

SAVED = Path(__file__).parent / "saved_runs"
RUN = SAVED / "format-1/npz"


def edited(folder, old, new):
    config = shutil.copytree(RUN, folder) / "config.toml"
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))
    return str(folder)


def test_a_runs_name_gets_its_generation_and_no_other_name_changes():
    assert pinned(f"{RUN}/") == f"{RUN}@1" and pinned(f"{RUN}:simulations=2") == f"{RUN}@1:simulations=2"
    exported = str(SAVED / "export-format-1/searching")
    for name in (f"{RUN}@0", "hex5", exported, "random", "parts:Nth:n=1", "gtp:engine a:b=1,c", "nowhere"):
        assert pinned(name) == name


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("random:temperature=0.5", "none, sampled at temperature 0.5"),
        ("rollout", "simulations=200, exploration=0.7"),
        ("perfect", "the exact solver"),
    ],
)
def test_a_baselines_search_is_named(name, label):
    assert search_label(gz.load_agent(name, "hex:size=3")) == label


def test_positions_are_held_out_only_if_every_run_in_the_line_held_them_out(tmp_path):
    suite = find_suite(envs.Hex(3), "reporting")
    loose = edited(tmp_path / "loose", "hold_out = true", "hold_out = false")
    fork = edited(tmp_path / "fork", 'init_from = ""', f'init_from = "{loose}@1"')
    orphan = edited(tmp_path / "orphan", 'init_from = ""', f'init_from = "{tmp_path}/gone@1"')
    found = [was_held_out(name, suite) for name in (str(RUN), loose, fork, orphan, "random")]
    assert found == [True, False, False, None, None]
    assert was_held_out(str(RUN), Suite(suite.game, [[0, 1]], suite.scores[:1])) is False
    assert was_held_out("hex5", find_suite(envs.Hex(5), "reporting")) is False


@pytest.mark.ci
def test_grade_names_the_agent_its_search_and_the_suite(command, tmp_path):
    found = json.loads(command("grade", f"{RUN}:simulations=0", "--json")[1])
    expected = [f"{RUN}@1:simulations=0", "none", "reporting", True]
    assert [found[key] for key in ("agent", "search", "suite", "held_out")] == expected
    loose = edited(tmp_path / "loose", "hold_out = true", "hold_out = false")
    lines = dict(line.split(None, 1) for line in command("grade", f"{loose}:simulations=0")[1].splitlines())
    assert lines["held_out"].startswith("no") and lines["suite"] == "reporting"


@pytest.mark.ci
def test_match_names_both_searches_and_the_openings(command):
    words = "match", f"{RUN}:simulations=2", "random", "--games", 2, "--opening-moves", 2
    found = json.loads(command(*words, "--json")[1])
    assert (found["agent"], found["agent_search"]) == (f"{RUN}@1:simulations=2", "gumbel, 2 simulations")
    last = "Search: gumbel, 2 simulations; against none. Openings: random, of length 2, seed 0."
    assert command(*words)[1].splitlines()[-1] == last


@pytest.mark.ci
def test_a_match_labels_the_agents_that_played_and_loads_each_once(command, monkeypatch):
    loaded, make = [], loading._untrained
    monkeypatch.setattr(loading, "_untrained", lambda name, *rest: loaded.append(name) or make(name, *rest))
    flags = "--game", "hex:size=3", "--games", 2, "--temperature", 0.5, "--json"
    found = json.loads(command("match", "random", "random:temperature=2", *flags)[1])
    assert found["agent_search"] == found["opponent_search"] == "none, sampled at temperature 0.5"
    assert loaded == ["random", "random"]


@pytest.mark.ci
def test_analyze_names_the_generation_and_its_search(command, tmp_path):
    (tmp_path / "game.txt").write_text("a1")
    words = "analyze", tmp_path / "game.txt", f"{RUN}:simulations=0"
    assert command(*words)[1].startswith(f"Agent: {RUN}@1:simulations=0. Search: none.\n")
    found = json.loads(command(*words, "--json")[1])
    assert (found["agent"], found["search"]) == (f"{RUN}@1:simulations=0", "none")


@pytest.mark.ci
def test_exploit_names_the_agent_its_search_and_the_budget(command, tmp_path):
    output = command("exploit", f"{RUN}:simulations=0", "--budget", 5)[1]
    assert f"Agent: {RUN}@1:simulations=0. Game: hex:size=3,swap=false. Search: none. Budget: 5." in output
    run = shutil.copytree(RUN, tmp_path / "run")
    rows = json.loads(command("exploit", run, "--every", 1, "--budget", 5, "--json")[1])
    assert {(row["agent"], row["search"], row["budget"]) for row in rows} == {(str(run), "none", 5)}


@pytest.mark.ci
@pytest.mark.parametrize("path", [RUN, SAVED / "sweep-format-1/population"], ids=["run", "sweep"])
def test_rate_names_the_search_and_the_matches(path, command, tmp_path):
    words = "rate", shutil.copytree(path, tmp_path / "rated"), "--games", 8
    assert "Search: none. Matches: 8 games each" in command(*words)[1].splitlines()[0]
    found = json.loads(command(*words, "--json")[1])
    assert {row["search"] for row in (found if path == RUN else found["arms"])} == {"none"}


@pytest.mark.ci
def test_solve_names_the_position_and_the_solver(command):
    found = json.loads(command("solve", "--game", "hex:size=3", "a1", "--json")[1])
    assert (found["moves"], found["solver"]) == (["a1"], "HexLengths")
