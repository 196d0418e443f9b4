"""Sweeps with real workers."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time

import jax
import pandas as pd
import psutil
import pytest
import tiny
from playing import same
from watching import free_port, saving, stalling, wait_for

import gibbszero as gz
from gibbszero.config.files import to_toml
from gibbszero.sweeps.cluster import RayPool
from gibbszero.sweeps.folder import record

pytestmark = pytest.mark.ci

ARMS = """
[arms.warm]
[arms.cold]
search.softmax_temp = 1
[arms.fork]
init_from = "warm@3"
generations = 1
"""
# Fails unless the process that ran the sweep can still choose its devices, and so has taken none.
WITHOUT_A_DEVICE = """
import sys, jax
from gibbszero.cli import main
status = main(sys.argv[1:])
jax.config.update("jax_num_cpu_devices", 3)
sys.exit(status)
"""


def write_study(folder, seeds=(0,), arms=ARMS):
    settings = to_toml(tiny.CONFIG).replace("seed = 0\n", "")
    (folder / "study.toml").write_text(f"seeds = {list(seeds)}\n{settings}{arms}")
    return folder / "study.toml"


def start(study, out, *flags, **options):
    command = [sys.executable, "-c", WITHOUT_A_DEVICE, "sweep", study, "--out", out, *map(str, flags)]
    return tiny.launch(command, **options)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(processes):
    deadline = time.monotonic() + 30
    while any(map(is_alive, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """A sweep whose parent was killed during a save, and which was then started again."""
    folder = tmp_path_factory.mktemp("swept")
    study, out = write_study(folder), folder / "out"
    env, stalled = stalling(folder, 3)
    parent = start(study, out, "--workers-per-device", 1, env=env)
    wait_for(parent, stalled)
    workers = psutil.Process(parent.pid).children(recursive=True)
    parent.kill()
    assert tiny.finish(parent)[0] == -9 and workers
    assert_all_end(workers)
    assert not (out / "cold").exists()
    status, output, errors = tiny.finish(start(study, out, "--workers-per-device", 1))
    assert status == 0 and "3 trained, 0 already finished" in output, errors
    return out


@pytest.fixture
def out(swept, tmp_path):
    return shutil.copytree(swept, tmp_path / "moved")


def test_a_killed_sweep_completes_as_if_left_alone(swept, trained):
    runs = gz.sweep_runs(swept)
    assert same(runs["warm", 0].params(), trained.params()) and tiny.untimed(runs["warm", 0]) == tiny.untimed(
        trained
    )
    assert same(runs["fork", 0].params(1), trained.params(4))
    assert not same(runs["cold", 0].params(), trained.params())


def test_the_table_is_tidy(swept, trained):
    table = gz.load_sweep(swept)
    assert list(table.groupby("arm", sort=False).size().items()) == [("warm", 5), ("cold", 5), ("fork", 2)]
    assert table.groupby("arm")["search.softmax_temp"].first().to_dict() == {
        "cold": 1,
        "warm": 1.25,
        "fork": 1.25,
    }
    assert "search.c_puct" not in table and table.finished.all()
    assert table[table.arm == "warm"].games.tolist() == trained.metrics.games.tolist()


def test_a_new_seed_runs_alone_and_a_failure_stops_only_its_forks(out, tmp_path, command):
    arms = (
        ARMS + "[arms.nan]\ntraining.learning_rate = 1e6\ntraining.weight_decay = 10\ngenerations = 9\n"
        '[arms.heir]\ninit_from = "nan"'
    )
    before = tiny.contents(out / "warm/seed-0")
    status, output, errors = command(
        "sweep", write_study(tmp_path, (0, 1), arms), "--out", out, "--workers-per-device", 1
    )
    assert status == 1 and "3 trained, 3 already finished, 4 failed" in output
    assert "NaN" in output and "forks nan/seed-1, which failed" in output and "heir/seed-0" in errors
    assert tiny.contents(out / "warm/seed-0") == before

    status, output, errors = command("report", out, "--measures", "loss", "--against", "time")
    assert status == 0 and "minus warm" in output and "nan/seed-0" in errors and (out / "report.png").exists()
    ends = {key: run.metrics.iloc[-1].get("loss") for key, run in gz.sweep_runs(out).items()}
    gap = pd.read_csv(out / "differences.csv").set_index(["arm", "versus"]).difference["cold", "warm"]
    assert gap == pytest.approx(sum(ends["cold", seed] - ends["warm", seed] for seed in (0, 1)) / 2)
    assert "did you mean loss" in command("report", out, "--measures", "losss")[2]


def test_a_dry_run_lists_the_cells_and_changes_nothing(out, tmp_path, command):
    before = tiny.contents(out)
    status, output, _ = command("sweep", write_study(tmp_path, (0, 5)), "--out", out, "--dry-run")
    lines = [line.split() for line in output.splitlines()[1:]]
    assert status == 0 and len(lines) == 6 and tiny.contents(out) == before
    assert lines[0] == ["0", "warm/seed-0", "finished"]
    assert lines[4] == ["4", "cold/seed-5", "new", "search.softmax_temp=1.0"]


def test_a_bad_last_cell_stops_the_sweep_before_it_starts(tmp_path, command):
    study = write_study(tmp_path, arms=ARMS + "network.channels = 4")
    status, _, errors = command("sweep", study, "--out", tmp_path / "out")
    assert status == 2 and "arm fork: cannot start from warm" in errors and not (tmp_path / "out").exists()


def test_a_changed_arm_and_a_strange_folder_are_refused(out, tmp_path, command):
    study = write_study(tmp_path, (1,), ARMS.replace("temp = 1", "temp = 3"))
    assert "arm cold conflicts" in command("sweep", study, "--out", out)[2]
    assert "not a sweep's folder" in command("sweep", study, "--out", tmp_path)[2]
    assert "no cell 3" in command("sweep", study, "--out", out, "--cell", 3)[2]


def test_a_fork_never_parts_from_its_source(out, tmp_path, command):
    def refusal(seeds, arms):
        return command("sweep", write_study(tmp_path, seeds, arms), "--out", out)[2]

    assert "arm fork conflicts" in refusal((1,), ARMS.replace("warm@3", "warm@4"))
    assert "were not kept" in refusal((0,), ARMS + '[arms.late]\ninit_from = "warm@1"')
    shutil.rmtree(out / "warm")
    assert "delete the fork too" in refusal((0,), ARMS)


def test_a_source_keeps_the_state_that_a_fork_will_need(trained, tmp_path, command):
    study = write_study(tmp_path, arms=ARMS.replace("warm@3", "warm@1"))
    assert [command("sweep", study, "--out", tmp_path / "out", "--cell", cell)[0] for cell in (0, 2)] == [
        0,
        0,
    ]
    assert same(gz.load_run(tmp_path / "out/fork/seed-0").params(1), trained.params(2))


def test_single_cells_share_their_compilations(trained, tmp_path, command, caplog):
    study = write_study(
        tmp_path, (0, 1), ARMS + "[arms.other]\nsearch.c_puct = 3\ntraining.learning_rate = 0.1"
    )
    flags = ["sweep", study, "--out", tmp_path / "out", "--cell"]
    assert "run --cell 0 first" in command(*flags, 2)[2]
    assert command(*flags, 0)[0] == 0
    with jax.log_compiles():
        assert [command(*flags, cell)[0] for cell in (5, 7)] == [0, 0]
        jax.jit(lambda x: x + 1)(1)  # To show that a compilation would be seen.
    assert len([line for line in caplog.messages if line.startswith("Compiling")]) == 1
    assert list(gz.sweep_runs(tmp_path / "out")) == [("warm", 0), ("cold", 1), ("other", 1)]


def test_a_limit_in_seconds_counts_every_call(trained, tmp_path, command):
    study = write_study(tmp_path, arms="[arms.timed]\nseconds = 0.001")
    for _ in range(2):
        assert command("sweep", study, "--out", tmp_path / "out", "--cell", 0)[0] == 0
    assert gz.load_sweep(tmp_path / "out").generation.tolist() == [0, 1]


def test_a_copy_without_the_full_states_has_all_its_results(out, swept, tmp_path, command, read_only):
    for states in out.glob("*/*/checkpoints/state"):
        shutil.rmtree(states)
    assert gz.load_sweep(out).equals(gz.load_sweep(swept))
    late = write_study(tmp_path, arms=ARMS + '[arms.late]\ninit_from = "warm@4"')
    assert "were not kept" in command("sweep", late, "--out", out)[2]
    shutil.rmtree(out / "cold")
    before = read_only(out)
    status, _, errors = command("report", out, "--out", tmp_path / "paper" / "figure.png")
    assert status == 0 and "no results for cold/seed-0" in errors and "1 generations for fork" in errors
    assert (tmp_path / "paper/arms.csv").exists() and tiny.contents(out) == before


def test_a_lower_limit_in_seconds_cuts_the_runs_that_had_more(out, tmp_path, command):
    seconds = gz.load_run(out / "cold/seed-0").metrics.seconds
    study = write_study(tmp_path, arms=ARMS.replace("temp = 1", f"temp = 1\nseconds = {seconds[2]}"))
    assert command("sweep", study, "--out", out, "--cell", 1)[0] == 0
    assert gz.load_sweep(out).query("arm == 'cold' and finished").generation.tolist() == [0, 1, 2]


def test_a_grid_keeps_its_cells_under_new_names_and_its_idle_setting_is_named(trained, tmp_path, command):
    def run_cells(arms, count):
        study = write_study(tmp_path, arms=arms)
        return [command("sweep", study, "--out", tmp_path / "out", "--cell", n)[0] for n in range(count)]

    named = '[arms.a]\n[arms.b]\ninit_from = "a@4"\ngenerations = 1\n'
    idle = "[grid]\nsearch.c_puct = [1, 2]"
    (tmp_path / "out").mkdir()
    record(tmp_path / "out", gz.load_study(write_study(tmp_path, arms=idle)))  # A new sweep would be refused.
    assert run_cells(idle, 2) == [0, 0]
    assert run_cells(named + "[grid]\nsearch.c_puct = [1.0, 2]", 4) == [0] * 4
    assert run_cells(named + "[grid]\nsearch.c_puct = [1, 2.0]", 4) == [0] * 4
    folders = {arm: run.path.parent.name for (arm, _), run in gz.sweep_runs(tmp_path / "out").items()}
    assert list(folders) == ["a,c_puct=1", "a,c_puct=2.0", "b,c_puct=1", "b,c_puct=2.0"]
    assert list(folders.values()) == ["c_puct=1", "c_puct=2", "b,c_puct=1.0", "b,c_puct=2"]

    _, output, errors = command("sweep", tmp_path / "study.toml", "--out", tmp_path / "out", "--dry-run")
    assert output.count("finished") == 4 and "search.c_puct has no effect" in errors
    errors = command("report", tmp_path / "out")[2]
    assert (
        "search.c_puct has no effect" in errors and "a,c_puct=1, a,c_puct=2.0 trained exactly alike" in errors
    )


def test_tensorboard_gets_each_generation_once(copy):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for generations in (5, 6):
        gz.train(tiny.CONFIG.replace({"generations": generations}), copy.path, tensorboard=True)
    events = EventAccumulator(str(copy.path / "tensorboard")).Reload().Scalars("games")
    logged = [(event.step, event.value) for event in events]
    assert logged == list(enumerate(copy.metrics.games))


def kill_the_worker_of(run, family):
    """Kills whichever descendant of `family` holds the run's folder."""
    for process in psutil.Process(family.pid).children(recursive=True):
        if str(run / ".lock") in [file.path for file in process.open_files()]:
            return process.kill()
    raise AssertionError("no worker holds the folder")


