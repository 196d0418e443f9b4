"""Locks on a file system without `flock`, as Lustre can be."""

import errno
import fcntl
import os
import signal
import sys

import pytest
import tiny

import gibbszero as gz
from gibbszero import files
from gibbszero.errors import UsageError

LEASE = 1.0
HOLDER = f"""
import errno, fcntl, pathlib, socket, sys, time
def flock(*_):
    raise OSError(errno.ENOSYS, "no flock")
fcntl.flock, socket.gethostname = flock, lambda: "another-node"
from gibbszero import files
files.LEASE_SECONDS = {LEASE}
with files.locked(pathlib.Path(sys.argv[1]), "held"):
    print("holding", flush=True)
    while True:
        time.sleep(0.05)
"""


def lose_flock(monkeypatch, number=errno.ENOSYS):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(files, "LEASE_SECONDS", LEASE)


@pytest.fixture
def holder(tmp_path, monkeypatch):
    """A job on another node that holds the lock."""
    lose_flock(monkeypatch)
    with tiny.launch([sys.executable, "-c", HOLDER, tmp_path / ".lock"]) as process:
        try:
            assert process.stdout.readline() == "holding\n", process.stderr.read()
            yield process
        finally:
            process.kill()


def test_a_requeued_job_takes_over_from_one_that_was_terminated(holder, tmp_path):
    holder.terminate()
    holder.wait()
    assert "another-node" in (tmp_path / ".lock.lease").read_text()
    with files.locked(tmp_path / ".lock", "held"):
        assert "another-node" not in (tmp_path / ".lock.lease").read_text()
    assert os.listdir(tmp_path) == [".lock"]


@pytest.mark.slow
def test_a_living_job_keeps_its_lock(holder, tmp_path):
    with pytest.raises(UsageError, match="in use: held"), files.locked(tmp_path / ".lock", "held"):
        pass
    assert holder.poll() is None


@pytest.mark.slow
def test_a_job_that_was_suspended_gives_way_to_its_successor(holder, tmp_path):
    holder.send_signal(signal.SIGSTOP)
    with files.locked(tmp_path / ".lock", "held"):
        holder.send_signal(signal.SIGCONT)
        status, _, errors = tiny.finish(holder)
        assert status == 1 and "no longer ours" in errors and (tmp_path / ".lock.lease").exists()


@pytest.mark.ci
def test_a_new_run_may_start_beside_its_lease(tmp_path, monkeypatch):
    lose_flock(monkeypatch)
    assert gz.train(tiny.CONFIG.replace({"generations": 0}), tmp_path).generations == [0]


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_each_way_of_lacking_flock_gets_a_lease(tmp_path, monkeypatch, number):
    lose_flock(monkeypatch, number)
    with files.locked(tmp_path / ".lock", "held"):
        assert str(os.getpid()) in (tmp_path / ".lock.lease").read_text()
