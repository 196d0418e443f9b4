"""Runs and sweeps in an emulated bucket, from machines that vanish."""

import datetime
import itertools
import json
import os
import re
import shutil
import sys
import threading
import time
import types

import pytest
import tiny
from playing import same
from watching import free_port, on_loopback, wait_for

import gibbszero as gz
from gibbszero import files
from gibbszero.buckets import folders, lease, mirror, notes, places, results, uploading
from gibbszero.config.files import to_toml
from gibbszero.sweeps import cells, folder, running, tuning
from gibbszero.training.member import Member

pytestmark = pytest.mark.ci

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


def upload(copy):
    with copy.changing():
        pass
    copy.wait()


def in_bucket(emulator, kind):
    """The names of its checkpoints of this kind."""
    return sorted(
        {key.split(f"/{kind}/")[1].split("/")[0] for key in emulator.bucket.keys if f"/{kind}/" in key}
    )


@pytest.mark.parametrize(("format", "suffix"), [("auto", ""), ("npz", ".npz")])
def test_a_run_resumes_and_is_read_on_other_machines(
    emulator, machine, trained, command, tmp_path, format, suffix
):
    config = tiny.CONFIG.replace({"checkpoints.format": format})
    gz.train(config.replace({"generations": 2}), URL)
    machine()
    gz.train(config, URL)
    machine(0)
    run = gz.load_run(URL)
    assert same(run.params(), trained.params()) and tiny.untimed(run) == tiny.untimed(trained)
    assert run.games(3) == trained.games(3)
    assert in_bucket(emulator, "state") == [f"3{suffix}", f"4{suffix}"]
    assert folders.fetched(URL, "all") == run.path and run.saved_states.generations() == [3, 4]
    machine()
    assert command("report", URL, "--no-elo", "--out", tmp_path / "report.png")[0] == 0
    fork = gz.train(tiny.CONFIG.replace({"init_from": f"{URL}@3", "generations": 1}), tmp_path / "fork")
    assert same(fork.params(), trained.params())


def test_a_second_writer_is_refused_and_one_that_was_replaced_stops(emulator, machine, monkeypatch):
    monkeypatch.setattr(files, "LEASE_SECONDS", 6.0)  # A busy machine must not let it lapse by accident.
    with mirror.writing(first := places.local(URL)) as copy:
        machine()
        with pytest.raises(gz.UsageError, match="in use"):
            gz.train(tiny.CONFIG, URL)
        mine = copy._lease
        with mine._lock, mirror.writing(places.local(URL)):  # The first is frozen, and its lease lapses.
            pass
        (first / "metrics.jsonl").write_text("stale")
        with pytest.raises(gz.TrainingError, match="taken over"):
            upload(copy)
    assert not any(key.endswith("metrics.jsonl") for key in emulator.bucket.keys)


def test_an_outage_is_waited_out_and_a_longer_one_loses_nothing(
    emulator, machine, trained, monkeypatch, caplog
):
    refusals = iter([True, True])
    emulator.fault = lambda method, path: path.endswith("params/1/_METADATA") and next(refusals, False)
    gz.train(tiny.CONFIG.replace({"generations": 1}), URL)
    assert caplog.text.count("again in") == 2

    monkeypatch.setattr(uploading, "OUTAGE_SECONDS", 0.0)
    emulator.fault = lambda method, path: "params/3/" in path
    with pytest.raises(gz.TrainingError, match="same command on this machine"):
        gz.train(tiny.CONFIG, URL, lambda row: None)
    emulator.fault, told = None, []
    assert gz.load_run(URL).generations[-1] == 3
    gz.train(tiny.CONFIG, URL, told.append)
    machine()
    assert [row["generation"] for row in told] == [4]
    assert tiny.untimed(gz.load_run(URL)) == tiny.untimed(trained)


