"""Who may take an accelerator. Starting JAX's backends takes it, so tests use fresh processes."""

import argparse
import sys

import pytest
import tiny

from gibbszero.cli import hardware
from gibbszero.cli.commands import COMMANDS

PGX_STUDY = """
preset = "hex5"
game = "pgx:tic_tac_toe"
generations = 0
seeds = [0]
[arms.only]
"""


def passes(code):
    """Runs the code beside a mock accelerator."""
    variables = {name: value for name, value in tiny.environment().items() if name != "JAX_PLATFORMS"}
    start = "import jax, spying, gibbszero as gz\nfrom gibbszero.cli import main\n"
    status, _, errors = tiny.finish(tiny.launch([sys.executable, "-c", start + code], variables))
    assert status == 0, errors


@pytest.mark.ci
def test_reading_a_config_or_asking_for_the_cpu_leaves_the_accelerator_alone():
    passes("""
import pickle, pytest
from gibbszero.hardware.devices import find_devices
from gibbszero.config.files import to_toml
for name in gz.preset_names():
    to_toml(gz.preset(name).checked())
config = pickle.loads(pickle.dumps(gz.preset("hex5", {"game": "pgx:tic_tac_toe"}).checked()))
assert "tic_tac_toe" in to_toml(config)
assert len(find_devices("cpu", 2)) == 2 and not spying.starts
assert jax.jit(config.game.init)(jax.random.key(0)).steps == 0  # pgx is first imported inside a trace.
assert not config.game.step(config.game.init(jax.random.key(0)), 4).over and not spying.starts
with pytest.raises(gz.UsageError, match="mock TPU is busy"):
    find_devices("tpu")
""")


@pytest.mark.ci
def test_a_command_that_does_not_train_leaves_it_alone():
    passes("""
assert main(["match", "random", "random", "--game", "hex:size=3", "--games", "2"]) == 0 and not spying.starts
""")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status", "takes"),
    [
        ("report {run} --no-elo --out {tmp}/report.png", 0, False),
        ("grade {run}:simulations=0", 0, False),
        ("play random random --game hex:size=3 --delay 0", 0, False),
        ("grade {run} --platform tpu", 2, True),
        ("train {run}/config.toml --out {tmp}/run --generations 0", 0, True),
        ("train {run}/config.toml --out {tmp}/run --generations 0 --platform cpu", 0, False),
    ],
)
def test_only_training_takes_it_unasked(trained, tmp_path, words, status, takes):
    words = words.format(run=trained.path, tmp=tmp_path).split()
    passes(f"assert (main({words}), bool(spying.starts)) == {(status, takes)}")


@pytest.mark.slow
def test_a_sweeps_parent_takes_no_device(tmp_path):
    (study := tmp_path / "study.toml").write_text(PGX_STUDY)
    passes(f"""
assert gz.sweep({str(study)!r}, {str(tmp_path / "out")!r}, platform="cpu").trained and not spying.starts
""")


@pytest.mark.slow
def test_a_game_that_starts_jax_as_it_is_imported_still_gets_its_devices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "eager.py").write_text("import envs, jax\njax.numpy.zeros(1)\nclass Hex(envs.Hex): pass")
    flags = ["--game", "eager:Hex", "--game.size", 3, "--devices", 2, "--generations", 0]
    status, _, errors = tiny.finish(tiny.start(tiny.config_file(tmp_path), "run", *flags))
    assert status == 0, errors


@pytest.mark.parametrize("name", sorted(set(COMMANDS) - {"train", "sweep", "tune", "compile"}))
def test_other_commands_keep_to_the_cpu_unless_the_user_chose(name, monkeypatch):
    arguments = argparse.Namespace(command=name)
    monkeypatch.delenv("JAX_PLATFORMS")
    assert hardware.jax_options(arguments) == {"jax_platforms": "cpu"}
    monkeypatch.setenv("JAX_PLATFORMS", "cuda,cpu")
    assert hardware.jax_options(arguments) == {}
