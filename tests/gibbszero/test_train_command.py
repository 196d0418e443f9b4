import jax
import pytest
import tiny

import gibbszero as gz
from gibbszero.runs.claiming import claim


@pytest.fixture
def nothing_compiles():
    compiled = []

    def listen(event, duration, **_):
        compiled.extend([event] if "backend_compile" in event else [])

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield
    jax.monitoring.unregister_event_duration_listener(listen)
    assert not compiled


def test_flags_reach_the_config_and_each_generation_gets_a_plain_line(command, tmp_path):
    flags = [
        "--generations=2",
        "--search.softmax_temp",
        "1.5",
        "--search.random-moves",
        "3",
        "--game.swap",
        "False",
    ]
    status, output, _ = command("train", tiny.config_file(tmp_path), "--out", tmp_path / "run", *flags)
    changes = {"generations": 2, "search.softmax_temp": 1.5, "search.random_moves": 3}
    assert status == 0 and gz.load_run(tmp_path / "run").config == tiny.CONFIG.replace(changes)
    assert [line.split()[0] for line in output.splitlines()[:3]] == ["gen", "1", "2"] and "\x1b" not in output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("hex6", "unknown preset 'hex6'"),
        ("missing.toml", "cannot read missing.toml"),
        ("hex5 --search.softmax-tmp 2", "did you mean --search.softmax-temp"),
        ("hex5 --search.softmax-temp 0", "softmax_temp must be"),
        ("hex5 --search.softmax-temp nan", "not nan"),
        ("hex5 --seconds inf", "not inf"),
        ("hex5 --generations -1", "generations must be"),
        ("hex5 --seed 1.5", "whole number"),
        ("hex5 --search.kind uct", "gumbel or puct"),
        ("hex5 --game.komi 3", "no option 'komi'"),
        ("hex5 --search.kind puct --search.backend mctx", "cannot honour"),
        ("hex5 --training.updates 5 --training.updates-per-call 2", "must be a multiple"),
        ("hex5 --learner nowhere:Learner", "No module named 'nowhere'"),
        ("hex5 --learner agents.learning.learner:Learner", "lacks initialise"),
        ("hex5 --network.name flax.linen:Dense", "needs the fields"),
        ("hex5 --init-from nowhere@3", "not a run folder"),
        ("hex5 --grading.suite missing.jsonl", "cannot read missing.jsonl"),
        ("hex5 --grading.suite reporting", "kept for"),
        ("hex5 --platform tpu", "no tpu device"),
        ("hex5 --devices 999", "devices must be"),
        ("go9 --self-play.games 16000000 --search.simulations 99999", "GiB for search trees"),
        ("hex5 --training.window 100000 --self-play.moves 10000", "GiB for replay"),
    ],
)
def test_a_mistake_exits_with_2_and_changes_nothing(command, tmp_path, nothing_compiles, words, cause):
    if "tpu" in words and jax.default_backend() == "tpu":
        pytest.skip("there is a TPU")
    status, _, errors = command("train", *words.split(), "--out", tmp_path / "run")
    assert status == 2 and cause in errors and errors.count("\n") == 1
    assert not (tmp_path / "run").exists()


def refusal(command, folder, *words):
    before = tiny.contents(folder)
    status, _, errors = command("train", *words, "--out", folder)
    assert status == 2 and tiny.contents(folder) == before
    return errors


def test_a_conflicting_config(command, copy, nothing_compiles):
    assert "seed is 0 there and 1 here" in refusal(command, copy.path, copy.path / "config.toml", "--seed", 1)


@pytest.mark.parametrize("name", ["notes.txt", "config.toml"])
def test_a_folder_that_holds_something_else(command, tmp_path, nothing_compiles, name):
    (tmp_path / name).write_text('# Mine.\npreset = "hex5"\n')
    assert "not a run folder" in refusal(command, tmp_path, "hex5")
    assert command("train", "hex5", "--out", tmp_path / name)[0] == 2


def test_a_folder_in_use(command, copy, nothing_compiles):
    with claim(copy.path):
        assert "another process" in refusal(command, copy.path, copy.path / "config.toml", "--generations", 9)


def test_a_fork_into_another_network(command, trained, tmp_path, nothing_compiles):
    assert "does not fit" in refusal(command, tmp_path, "hex5", "--init-from", trained.path)