def test_training_runs_ahead_of_a_slow_bucket_which_then_gets_every_generation(emulator, machine, trained):
    """No parameters get through until the last generation is saved."""
    held, saved, sent = threading.Event(), threading.Event(), []

    def hold(method, path):
        sent.append(path)
        if "/params/" not in path:
            return False
        held.set()
        return not saved.wait(100)

    def note(row):
        assert held.wait(100)  # So the first upload begins before generation 2 is saved.
        if row["generation"] == 5:
            saved.set()

    emulator.fault = hold
    gz.train(tiny.CONFIG.replace({"generations": 6}), URL, on_progress=note)
    assert in_bucket(emulator, "params") == list("0123456") and in_bucket(emulator, "state") == ["5", "6"]
    assert not any("/state/2/" in path for path in sent)
    machine()
    assert same(gz.load_run(URL).params(4), trained.params(4)) and gz.load_run(URL).games(2) == trained.games(
        2
    )


def test_training_waits_for_a_bucket_that_is_too_far_behind(emulator, machine, monkeypatch):
    def note(row):
        arrived = [
            key for key in list(emulator.bucket.keys) if "/params/" in key and key.endswith("/_METADATA")
        ]
        behind.append(row["generation"] + 1 - len(arrived))

    behind, refusals = [], iter([True])
    monkeypatch.setattr(uploading, "MOST_BEHIND", 1)
    emulator.fault = lambda method, path: path.endswith("params/0/_METADATA") and next(refusals, False)
    gz.train(tiny.CONFIG, URL, on_progress=note)
    assert len(behind) == 4 and max(behind) <= 1


def test_an_orbax_folder_that_is_half_uploaded_is_not_fetched_and_is_replaced(
    emulator, machine, trained, monkeypatch, caplog
):
    monkeypatch.setattr(uploading, "OUTAGE_SECONDS", 0.0)
    emulator.fault = lambda method, path: path.endswith("params/3/_METADATA")
    with pytest.raises(gz.TrainingError, match="cannot write"):
        gz.train(tiny.CONFIG, URL, lambda row: None)
    emulator.fault = None
    machine()
    assert in_bucket(emulator, "params")[-1] == "3" and gz.load_run(URL).generations == [0, 1, 2]
    run = gz.train(tiny.CONFIG, URL)
    assert same(run.params(), trained.params()) and "WARNING" not in caplog.text
    files_here = {name for name in notes.stamps(run.path) if "params/3/" in name}
    assert {
        key[key.index("checkpoints") :] for key in emulator.bucket.keys if "params/3/" in key
    } == files_here


def test_a_copy_that_is_deleted_during_an_upload_leaves_a_run_that_resumes(emulator, machine, trained):
    def delete_when_all_is_saved(method, path):
        if "/params/2/" in path and not deleted.is_set():
            assert saved.wait(100)
            shutil.rmtree(places.local(URL) / "checkpoints/params", ignore_errors=True)
            deleted.set()

    saved, deleted = threading.Event(), threading.Event()
    gz.train(tiny.CONFIG.replace({"generations": 1}), URL)
    emulator.fault = delete_when_all_is_saved
    with pytest.raises(gz.TrainingError):
        gz.train(
            tiny.CONFIG.replace({"generations": 6}),
            URL,
            on_progress=lambda row: row["generation"] == 5 and saved.set(),
        )
    emulator.fault = None
    machine()
    assert same(gz.train(tiny.CONFIG, URL).params(4), trained.params(4))


def test_a_request_that_the_store_does_not_find_fails_the_upload(emulator, machine):
    with mirror.writing(path := places.local(URL)) as copy:
        write(copy, "old")
        emulator.fault = lambda method, path: (
            ("404 Not Found", b"") if path.endswith("metrics.jsonl") else None
        )
        with pytest.raises(gz.TrainingError, match="cannot write"):
            write(copy, "newer")
    assert not notes.is_uploaded(path)


def test_a_failure_of_training_does_not_wait_out_an_outage_and_says_what_is_missing(
    emulator, machine, caplog
):
    with pytest.raises(InterruptedError), mirror.writing(places.local(URL)) as copy:
        emulator.fault = lambda method, path: path.endswith("metrics.jsonl")
        with copy.changing():
            write(copy, "old", uploaded=False)
        raise InterruptedError
    assert "were not uploaded" in caplog.text


