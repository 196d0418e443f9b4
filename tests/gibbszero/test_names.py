"""One rule for a name, whether it is loaded as an agent or forked."""

import shutil
from pathlib import Path

import pytest
import tiny
from playing import same

import gibbszero as gz
from gibbszero.assembly import state_shapes
from gibbszero.runs.forking import read_fork
from gibbszero.runs.model_files import SHIPPED, read_model

ADVICE = r"write shipped:hex5 for the model, or \./hex5 for the folder"
LIKE_SHIPPED = gz.preset("hex5", {"network.channels": 32})


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def forked(config, name):
    config = config.replace({"init_from": name})
    return read_fork(config, state_shapes(gz.make_learner(config)))


@pytest.mark.parametrize("kind", ["run", "model", "agent"])
def test_a_name_that_means_two_things_is_refused(kind, trained, command):
    if kind == "run":
        shutil.copytree(trained.path, "hex5")
    else:
        gz.export(trained if kind == "model" else gz.load_agent(trained.path), "hex5")
    with pytest.raises(gz.UsageError, match=ADVICE):
        gz.load_agent("hex5:simulations=0")
    with pytest.raises(gz.UsageError, match=ADVICE):
        forked(tiny.CONFIG, "hex5")
    with pytest.raises(gz.UsageError, match=ADVICE):
        gz.export("hex5", "exported")
    status, _, errors = command("match", "hex5", "random")
    assert status == 2 and "shipped:hex5" in errors and errors.count("\n") == 1
    for name in "./hex5", Path("hex5"):
        assert same(gz.load_agent(name).params, trained.params())
    assert same(gz.load_agent("shipped:hex5:simulations=0").params, read_model(SHIPPED / "hex5")[1])


def test_each_can_be_forked_and_a_generation_means_the_run(trained):
    shutil.copytree(trained.path, "hex5")
    assert same(forked(tiny.CONFIG, "./hex5").params, trained.params())
    assert same(forked(tiny.CONFIG, "hex5@3").params, trained.params(3))
    assert same(gz.load_agent("hex5@3").params, trained.params(3))
    assert same(forked(LIKE_SHIPPED, "Shipped:HEX5").params, read_model(SHIPPED / "hex5")[1])


def test_a_folder_without_parameters_does_not_hide_a_shipped_model(trained):
    shutil.copytree(trained.path, "runs/hex5")
    Path("hex5").mkdir()
    Path("hex5/config.toml").write_text('preset = "hex5"')
    fork = forked(LIKE_SHIPPED, "hex5")
    assert fork.config.init_from == "shipped:hex5" and same(fork.params, gz.load_agent("hex5").params)


@pytest.mark.parametrize("name", ["shipped:hex6", "shipped:hex5@8"])
def test_only_shipped_models_have_the_prefix(name):
    with pytest.raises(gz.UsageError, match="is not a shipped model: choose from"):
        gz.load_agent(name)


@pytest.mark.parametrize("saved", ["hex5", "shipped:hex5"])
def test_a_fork_resumes_after_its_sources_name_has_come_to_mean_two_things(saved, trained, copy):
    """Earlier versions saved the bare name."""
    file = copy.path / "config.toml"
    file.write_text(file.read_text().replace('init_from = ""', f'init_from = "{saved}"\ninit_offset = 0'))
    shutil.copytree(trained.path, "hex5")
    for generation, name in enumerate(["hex5", "shipped:hex5"], trained.generations[-1] + 1):
        run = gz.train(tiny.CONFIG.replace({"init_from": name, "generations": generation}), copy.path)
        assert run.generations[-1] == generation and run.config.init_from == saved
    with pytest.raises(gz.UsageError, match="conflict"):
        gz.train(tiny.CONFIG.replace({"init_from": "hex5@2"}), copy.path)
