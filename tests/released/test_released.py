"""Every name of every release is where it was, and takes the calls that it took. Never remake their files."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
from interface import arguments, imported

import gibbszero as gz
from envs.released import MOVED

HERE = Path(__file__).parent


def fits(old, new):
    """Whether every call that the old arguments allowed still means the same."""
    if old is None or new is None:
        return old is None
    names = [name.strip("*=") for name in new]
    for place, given in enumerate(old):
        name = given.strip("*=")
        if name not in names:
            if not (given.startswith("*") and "**" in new):
                return False
            continue
        now = new[names.index(name)]
        moved = not given.startswith("*") and (now.startswith("*") or names.index(name) != place)
        if moved or (given.endswith("=") and not now.endswith("=")):
            return False
    return all(
        now.endswith("=") or now == "**" or now.strip("*") in {n.strip("*=") for n in old} for now in new
    )


@pytest.mark.parametrize(
    ("new", "allowed"),
    [("a b= *c= d=", True), ("a b= c=", True), ("b= a *c=", False), ("a b *c=", False), ("a b=", False)],
)
def test_the_comparison_tells_a_break_from_an_addition(new, allowed):
    assert fits(["a", "b=", "*c="], new.split()) == allowed and not fits(["a"], ["a", "b"])


@pytest.mark.parametrize("release", sorted(HERE.glob("*.json")), ids=lambda path: path.stem)
def test_every_released_name_is_at_its_old_path_with_its_arguments(release):
    broken = []
    for path, old in json.loads(release.read_text()).items():
        module, _, name = path.partition(":")
        name, _, member = name.partition(".")
        try:
            found = getattr(imported(module, name), member) if member else imported(module, name)
        except (ImportError, AttributeError) as error:
            broken.append(f"{path}: {error}")
        else:
            if not fits(old, arguments(found)):
                broken.append(f"{path}: {old} is now {arguments(found)}")
    assert not broken, "\n".join(broken)


def test_an_old_path_gives_the_very_same_module():
    for old, new in (MOVED | {"gibbszero.arena.elo": "gibbszero.evaluation.arena.elo"}).items():
        assert importlib.import_module(old) is importlib.import_module(new)
        assert importlib.import_module(new).__spec__.name == new


@pytest.mark.parametrize("path", ["agents.settings.search", "gibbszero.config_files", "envs.specs"])
def test_an_old_path_may_be_the_first_import_and_still_needs_no_jax(path):
    script = f"import sys, {path}; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], env=tiny.environment()).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["PlayoutCap", "EarlierStarts", "ScoreTarget"])
def test_the_released_trials_train(name, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(HERE.parents[1] / "experiments" / "efficiency")
    run = gz.train(tiny.CONFIG.replace({"learner": f"trials:{name}", "game": "go:size=3"}), tmp_path / "run")
    assert run.metrics.loss.iloc[-1] > 0 and ("score_loss" in run.metrics) == (name == "ScoreTarget")
