"""Waiting on real processes."""

import ipaddress
import os
import socket
import time

import pytest
import tiny

_STALLING = """
import pathlib, sys, time
def stall(event, arguments):
    if event == "open" and str(arguments[0]).endswith("games/{generation}.jsonl.partial"):
        pathlib.Path(__file__).with_name("stalled").touch()
        time.sleep(400)
sys.addaudithook(stall)
"""

on_loopback = pytest.mark.skipif(
    not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback,
    reason="Gloo listens at the address of the host's name, which is not loopback here",
)


def wait_for(process, condition):
    deadline = time.monotonic() + 400
    while not condition() and process.poll() is None:
        assert time.monotonic() < deadline
        time.sleep(0.002)


def saving(out, kind, generation):
    return lambda: any((out / "checkpoints" / kind).glob(f"{generation}*"))


def stalling(folder, generation):
    """An environment whose processes stop in this generation's save, and a test of whether one has.

    A kill then finds them there, however late it comes.
    """
    (folder / "sitecustomize.py").write_text(_STALLING.format(generation=generation))
    env = tiny.environment()
    env["PYTHONPATH"] += f"{os.pathsep}{folder}"
    return env, (folder / "stalled").exists


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
