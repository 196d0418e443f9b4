"""The current folder gives up only the modules that are asked for by name."""

import importlib
import json
import sys

import pytest
import tiny

from gibbszero.config.local_modules import LocalModules

TRAP = "open('sprung', 'w').close()\n"
GAME = "import envs\nimport {0}_sizes\nclass Small(envs.Hex):\n    pass\n"


@pytest.fixture
def module(request, tmp_path, monkeypatch):
    """A name that no other test has imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if path not in ("", ".")])
    return request.node.originalname


def write_game(folder, module):
    (folder / f"{module}.py").write_text(GAME.format(module))
    (folder / f"{module}_sizes.py").write_text("import json\njson.loads('0')\n")
    return f"{module}:Small:size=3"


def test_a_named_module_and_its_own_imports_are_found_and_announced(module, tmp_path, command):
    status, _, errors = command(
        "match", "random", "random", "--games", 2, "--game", write_game(tmp_path, module)
    )
    assert status == 0 and f"Importing {tmp_path / module}.py" in errors and f"{module}_sizes.py" in errors


def test_nothing_else_is_found_even_then(module, tmp_path):
    import envs

    (tmp_path / "optional_extra.py").write_text(TRAP)
    with LocalModules(tmp_path).installed():
        envs.from_spec(write_game(tmp_path, module))
        with pytest.raises(ModuleNotFoundError):
            importlib.import_module("optional_extra")


@pytest.mark.parametrize("inside", [True, False], ids=["from the run", "from above it"])
def test_code_inside_a_run_needs_the_flag(module, inside, copy, command, monkeypatch):
    module, run = f"{module}_{inside}", copy.path.rename(copy.path.with_name("theirs"))
    (run / f"{module}.py").write_text(TRAP + "import envs\nclass Small(envs.Hex):\n    pass\n")
    monkeypatch.chdir(run if inside else run.parent)
    words = [
        "match",
        "random",
        "random",
        "--games",
        2,
        "--game",
        f"{'theirs.' * (not inside)}{module}:Small:size=3",
    ]
    status, _, errors = command(*words)
    assert status == 2 and "--trust-code" in errors and not list(copy.path.parent.rglob("sprung"))
    assert command(*words, "--trust-code")[0] == 0 and list(copy.path.parent.rglob("sprung"))


def test_a_suite_cannot_have_a_module_imported(module, tmp_path, command, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{module}.py").write_text(TRAP)
    rows = [{"game": f"{module}:Game"}, {"moves": "a1", "scores": {"1": "b2"}}]
    (tmp_path / "suite.jsonl").write_text("\n".join(map(json.dumps, rows)))
    status, _, errors = command("grade", "random", "--game", "hex:size=3", "--suite", "suite.jsonl")
    assert status == 2 and "cannot have a module imported" in errors and not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    "text", ["# game: {}:Game\na1", '{{"game": "{}:Game", "moves": "a1"}}'], ids=["list", "row"]
)
def test_a_record_cannot_have_a_module_imported(text, module, tmp_path, command, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{module}.py").write_text(TRAP)
    (tmp_path / "record").write_text(text.format(module))
    for words in (["analyze", "record", "random"], ["play", "random", "--from", "record"]):
        status, _, errors = command(*words)
        assert status == 2 and "cannot have a module imported" in errors
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    "words",
    ["analyze record {}:Mine", "play random {}:Mine --from record --delay 0"],
    ids=["analyze", "play"],
)
def test_a_record_may_name_a_game_in_its_agents_module(words, module, tmp_path, command):
    module = f"{module}_{words.split()[0]}"
    (tmp_path / "record").write_text(f"# game: {write_game(tmp_path, module)}\nb1 a1 b2 a2 b3")
    with (tmp_path / f"{module}.py").open("a") as file:
        file.write("from agents.baselines import RandomAgent\nclass Mine(RandomAgent):\n    pass\n")
    status, output, errors = command(*words.format(module).split())
    assert status == 0 and ("5 moves" if "analyze" in words else "Black wins") in output, errors


@pytest.mark.slow
def test_a_report_in_a_colleagues_folder_runs_none_of_its_files(copy, monkeypatch):
    for name in ("pyarrow", "cloudpickle", "numexpr", "argparse"):
        (copy.path / f"{name}.py").write_text(TRAP)
    monkeypatch.chdir(copy.path)
    status, _, errors = tiny.finish(
        tiny.launch([sys.executable, "-m", "gibbszero", "report", ".", "--no-elo"])
    )
    assert status == 0 and not (copy.path / "sprung").exists(), errors


@pytest.mark.slow
def test_a_sweeps_workers_find_the_same_modules_and_no_others(module, tmp_path, command):
    (tmp_path / "cloudpickle.py").write_text(TRAP)
    (tmp_path / "pyarrow.py").write_text(TRAP)
    (tmp_path / "study.toml").write_text(
        f'game = "{write_game(tmp_path, module)}"\ngenerations = 0\nself_play.games = 4\nnetwork.blocks = 0'
    )
    status, output, errors = command("sweep", "study.toml", "--out", "out")
    assert status == 0 and "1 trained" in output and not (tmp_path / "sprung").exists(), errors