def test_a_fetch_that_is_cut_short_leaves_no_half_of_an_orbax_folder(emulator, machine):
    gz.train(tiny.CONFIG.replace({"generations": 1}), URL)
    machine()
    emulator.fault = lambda method, path: path.endswith("params/1/manifest.ocdbt")
    with pytest.raises(gz.UsageError, match="cannot reach"):
        gz.load_run(URL)
    assert 1 not in gz.Run(places.local(URL)).generations
    emulator.fault = None
    assert gz.load_run(URL).params(1) and not list(places.local(URL).rglob("*.partial"))


def test_a_cell_is_not_finished_while_its_bucket_lacks_its_end(emulator, machine, monkeypatch, tmp_path):
    (study := tmp_path / "study.toml").write_text(
        to_toml(tiny.CONFIG).replace("seed = 0\n", "") + "[arms.a]\n"
    )
    [cell], out = gz.load_study(study).cells, places.local(URL)
    monkeypatch.setattr(uploading, "OUTAGE_SECONDS", 0.0)
    emulator.fault = lambda method, path: "state/4/" in path
    with pytest.raises(gz.TrainingError, match="cannot write"):
        cells.complete(out, cell)
    emulator.fault = None
    cells.complete(out, cell)
    machine()
    assert gz.Run(folders.fetched(f"{URL}/{cell.name}", "all")).saved_states.generations() == [3, 4]


@pytest.mark.slow
@pytest.mark.parametrize("format", ["auto", "orbax"])
def test_a_populations_uploads_go_side_by_side_and_it_resumes_elsewhere(emulator, machine, tmp_path, format):
    def members(place, generations):
        changes = {"generations": generations, "checkpoints.format": format}
        return {f"{place}/{seed}": tiny.CONFIG.replace(changes | {"seed": seed}) for seed in range(3)}

    def meet(method, path):
        """Passes only if all three members are uploading at once."""
        if path.endswith(("params/0.npz", "params/0/_METADATA")):
            all_there.wait(100)

    all_there = threading.Barrier(3)
    emulator.fault = meet
    assert gz.train_population(members(URL, 2)) == {} and not all_there.broken
    emulator.fault = None
    machine()
    assert gz.train_population(members(URL, 4)) == {} == gz.train_population(members(tmp_path, 4))
    machine()
    for seed in range(3):
        run = gz.load_run(f"{URL}/{seed}")
        assert same(run.params(4), gz.load_run(tmp_path / str(seed)).params(4))
        assert run.saved_params.place(4).is_dir() == (format == "orbax")


def write(copy, text, url=URL, uploaded=True):
    for name in ("config.toml", "metrics.jsonl"):
        (places.local(url) / name).write_text(text)
    if uploaded:
        upload(copy)


def metrics():
    mirror.fetch_run(places.local(URL), "all")
    return (places.local(URL) / "metrics.jsonl").read_text()


def test_what_is_not_uploaded_outlives_a_start_that_fails(emulator, machine):
    with mirror.writing(path := places.local(URL)) as copy:
        write(copy, "old")
        write(copy, "newer", uploaded=False)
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
        upload(copy)
    machine(2)
    assert metrics() == "newer"


def test_deleting_the_copy_during_training_deletes_nothing_in_the_bucket(emulator, machine):
    with mirror.writing(path := places.local(URL)) as copy:
        write(copy, "old")
        shutil.rmtree(path)
        path.mkdir()
        with pytest.raises(gz.TrainingError, match="was deleted"):
            upload(copy)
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
        write(copy, "old, newer")
    machine(0)
    emulator.fault = lambda method, path: path.endswith("metrics.jsonl")
    with pytest.raises(gz.UsageError, match="cannot reach"):
        metrics()
    emulator.fault = None
    assert (path / "metrics.jsonl").read_text() == "old"
    assert metrics() == "old, newer" and elo.read_text() == "second"


def test_a_folder_above_a_run_is_not_fetched_over_it(emulator, machine):
    with mirror.writing(places.local(URL)) as copy:
        write(copy, "old")
        write(copy, "newer", uploaded=False)
    with pytest.raises(gz.UsageError, match="not a run folder"):
        gz.load_run("s3://bucket/runs")
    assert metrics() == "newer"


