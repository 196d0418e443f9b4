"""Each example in experiments/ideas is short, uses public names alone, and sweeps a setting of its own."""

import ast
import importlib
import tomllib
from pathlib import Path

import pytest
import tiny
import tomli_w
from playing import same

import gibbszero as gz
from gibbszero.config.settings import flatten

IDEAS = Path(__file__).parents[2] / "experiments" / "ideas"
STUDIES = sorted(path.stem for path in IDEAS.glob("*.toml"))


@pytest.mark.parametrize("path", sorted(IDEAS.glob("*.py")), ids=lambda path: path.stem)
def test_an_idea_takes_thirty_lines_of_public_names(path):
    assert len(path.read_text().splitlines()) <= 30 and path.stem in STUDIES
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] in ("envs", "agents", "gibbszero"):
            assert {alias.name for alias in node.names} <= set(importlib.import_module(node.module).__all__)
        assert not (isinstance(node, ast.Attribute) and node.attr.startswith("_")) or node.attr == "_replace"


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_its_own_setting_changes_a_run(name, command, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(IDEAS)
    study = tomllib.loads((IDEAS / f"{name}.toml").read_text()) | {"seeds": [0], "generations": 3}
    for setting, value in tiny.CONFIG.flat().items():
        table, _, leaf = setting.rpartition(".")
        if table in ("game", "network", "self_play", "training"):
            study.setdefault(table, {}).setdefault(leaf, value)
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study))
    for cell in (0, 1):
        assert command("sweep", tmp_path / "study.toml", "--out", tmp_path / "out", "--cell", cell)[0] == 0
    first, second = gz.sweep_runs(tmp_path / "out").values()
    assert same(first.params(0), second.params(0)) and not same(first.params(3), second.params(3))
    table = gz.load_sweep(tmp_path / "out")
    [setting] = flatten(study["grid"])
    assert table.groupby(setting).ngroups == 2 and table.loss[table.generation == 3].notna().all()
