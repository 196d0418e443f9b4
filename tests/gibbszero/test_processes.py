"""Real processes: signals and kills."""

import contextlib
import os
import pty
import random
import signal
import subprocess
import sys
import time

import pytest
import tiny
from playing import same
from watching import saving, stalling, wait_for

import gibbszero as gz


@pytest.mark.slow
def test_signals_and_a_kill_during_a_save_change_nothing(trained, tmp_path):
    config, out = tiny.config_file(tmp_path), tmp_path / "run"
    for generation, kind, number in [
        (1, "params", signal.SIGINT),
        (2, "state", signal.SIGKILL),
        (3, "state", signal.SIGTERM),
    ]:
        process = tiny.start(config, out)
        wait_for(process, saving(out, kind, generation))
        process.send_signal(number)
        status, _, errors = tiny.finish(process)
        assert status == (-9 if number == signal.SIGKILL else 128 + number) and "Traceback" not in errors
    run = gz.train(tiny.CONFIG, out)
    assert same(run.params(), trained.params()) and tiny.untimed(run) == tiny.untimed(trained)
    assert sorted(os.listdir(run.saved_states.path)) == ["3", "4"]


@pytest.mark.ci
def test_a_run_that_is_killed_between_two_states_resumes_bit_for_bit(trained, tmp_path):
    out = tmp_path / "run"
    env, stalled = stalling(tmp_path, 2)
    process = tiny.start(tiny.config_file(tmp_path), out, "--checkpoints.state-every", 3, env=env)
    wait_for(process, stalled)
    process.kill()
    assert tiny.finish(process)[0] == -9
    run = gz.train(tiny.CONFIG, out)
    assert (out / "set-aside/1/checkpoints/params/1").is_dir() and tiny.untimed(run) == tiny.untimed(trained)
    assert same(run.saved_states.load(4), trained.saved_states.load(4))


@pytest.mark.slow
@pytest.mark.parametrize(("devices", "kills"), [(1, 50), (2, 8)])
def test_kills_at_random_moments_change_nothing(tmp_path, devices, kills, monkeypatch):
    """One in five comes during start-up. The rest come within a second of the first games being saved."""
    config, out, rng = tiny.config_file(tmp_path), tmp_path / "run", random.Random(0)
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")  # So that the kills hit the command's own cache too.
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    flags = ["--devices", devices, "--platform", "cpu", "--generations"]

    def written():
        return {path: path.stat().st_mtime_ns for path in out.glob("games")}

    for _ in range(kills):
        before, process = written(), tiny.start(config, out, *flags, 10**6)
        if early := rng.random() < 0.2:
            time.sleep(rng.uniform(0, 6))
        else:
            wait_for(process, lambda before=before: written() != before)
        time.sleep(0 if early else rng.uniform(0, 1))
        process.kill()
        assert tiny.finish(process)[0] == -9
    last = gz.load_run(out).generations[-1] + 2
    assert last > kills / 4
    for folder in (out, tmp_path / "alone"):
        assert tiny.finish(tiny.start(config, folder, *flags, last))[0] == 0
    killed, alone = gz.load_run(out), gz.load_run(tmp_path / "alone")
    assert tiny.untimed(killed) == tiny.untimed(alone) and not any(out.glob("set-aside/*/checkpoints/state"))
    assert all(
        same(killed.params(n), alone.params(n)) and killed.games(n) == alone.games(n) for n in range(last + 1)
    )


@pytest.mark.slow
def test_a_terminal_gets_a_live_bar_and_its_cursor_back(copy):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        tiny.TRAIN,
        copy.path / "config.toml",
        "--out",
        copy.path,
        "--generations",
        "6",
    ]
    process = subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError), open(ours, "rb", 0) as screen:  # Linux ends a terminal with an error.
        while data := screen.read(4096):
            shown += data
    assert process.wait() == 0 and b"Compiling" in shown and b"perfect" in shown
    assert b"\x1b[2KResuming" in shown and shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")
