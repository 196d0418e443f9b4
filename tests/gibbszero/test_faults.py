"""A full disk and damaged files: a clear message, the last whole state, and nothing good deleted."""

import logging
import shutil
import sys

import psutil
import pytest
import tiny
from playing import same

import gibbszero as gz
from gibbszero.runs.checkpoints import Checkpoints

ZSTD = bytes.fromhex("28b52ffd")


def truncate(folder, largest_only=False):
    """A file of arrays may end in an index that is no longer used, so a lone cut is in its first array."""
    files = sorted((path for path in folder.rglob("*") if path.is_file()), key=lambda p: -p.stat().st_size)
    data = [path for path in files if path.read_bytes().startswith(ZSTD)]
    for path in data[:1] if largest_only else files:
        path.write_bytes(path.read_bytes()[: 64 if largest_only else path.stat().st_size // 2])


def resume(command, run, *flags):
    return command("train", run.path / "config.toml", "--out", run.path, *flags)


def is_as(run, trained):
    return same(run.params(4), trained.params(4)) and tiny.untimed(run) == tiny.untimed(trained)


def test_a_failed_save_stops_the_run_and_loses_nothing(trained, tmp_path, monkeypatch):
    def save(self, generation, *others, save=Checkpoints.save):
        if (self.path.name, generation) == ("state", 3):
            raise OSError("No space left on device")
        save(self, generation, *others)

    with monkeypatch.context() as patch, pytest.raises(gz.TrainingError, match="No space left"):
        patch.setattr(Checkpoints, "save", save)
        gz.train(tiny.CONFIG, tmp_path)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"generation": 4, "ga')
    run = gz.train(tiny.CONFIG, tmp_path)
    assert same(run.params(), trained.params()) and tiny.untimed(run) == tiny.untimed(trained)


def stop_at(generation):
    def stop(row):
        if row["generation"] == generation:
            raise InterruptedError

    return stop


@pytest.mark.parametrize("lost", [False, True])
def test_generations_after_the_newest_state_are_made_again(trained, tmp_path, caplog, lost):
    """That is no fault, unless a state is missing that was due."""
    config, run, seen = tiny.CONFIG.replace({"checkpoints.state_every": 2}), gz.Run(tmp_path), []
    with pytest.raises(InterruptedError):
        gz.train(config, tmp_path, stop_at(3))
    assert run.generations == [0, 1, 2, 3] and run.saved_states.generations() == [0, 2]
    if lost:
        run.saved_states.remove(2)
    with caplog.at_level(logging.WARNING, "gibbszero"):
        gz.train(config.replace({"checkpoints.state_every": 4}), tmp_path, seen.append)
    warnings = [record.getMessage() for record in caplog.records if record.name == "gibbszero"]
    assert ["state of generation 2 is missing" in text for text in warnings] == [True] * lost
    assert [row["generation"] for row in seen] == ([1, 2, 3, 4] if lost else [3, 4])
    assert is_as(run, trained) and run.games(3) == trained.games(3)


@pytest.mark.ci
@pytest.mark.skipif(sys.platform != "linux", reason="limits another process")
def test_a_full_disk_gives_one_line(trained, copy):
    process = tiny.start(copy.path / "config.toml", copy.path, "--generations", 5)
    psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (8192, 8192))
    status, _, errors = tiny.finish(process)
    assert status == 1 and "File too large" in errors.splitlines()[-1] and "Traceback" not in errors
    assert copy.saved_states.generations() == [3, 4]
    copy = gz.train(tiny.CONFIG.replace({"generations": 5}), copy.path)
    assert copy.generations == [0, 1, 2, 3, 4, 5] and same(copy.params(4), trained.params(4))


@pytest.mark.parametrize("largest_only", [False, True])
@pytest.mark.parametrize("kind", ["state", "params"])
def test_a_truncated_checkpoint_is_made_again_from_the_one_before(command, trained, copy, kind, largest_only):
    truncate(copy.path / "checkpoints" / kind / "4", largest_only)
    before = set(tiny.contents(copy.path / "checkpoints/params").values())
    status, _, errors = resume(command, copy)
    assert status == 0 and "Falling back to generation 3" in errors and f"{kind}/4 is damaged" in errors
    assert "NoneType" not in errors
    assert is_as(copy, trained) and copy.saved_states.load(4)["training.updates"] == 16
    assert before <= set(tiny.contents(copy.path).values())


@pytest.mark.parametrize("damage", [truncate, shutil.rmtree])
def test_falling_back_keeps_later_generations_that_it_does_not_make_again(command, trained, copy, damage):
    damage(copy.saved_states.path / "4")
    status, _, errors = resume(command, copy, "--generations", 3)
    aside = gz.Run(copy.path / "set-aside/1")
    assert status == 0 and str(aside.path) in errors and copy.generations == [0, 1, 2, 3]
    assert "Falling back to generation 3" in errors and not copy.games_file(4).exists()
    assert is_as(aside, trained) and aside.games(4) == trained.games(4)


@pytest.mark.parametrize("damage", [truncate, shutil.rmtree])
def test_a_run_without_a_whole_state_never_begins_again(command, copy, damage, tmp_path):
    damage(copy.saved_states.path)
    before = tiny.contents(copy.path)
    status, _, errors = resume(command, copy)
    assert status == 2 and "cannot resume" in errors and "--init-from" in errors and errors.count("\n") == 1
    assert tiny.contents(copy.path) == before
    fork = gz.train(
        tiny.CONFIG.replace({"init_from": copy.path, "init_with": "neither", "generations": 0}),
        tmp_path / "fork",
    )
    assert same(fork.params(0), copy.params(4)) and fork.config.init_with == "neither"


def test_an_agent_falls_back_unless_its_generation_is_named(command, trained, copy, tmp_path):
    truncate(copy.saved_params.path / "4")
    assert same(gz.load_agent(copy.path).params, trained.params(3))
    assert "Falling back to generation 3" in command("grade", f"{copy.path}:simulations=0")[2]
    gz.export(copy, tmp_path / "model")
    assert same(gz.load_agent(tmp_path / "model").params, trained.params(3))
    fork = gz.train(tiny.CONFIG.replace({"init_from": copy.path, "generations": 0}), tmp_path / "fork")
    assert fork.config.init_from == f"{copy.path}@3"
    with pytest.raises(gz.UsageError, match="params/4 is damaged"):
        gz.load_agent(f"{copy.path}@4")


@pytest.mark.parametrize(
    ("cut", "added", "rows"),
    [(0, b'{"generation": 5, "ga', 5), (0, b'{"gene\r\n\r\n', 5), (0, b"\0" * 99, 5), (30, b"", 4)],
)
def test_a_half_written_line_of_metrics(command, trained, copy, cut, added, rows):
    data = (copy.path / "metrics.jsonl").read_bytes()
    (copy.path / "metrics.jsonl").write_bytes(data[: len(data) - cut] + added)
    assert len(copy.metrics) == rows
    status, _, errors = resume(command, copy)
    assert status == 0 and "half-written" in errors and ("Falling back" in errors) == bool(cut)
    assert is_as(copy, trained)


def test_damage_in_the_middle_of_the_metrics_is_named_and_left_alone(command, copy):
    file = copy.path / "metrics.jsonl"
    file.write_text(file.read_text().replace('{"generation": 2', "", 1))
    before = tiny.contents(copy.path)
    status, _, errors = resume(command, copy)
    assert status == 2 and "line 3" in errors and tiny.contents(copy.path) == before


@pytest.mark.parametrize("lost", ["params/4", "params/4 state/4", "state/4"])
def test_whatever_is_left_of_a_generation_is_set_aside(command, trained, copy, lost):
    for name in lost.split():
        shutil.rmtree(copy.path / "checkpoints" / name)
    file, aside = copy.path / "metrics.jsonl", gz.Run(copy.path / "set-aside/1")
    file.write_bytes(file.read_bytes()[: -30 if lost == "state/4" else None])
    status, _, errors = resume(command, copy, "--generations", 3)
    assert status == 0 and "of generation 4" in errors and "missing" in errors
    assert aside.games_file(4).exists() and not copy.games_file(4).exists()
    assert "params" in lost or same(aside.params(4), trained.params(4))


def test_a_run_resumes_without_its_provenance(command, copy):
    (copy.path / "provenance.jsonl").unlink()
    assert resume(command, copy)[0] == 0 and copy.generations[-1] == 4


def test_a_failed_export_can_be_tried_again(trained, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space left.*model"):
        patch.setattr("pathlib.Path.write_text", full)
        gz.export(trained, tmp_path / "model")
    gz.export(trained, tmp_path / "model")
    assert same(gz.load_agent(tmp_path / "model").params, trained.params(4))