def save(url, run, generations, keep_every=0):
    """Goes on with a stand-in for a run, and prunes it as training does. `run` tells it from others."""
    with mirror.writing(path := places.local(url)) as copy:
        (path / "config.toml").write_text(f"[game]\nsize = 3\n[checkpoints]\nkeep_every = {keep_every}\n")
        files.append_row(path / "provenance.jsonl", {"started": run})
        for generation in generations:
            files.append_row(path / "metrics.jsonl", {"generation": generation, "run": run})
            for kind in ("params", "state"):
                (path / "checkpoints" / kind).mkdir(parents=True, exist_ok=True)
                files.write_text(path / f"checkpoints/{kind}/{generation}.npz", f"{run} {generation}")
            if not keep_every or (generation - 2) % keep_every:
                (path / f"checkpoints/state/{generation - 2}.npz").unlink(missing_ok=True)
        upload(copy)
    return held(path)


def save_sweep(run, *arms):
    with folders.manifest_lock(path := places.local(URL)):
        (path / "sweep.json").write_text(json.dumps({"arms": arms}))
        folders.upload_manifest(path)
    for arm in arms:
        save(f"{URL}/{arm}/seed-0", run, range(2))
    return held(path)


def held(folder):
    found = [file for file in folder.rglob("[!.]*") if file.is_file()]
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in found}


def delete(part=""):
    """From the bucket, every object that has this in its name."""
    store = places.store_of(places.local(URL))
    for item in store.list().collect():
        if part in item["path"]:
            store.delete(item["path"])


def set_aside():
    return sorted(files.users_folder().glob(f"set-aside/*/{URL.replace('://', '/')}"))


@pytest.mark.parametrize("kind", ["run", "sweep"])
@pytest.mark.parametrize(
    "deleted", [[""], [".json", ".toml", ".npz"], ["config.toml", "sweep.json"]], ids=str
)
def test_reading_an_emptied_bucket_fails_and_leaves_the_copy(emulator, machine, command, kind, deleted):
    before = save(URL, "first", range(3)) if kind == "run" else save_sweep("first", "a")
    for part in deleted:
        delete(part)
    for _ in range(2):
        status, _, errors = command("report", URL)
        assert status == 2 and str(places.local(URL)) in errors and errors.count("\n") == 1
    assert held(places.local(URL)) == before and not set_aside()


def test_a_store_without_the_bucket_leaves_a_sweeps_copy(emulator, machine):
    (path := places.local("s3://absent/study")).mkdir(parents=True)
    (path / "sweep.json").write_text("{}")
    with pytest.raises(gz.UsageError, match="cannot reach"):
        gz.load_sweep("s3://absent/study")
    assert not folders.fetch_manifest(path) and (path / "sweep.json").exists()


def test_a_run_that_is_deleted_from_its_bucket_starts_again(emulator, machine, caplog):
    first = gz.train(tiny.CONFIG.replace({"generations": 2}), URL)
    (first.path / "report.png").write_text("of the first")
    before = held(first.path)
    delete()
    second = gz.train(tiny.CONFIG.replace({"generations": 1, "seed": 1}), URL)
    [kept] = set_aside()
    assert str(kept) in caplog.text and held(kept) == before and gz.load_run(kept).generations == [0, 1, 2]
    assert not (second.path / "report.png").exists()
    machine()
    assert gz.load_run(URL).config.seed == 1 and gz.load_run(URL).generations == [0, 1]


def test_a_run_that_goes_on_elsewhere_sets_nothing_aside(emulator, machine, caplog):
    save(URL, "first", range(3))
    machine()
    further = save(URL, "first", range(3, 6))
    machine(0)
    emulator.fault = lambda method, path: path.endswith("params/5.npz")
    with pytest.raises(gz.UsageError, match="cannot reach"):
        folders.fetched(URL, "all")
    emulator.fault = None
    assert held(folders.fetched(URL, "all")) == further and not set_aside() and not caplog.text


@pytest.mark.parametrize("lost", ["checkpoints/", "params/1", "state/2"])
def test_checkpoints_that_the_bucket_has_lost_stay_and_go_up_again(emulator, machine, caplog, lost):
    save(URL, "first", range(3), keep_every=1)
    machine()
    further = save(URL, "first", range(3, 6), keep_every=1)
    machine(0)
    if lost == "checkpoints/":
        folders.fetched(URL, "all")
    delete(lost)
    assert held(folders.fetched(URL, "all")) == further and "has lost files" in caplog.text
    with mirror.writing(places.local(URL)) as copy:
        upload(copy)
    machine()
    assert held(folders.fetched(URL, "all")) == further