@pytest.mark.slow
def test_a_local_sweep_survives_a_killed_worker(tmp_path):
    study, run = write_study(tmp_path, arms="[arms.long]\ngenerations = 40"), tmp_path / "out/long/seed-0"
    parent = start(study, tmp_path / "out")
    wait_for(parent, saving(run, "state", 2))
    kill_the_worker_of(run, parent)
    assert tiny.finish(parent)[0] == 0 and len((run / "provenance.jsonl").read_text().splitlines()) == 2
    assert gz.load_run(run).metrics.generation.tolist() == list(range(41))


@pytest.fixture
def cluster(tmp_path_factory):
    """A Ray head on loopback, with telemetry off. Gives its process, address, client port and environment."""
    home, port, client_port = tmp_path_factory.mktemp("home"), free_port(), free_port()
    # Without this file, Ray asks cloud metadata services where it is, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    env = tiny.environment() | {
        "HOME": str(home),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",  # Or it reports that statistics are off.
        "RAY_worker_niceness": "0",
        "GRPC_ENABLE_FORK_SUPPORT": "0",  # See Ray's issue 63202.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps every service on loopback.
    }
    with tempfile.TemporaryDirectory() as scratch:  # Short, since it holds Unix sockets.
        flags = f"--head --block --port {port} --node-ip-address 127.0.0.1 --num-cpus 2 --num-gpus 0"
        flags += " --include-dashboard false --disable-usage-stats --object-store-memory 100000000"
        flags += f" --ray-client-server-port {client_port}"
        command = [
            sys.executable,
            "-m",
            "ray.scripts.scripts",
            "start",
            *flags.split(),
            "--temp-dir",
            scratch,
        ]
        head = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
        parent = psutil.Process(head.pid)
        try:
            wait_for(head, lambda: os.path.exists(f"{scratch}/ray_current_cluster"))
            assert head.poll() is None
            yield head, f"127.0.0.1:{port}", client_port, env
        finally:
            family = [parent, *parent.children(recursive=True)] if head.poll() is None else []
            head.send_signal(signal.SIGTERM)
            for process in psutil.wait_procs(family, 20)[1]:
                process.kill()


