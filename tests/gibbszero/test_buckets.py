"""Runs and sweeps in an emulated bucket, from machines that vanish."""

import itertools
import os
import shutil
import sys
import threading

import pytest
import tiny
from playing import same
from watching import free_port, on_loopback, wait_for

import gibbszero as gz
from gibbszero import files
from gibbszero.buckets import mirror, places
from gibbszero.config.files import to_toml

pytest.importorskip("moto")
URL = "s3://bucket/runs/a b=1,2"


@pytest.fixture
def emulator(monkeypatch):
    from emulator import Emulator

    monkeypatch.setattr(files, "LEASE_SECONDS", 1.5)
    monkeypatch.setitem(places._RETRIES, "max_retries", 0)
    with (server := Emulator()).serving() as endpoint:
        monkeypatch.setenv("AWS_ENDPOINT", endpoint)
        yield server


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Moves to a machine with an empty disk, or back to one by its number."""
    numbers = itertools.count()

    def move(number=None):
        monkeypatch.setenv(
            "XDG_CACHE_HOME", str(tmp_path / f"disk{next(numbers) if number is None else number}")
        )

    move()
    return move


def test_a_run_resumes_and_is_read_on_other_machines(emulator, machine, trained, command, tmp_path):
    gz.train(tiny.CONFIG.replace({"generations": 2}), URL)
    machine()
    gz.train(tiny.CONFIG, URL)
    machine(0)
    run = gz.load_run(URL)
    assert same(run.params(), trained.params()) and tiny.untimed(run) == tiny.untimed(trained)
    assert run.games(3) == trained.games(3)
    assert sorted(key[-5:] for key in emulator.bucket.keys if "/state/" in key) == ["3.npz", "4.npz"]
    machine()
    assert command("report", URL, "--no-elo", "--out", tmp_path / "report.png")[0] == 0
    fork = gz.train(tiny.CONFIG.replace({"init_from": f"{URL}@3", "generations": 1}), tmp_path / "fork")
    assert same(fork.params(), trained.params())


def test_a_second_writer_is_refused_and_one_that_was_replaced_stops(emulator, machine):
    with mirror.writing(first := places.local(URL)) as copy:
        machine()
        with pytest.raises(gz.UsageError, match="in use"):
            gz.train(tiny.CONFIG, URL)
        mine = copy._lease
        with mine._lock, mirror.writing(places.local(URL)):  # The first is frozen, and its lease lapses.
            pass
        (first / "metrics.jsonl").write_text("stale")
        with pytest.raises(gz.TrainingError, match="taken over"):
            copy.upload()
    assert not any(key.endswith("metrics.jsonl") for key in emulator.bucket.keys)


def test_an_outage_is_waited_out_and_a_longer_one_loses_nothing(
    emulator, machine, trained, monkeypatch, caplog
):
    refusals = iter([True, True])
    emulator.fault = lambda method, path: path.endswith("params/1.npz") and next(refusals, False)
    gz.train(tiny.CONFIG.replace({"generations": 1}), URL)
    assert caplog.text.count("again in") == 2

    monkeypatch.setattr(mirror, "OUTAGE_SECONDS", 0.0)
    emulator.fault = lambda method, path: path.endswith("params/3.npz")
    with pytest.raises(gz.TrainingError, match="same command on this machine"):
        gz.train(tiny.CONFIG, URL)
    emulator.fault, told = None, []
    assert gz.load_run(URL).generations[-1] == 3
    gz.train(tiny.CONFIG, URL, told.append)
    machine()
    assert [row["generation"] for row in told] == [4] and tiny.untimed(gz.load_run(URL)) == tiny.untimed(
        trained
    )


def write(copy, text, url=URL, upload=True):
    for name in ("config.toml", "metrics.jsonl"):
        (places.local(url) / name).write_text(text)
    if upload:
        copy.upload()


def metrics():
    mirror.fetch_run(places.local(URL), "all")
    return (places.local(URL) / "metrics.jsonl").read_text()


def test_what_is_not_uploaded_outlives_a_start_that_fails(emulator, machine):
    with mirror.writing(path := places.local(URL)) as copy:
        write(copy, "old")
        write(copy, "newer", upload=False)
    emulator.fault = lambda method, path: path.rstrip("/") == "/bucket"  # Listing.
    with pytest.raises(gz.UsageError, match="cannot reach"), mirror.writing(path):
        pass
    emulator.fault = None
    assert metrics() == "newer"


def test_a_disk_that_is_restored_from_a_snapshot_gives_way_to_the_bucket(emulator, machine, tmp_path):
    with mirror.writing(places.local(URL)) as copy:
        write(copy, "old")
        shutil.copytree(tmp_path / "disk0", tmp_path / "disk1")
        write(copy, "newer")
    machine(1)
    with mirror.writing(places.local(URL)) as copy:
        copy.upload()
    machine(2)
    assert metrics() == "newer"


def test_deleting_the_copy_during_training_deletes_nothing_in_the_bucket(emulator, machine):
    with mirror.writing(path := places.local(URL)) as copy:
        write(copy, "old")
        shutil.rmtree(path)
        path.mkdir()
        with pytest.raises(gz.TrainingError, match="was deleted"):
            copy.upload()
    assert metrics() == "old"


def test_a_writer_that_is_replaced_during_an_upload_goes_no_further(emulator, machine):
    def replace(method, path):
        if path.endswith("config.toml") and method == "PUT":
            emulator.fault = None
            machine()
            with copy._lease._lock, mirror.writing(places.local(URL)):
                pass

    with mirror.writing(places.local(URL)) as copy:
        emulator.fault = replace
        with pytest.raises(gz.TrainingError, match="taken over"):
            write(copy, "stale")
    assert not any(key.endswith("metrics.jsonl") for key in emulator.bucket.keys)


def test_a_fetch_keeps_measures_and_a_failed_one_keeps_the_metrics(emulator, machine):
    with mirror.writing(path := places.local(URL)) as copy:
        (elo := path / "measures" / "elo.jsonl").parent.mkdir()
        elo.write_text("first")
        write(copy, "old")
    elo.write_text("second")
    machine()
    with mirror.writing(places.local(URL)) as copy:
        write(copy, "newer")
    machine(0)
    emulator.fault = lambda method, path: path.endswith("metrics.jsonl")
    with pytest.raises(gz.UsageError, match="cannot reach"):
        metrics()
    emulator.fault = None
    assert (path / "metrics.jsonl").read_text() == "old"
    assert metrics() == "newer" and elo.read_text() == "second"


def test_a_folder_above_a_run_is_not_fetched_over_it(emulator, machine):
    with mirror.writing(places.local(URL)) as copy:
        write(copy, "old")
        write(copy, "newer", upload=False)
    with pytest.raises(gz.UsageError, match="not a run folder"):
        gz.load_run("s3://bucket/runs")
    assert metrics() == "newer"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("s3://absent/run", "cannot reach"),
        ("s3://bucket", "a folder in a bucket"),
        ("s3://bucket/../x", "a folder"),
    ],
)
def test_a_wrong_url_is_named(emulator, machine, command, url, cause):
    status, _, errors = command("train", "hex5", "--out", url)
    assert status == 2 and cause in errors and errors.count("\n") == 1


def launch(tmp_path, disk, *words):
    script = "import sys, gibbszero.files as f, gibbszero.cli as c; f.LEASE_SECONDS = 6; "
    script += "sys.exit(c.main(sys.argv[1:]))"
    variables = tiny.environment() | {"XDG_CACHE_HOME": str(tmp_path / disk)}
    return tiny.launch([sys.executable, "-c", script, *map(str, words)], variables)


@pytest.mark.slow
@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=on_loopback)])
def test_a_run_that_is_killed_mid_upload_resumes_on_new_machines(emulator, machine, tmp_path, processes):
    def start(disks, out):
        address = f"127.0.0.1:{free_port()}"
        flags = [
            ["--coordinator", address, "--processes", 2, "--process-id", n] * (processes > 1)
            for n in range(processes)
        ]
        words = "train", tiny.config_file(tmp_path), "--out", out, "--platform", "cpu"
        return [launch(tmp_path, f"{disks}{n}", *words, *own) for n, own in enumerate(flags)]

    reached, killed = threading.Event(), threading.Event()
    emulator.fault = lambda method, path: path.endswith("state/2.npz") and not reached.set() and killed.wait()
    group = start("first", URL)
    wait_for(group[0], reached.is_set)
    for process in group:
        process.kill()
    assert [tiny.finish(process)[0] for process in group] == [-9] * processes
    emulator.fault = None
    killed.set()
    for disks, out in (("second", URL), ("third", tmp_path / "alone")):
        ends = [tiny.finish(process) for process in start(disks, out)]
        assert [status for status, _, _ in ends] == [0] * processes, ends
        assert ("after generation 1" in ends[0][2]) == (out == URL)
    run, alone = gz.load_run(URL), gz.load_run(tmp_path / "alone")
    assert same(run.params(4), alone.params(4)) and tiny.untimed(run) == tiny.untimed(alone)


@pytest.mark.slow
def test_a_sweep_goes_on_from_another_machine(emulator, machine, trained, tmp_path, command):
    settings, study = to_toml(tiny.CONFIG).replace("seed = 0\n", ""), tmp_path / "study.toml"
    study.write_text(f"{settings}[arms.a]\n")
    assert gz.sweep(study, URL).trained == ["a/seed-0"]
    machine()
    study.write_text(f'{settings}[arms.a]\n[arms.fork]\ninit_from = "a@3"\ngenerations = 1\n')
    assert gz.sweep(study, URL) == (["a/seed-0"], ["fork/seed-0"], {})
    machine()
    assert gz.load_sweep(URL).groupby("arm").generation.max().to_dict() == {"a": 4, "fork": 1}
    assert not list(places.local(URL).rglob("*.npz"))
    assert command("report", URL, "--out", tmp_path / "figure.pdf")[0] == 0
    assert same(gz.sweep_runs(URL)["fork", 0].params(), trained.params())
    assert not [name for name in os.listdir() if name.startswith("s3")]