@pytest.mark.parametrize("training", [False, True])
def test_another_run_at_the_url_is_not_mixed_with_the_copy(emulator, machine, caplog, training):
    save(URL, "first", range(4))
    (places.local(URL) / "report.png").write_text("of the first")
    first = held(places.local(URL))
    delete()
    machine()
    second = save(URL, "second", range(2))
    machine(0)
    if training:
        with mirror.writing(places.local(URL)) as copy:
            upload(copy)
    assert held(folders.fetched(URL, "all")) == second
    [kept] = set_aside()
    assert held(kept) == first and str(kept) in caplog.text


def test_a_run_that_is_put_under_our_own_lease_is_not_overwritten(emulator, machine):
    first, second = save(URL, "first", range(4)), save("s3://bucket/other", "second", range(2))
    delete("checkpoints/")
    for name, data in second.items():
        places.store_of(places.local(URL)).put(name, data)
    with mirror.writing(places.local(URL)) as copy:
        upload(copy)
    assert list(map(held, set_aside())) == [first]
    machine()
    assert held(folders.fetched(URL, "all")) == second


@pytest.mark.parametrize("name", ["config.toml", "metrics.jsonl", "checkpoints/params/1.npz"])
def test_an_object_that_is_replaced_does_not_take_the_copys_with_it(emulator, machine, name):
    before = save(URL, "first", range(3))
    machine()
    folders.fetched(URL, "all")
    places.store_of(places.local(URL)).put(name, b"")
    folders.fetched(URL, "metrics")
    assert held(folders.fetched(URL, "all")) == before | {name: b""}
    assert list(map(held, set_aside())) == [before]


def test_a_bucket_that_is_restored_from_a_backup_is_shown_and_the_rest_kept(emulator, machine):
    store, backup = places.store_of(places.local(URL)), save(URL, "first", range(2))
    later = save(URL, "first", range(2, 5))
    delete()
    for name, data in backup.items():
        store.put(name, data)
    assert held(folders.fetched(URL, "all")) == backup and list(map(held, set_aside())) == [later]


@pytest.mark.parametrize("kinds", ["sweep sweep", "sweep run", "run sweep"])
def test_a_sweep_that_replaces_or_is_replaced_is_not_mixed(emulator, machine, kinds):
    def make(kind, run):
        return save(URL, run, range(2)) if kind == "run" else save_sweep(run, "a", run)

    first = make(kinds.split()[0], "first")
    delete()
    machine()
    second = make(kinds.split()[1], "second")
    machine(0)
    assert held(folders.fetched(URL, "all")) == second and list(map(held, set_aside())) == [first]


def test_a_cell_that_is_deleted_leaves_the_results_and_is_kept(emulator, machine):
    before = save_sweep("first", "a", "b")
    delete("b/seed-0")
    left = held(folders.fetched(URL))
    [kept] = set_aside()
    assert not any(name.startswith("b/") for name in left) and left | held(kept) == before


def test_a_copy_is_not_set_aside_under_a_process_that_trains_in_it(emulator, machine):
    before = save_sweep("first", "a")
    with mirror.writing(places.local(f"{URL}/a/seed-0")):
        delete()
        with pytest.raises(gz.UsageError, match="in use"):
            folders.fetched_to_train(URL)
    assert held(places.local(URL)) == before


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

    def hold(method, path):
        """The first full state of a trained generation gets no further than half way."""
        if method == "PUT" and "/state/" in path and "/state/0/" not in path and path.endswith("/_METADATA"):
            reached.set()
            return killed.wait()

    gz.train(tiny.CONFIG.replace({"generations": 0}), URL)
    emulator.fault = hold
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
        assert ("after generation 0" in ends[0][2]) == (out == URL)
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
    assert not list(places.local(URL).rglob("checkpoints"))
    assert command("report", URL, "--out", tmp_path / "figure.pdf")[0] == 0
    assert same(gz.sweep_runs(URL)["fork", 0].params(), trained.params())
    assert not [name for name in os.listdir() if name.startswith("s3")]


