"""Waiting on real processes."""

import ipaddress
import socket
import time

import pytest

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


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