@pytest.mark.slow
def test_a_ray_sweep_survives_a_killed_worker(cluster, tmp_path):
    head, address, _, env = cluster
    arms = '[arms.long]\ngenerations = 40\n[arms.fork]\ninit_from = "long"\nlearner = "toys:Counting"'
    study, run = write_study(tmp_path, arms=arms), tmp_path / "out/long/seed-0"
    parent = start(study, tmp_path / "out", "--ray", address, env=env)
    wait_for(parent, saving(run, "state", 2))
    kill_the_worker_of(run, head)
    status, output, errors = tiny.finish(parent)
    assert status == 0 and "2 trained" in output, errors
    assert len((run / "provenance.jsonl").read_text().splitlines()) == 2
    alone = gz.train(tiny.CONFIG.replace({"generations": 40}), tmp_path / "alone")
    assert gz.load_run(run).games(40) == alone.games(40) and gz.load_run(run).generations == alone.generations


@pytest.mark.slow
def test_a_login_node_runs_sweeps_on_the_cluster(cluster, tmp_path):
    _, address, client_port, env = cluster
    study = write_study(tmp_path, arms='[arms.only]\ngenerations = 1\nlearner = "__main__:Mine"')
    code = f"""
import psutil, toys, gibbszero as gz, gibbszero.sweeps.cluster
class Mine(toys.Counting):  # The task must be sent this class, and import its base.
    alpha: float = 0.5
psutil.process_iter = lambda *_: []  # No raylet runs here, for us or for Ray.
gibbszero.sweeps.cluster._CLIENT_PORT = {client_port}
outcome = gz.sweep("{study}", "{tmp_path}/out", ray="{address}")
assert outcome.trained == ["only/seed-0"], outcome
"""
    status, _, errors = tiny.finish(tiny.launch([sys.executable, "-c", code], env))
    assert status == 0, errors