@pytest.mark.slow
def test_a_sweep_that_is_deleted_from_its_bucket_starts_again(emulator, machine, tmp_path, command):
    study, config = tmp_path / "study.toml", tiny.CONFIG.replace({"generations": 1})
    study.write_text(to_toml(config).replace("seed = 0\n", "") + "[arms.a]\n")
    before = save_sweep("first", "a", "b")
    delete()
    status, output, _ = command("sweep", study, "--out", URL, "--dry-run")
    assert status == 0 and "new" in output and held(places.local(URL)) == before
    assert gz.sweep(study, URL) == ([], ["a/seed-0"], {}) and list(map(held, set_aside())) == [before]
    assert set(gz.load_sweep(URL).arm) == {"a"}


def test_a_tuning_that_is_deleted_from_its_bucket_is_set_aside_whole(
    emulator, machine, tmp_path, monkeypatch
):
    save(f"{URL}/trials/trial-0/seed-0", "first", range(2))
    (places.local(URL) / "winner.toml").write_text("of the first")
    before, study = held(places.local(URL)), tmp_path / "tune.toml"
    study.write_text('preset = "hex5"\n[tune]\nminimise = "loss"\n[ranges]\nsearch.simulations = [4, 8]\n')
    delete()
    monkeypatch.setitem(sys.modules, "optuna", None)  # It stops before the first trial.
    with pytest.raises(gz.UsageError, match="needs Optuna"):
        gz.tune(study, URL)
    assert not held(places.local(URL)) and list(map(held, set_aside())) == [before]


FORKED = '[arms.a]\n[arms.fork]\ninit_from = "a@3"\ngenerations = 1\n'


def test_a_study_with_a_fork_starts_in_an_empty_bucket_and_is_finished_elsewhere(emulator, machine, tmp_path):
    (file := tmp_path / "study.toml").write_text(to_toml(tiny.CONFIG).replace("seed = 0\n", "") + FORKED)
    study, out = running.opened(gz.load_study(file), URL)
    folder.check(out, study)
    folder.record(out, study)
    for cell in study.cells:
        cells.complete(out, cell)
    rated = gz.rate_sweep(URL, games=2, simulations=0)
    machine()
    study, out = running.opened(gz.load_study(file), URL)
    folder.check(out, study)
    assert all(folder.is_finished(out / cell.name, cell.config) for cell in study.cells)
    assert gz.load_sweep(URL).elo.dropna().tolist() == pytest.approx(rated.runs.elo.tolist())
    assert any(key.endswith("/elo.csv") for key in emulator.bucket.keys)


def test_measures_ratings_and_events_reach_the_bucket_and_other_machines(emulator, machine, caplog):
    for generations in (1, 2):
        gz.train(tiny.CONFIG.replace({"generations": generations}), URL, tensorboard=True)
    assert sum("/tensorboard/" in key for key in emulator.bucket.keys) == 1
    gz.measure(URL, lambda run, generation: generation, "own", version="1")
    rated = gz.rate(URL, games=2, simulations=0)
    machine()
    assert gz.load_run(URL).metrics.own.tolist() == [0, 1, 2]
    with caplog.at_level("INFO", "gibbszero"):
        assert gz.rate(URL, games=2, simulations=0).elo.tolist() == rated.elo.tolist()
    assert " 0 played" in caplog.text
    gz.measure(URL, lambda run, generation: -generation, "own", version="2")
    machine(0)
    assert gz.load_run(URL).metrics.own.tolist() == [0, -1, -2]
    emulator.fault = lambda method, path: method == "PUT" and ("403 Forbidden", b"")
    gz.measure(URL, lambda run, generation: 7, "mine")
    assert "only on this machine" in caplog.text and gz.load_run(URL).metrics.mine.tolist() == [7] * 3


def test_a_result_that_is_not_uploaded_fails_its_call_and_goes_up_once(emulator, machine):
    gz.train(tiny.CONFIG.replace({"generations": 1}), URL)
    asked, puts = [], []

    def measure():
        gz.measure(URL, lambda run, generation: asked.append(generation) or 7, "mine", version="1")

    emulator.fault = lambda method, path: method == "PUT"
    with pytest.raises(gz.TrainingError, match=r"mine\.jsonl.*the same command"):
        measure()
    emulator.fault = lambda method, path: method == "PUT" and puts.append(path)
    measure()
    measure()
    machine()
    assert asked == [0, 1] and len(puts) == 1 and gz.load_run(URL).metrics.mine.tolist() == [7, 7]


@pytest.mark.parametrize("status", ["401 Unauthorized", "403 Forbidden"])
def test_credentials_that_lapse_are_not_taken_for_a_readers(emulator, machine, status):
    save(URL, "first", range(1))
    (places.local(URL) / "mine.csv").write_text("7")
    emulator.fault = lambda method, path: (status, b"")
    with pytest.raises(gz.TrainingError, match=r"mine\.csv.*the same command"):
        results.publish(places.local(URL) / "mine.csv")


@pytest.mark.parametrize("flags", [["--cell", 0], []], ids=["cell", "sweep"])
def test_events_that_did_not_go_up_are_sent_from_any_machine(emulator, machine, command, tmp_path, flags):
    def train(generations):
        settings = to_toml(tiny.CONFIG.replace({"generations": generations})).replace("seed = 0\n", "")
        study.write_text(settings + "[arms.a]\n")
        return command("sweep", study, "--out", URL, "--tensorboard", "--cell", 0)[0]

    def events():
        return [key for key in emulator.bucket.keys if "/tensorboard/" in key]

    study = tmp_path / "study.toml"
    assert train(1) == 0
    [old] = events()
    emulator.bucket.keys[old].last_modified -= datetime.timedelta(minutes=1)  # S3 counts whole seconds.
    emulator.fault = lambda method, path: method == "PUT" and "/tensorboard/" in path
    assert train(2) == 1 and events() == [old]
    machine()
    assert command("sweep", study, "--out", URL, "--tensorboard", *flags)[0] == 1
    emulator.fault, sent = None, []
    for _ in range(2):
        machine()
        assert command("sweep", study, "--out", URL, "--tensorboard", *flags)[0] == 0
        sent += events()
    assert len(sent) == 2 and sent[0] == sent[1] != old


def test_events_that_do_not_go_up_fail_their_own_member(emulator, machine, tmp_path):
    settings = to_toml(tiny.CONFIG.replace({"generations": 0})).replace("seed = 0\n", "")
    (study := tmp_path / "study.toml").write_text(settings + "[arms.a]\n[arms.b]\n")
    folder.record(places.local(URL), study := gz.load_study(study))
    emulator.fault = lambda method, path: method == "PUT" and "/b/seed-0/tensorboard/" in path
    causes = cells.attempt_group(URL, study.cells, {"tensorboard": True})
    assert list(causes) == ["b/seed-0"] and re.search(r"tensorboard.*the same command", causes["b/seed-0"])
    assert [key.split("/")[2] for key in emulator.bucket.keys if "/tensorboard/" in key] == ["a"]


def test_a_tunings_winner_and_a_sweeps_report_reach_the_bucket(emulator, machine, monkeypatch, command):
    def train(self, study, out):
        folder.record(path := places.local(out), study)
        for cell in study.cells:
            with mirror.writing(run := path / cell.name) as copy, copy.changing():
                (run / "config.toml").write_text(to_toml(cell.config))
                files.write_rows(run / "provenance.jsonl", [{"started": 0}])
                rows = [
                    {"generation": n, "seconds": n, "loss": cell.config.search.simulations} for n in (0, 1)
                ]
                files.write_rows(run / "metrics.jsonl", rows)
        return running.Outcome([], [], {})

    monkeypatch.setattr(running.Sweeper, "run", train)
    monkeypatch.setattr(tuning, "_refuse_idle_ranges", lambda tuning: None)
    tables = {"game": "hex:size=3", "generations": 1, "ranges": {"search.simulations": [4, 8]}}
    found = gz.tune(tables | {"tune": {"minimise": "loss", "trials": 2, "stages": 1, "fresh_seeds": 2}}, URL)
    machine()
    assert command("report", f"{URL}/fresh", "--measures", "loss")[0] == 0
    store = places.store_of(places.local(URL))
    assert bytes(store.get("winner.toml").bytes()).decode() == to_toml(found.config)
    assert {"fresh/report.png", "fresh/arms.csv"} <= mirror.objects(store).keys()