def test_a_login_node_is_told_if_the_head_serves_no_clients(tmp_path, monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("it tried to join"))
    monkeypatch.setattr("psutil.process_iter", lambda *_: [])
    monkeypatch.setattr("gibbszero.sweeps.cluster._CLIENT_PORT", free_port())
    with socket.create_server(("127.0.0.1", 0)) as head:
        monkeypatch.setenv("RAY_ADDRESS", address := f"127.0.0.1:{head.getsockname()[1]}")
        for given in (address, "auto"):
            with pytest.raises(gz.UsageError, match="not a node of the cluster"):
                RayPool(tmp_path, given, None, {})


def test_a_login_node_is_told_if_it_lacks_ray_client(tmp_path, monkeypatch):
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("it tried to join"))
    monkeypatch.setitem(sys.modules, "grpc", None)
    with socket.create_server(("127.0.0.1", 0)) as head, pytest.raises(gz.UsageError, match=r"\.\[ray\]"):
        RayPool(tmp_path, f"ray://127.0.0.1:{head.getsockname()[1]}", None, {})


def test_a_ray_address_where_nothing_listens_is_refused(tmp_path):
    for address, cause in [(f"127.0.0.1:{free_port()}", "no Ray cluster answers"), ("local", "HOST:PORT")]:
        with pytest.raises(gz.UsageError, match=cause):
            RayPool(tmp_path, address, None, {})