def test_the_members_of_a_population_wait_out_their_leases_together(emulator, machine, monkeypatch):
    configs = {f"{URL}/{seed}": tiny.CONFIG.replace({"generations": 0, "seed": seed}) for seed in range(3)}
    for url in configs:
        places.store_of(places.local(url)).put(lease.OBJECT, b'{"owner": "preempted", "released": false}')
    monkeypatch.setattr(files, "LEASE_SECONDS", 120.0)
    monkeypatch.setattr(Member, "first_state", lambda *_: 1 / 0)
    pauses = []
    clock = {"monotonic": lambda: time.monotonic() + sum(pauses), "time": time.time, "sleep": pauses.append}
    monkeypatch.setattr(lease, "time", types.SimpleNamespace(**clock))
    with pytest.raises(ZeroDivisionError):
        gz.train_population(configs)
    assert 0 < sum(pauses) < 1.1 * files.LEASE_SECONDS


def test_a_process_that_must_exit_lets_go_of_its_leases_even_in_a_save(emulator, machine):
    with mirror.writing(path := places.local(URL)) as copy, copy.changing():
        assert not lease.look(places.store_of(path)).released
        lease.release_all()
        assert lease.look(places.store_of(path)).released
        write(copy, "late", uploaded=False)
    assert list(emulator.bucket.keys) == [f"runs/a b=1,2/{lease.OBJECT}"] and not lease.PARTINGS


@pytest.mark.slow
@pytest.mark.parametrize("command", ["train", "sweep"])
def test_sigterm_releases_the_lease(emulator, machine, tmp_path, command):
    settings = to_toml(tiny.CONFIG.replace({"generations": 10**6})).replace("seed = 0\n", "")
    (file := tmp_path / "file.toml").write_text(settings + ("[arms.a]\n" if command == "sweep" else ""))
    process = launch(tmp_path, "disk", command, file, "--out", URL)
    wait_for(process, lambda: any("/params/1/" in key for key in list(emulator.bucket.keys)))
    process.terminate()
    assert tiny.finish(process)[0] == 143
    store = places.store_of(places.local(f"{URL}/a/seed-0" if command == "sweep" else URL))
    assert any(lease.look(store).released or time.sleep(0.2) for _ in range(50))


def test_a_manifest_is_written_only_when_it_changes_and_a_limit_on_the_rate_is_waited_out(emulator, machine):
    def limit(method, path):
        if method == "PUT" and path.endswith("sweep.json"):
            puts.append(path)
            return len(puts) == 1 and ("429 Too Many Requests", b"")

    puts, emulator.fault = [], limit
    for _ in range(3):
        machine()
        save_sweep("first")
    assert len(puts) == 2 and folders.fetch_manifest(places.local(URL))


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (("400 Bad Request", b"<Error><Code>ExpiredToken</Code></Error>"), "credentials have expired"),
        (("400 Bad Request", b"<Error><Code>InvalidToken</Code></Error>"), "InvalidToken"),
        (("301 Moved Permanently", b""), "AWS_REGION"),
    ],
)
def test_a_refusal_is_named_and_not_waited_out(emulator, machine, monkeypatch, caplog, answer, cause):
    monkeypatch.setattr(uploading, "OUTAGE_SECONDS", 2.0)
    with mirror.writing(places.local(URL)) as copy:
        emulator.fault = lambda method, path: answer
        with pytest.raises(gz.TrainingError, match=cause):
            write(copy, "old")
    assert "again in" not in caplog.text


@pytest.mark.slow
def test_an_object_that_takes_over_thirty_seconds_arrives(emulator, machine):
    before = save(URL, "first", range(1))
    machine()
    emulator.fault = lambda method, path: path.endswith("state/0.npz") and time.sleep(33)
    assert held(folders.fetched(URL, "all")) == before
