"""A mock TPU whose chips each take one process. Importing this module plugs it into JAX.

The chips are the files in the folder MOCK_CHIPS. A process locks those that it can see as its JAX starts,
until it ends, and dies if another has one. It then computes on the CPU.
"""

import fcntl
import os
import sys
from pathlib import Path

import jax
from jax.extend.backend import register_backend_factory

from gibbszero.sweeps import running

held = []


def _take():
    folder = Path(os.environ["MOCK_CHIPS"])
    for chip in os.environ.get("TPU_VISIBLE_CHIPS") or sorted(os.listdir(folder)):
        held.append(descriptor := os.open(folder / chip, os.O_WRONLY | os.O_APPEND))
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"chip {chip} is in use by another process", file=sys.stderr, flush=True)
            os._exit(70)
        os.write(descriptor, f"{os.getpid()}\n".encode())
    raise RuntimeError("the CPU stands in")


def _check_on_devices(*arguments):
    found, notes = _really_check(*arguments)
    if held:
        found = found._replace(platform="tpu", chips=len(held))
    return found, notes


def _default_backend():
    jax.devices()
    return "tpu" if held else "cpu"


register_backend_factory("tpu", _take, priority=300, fail_quietly=True)
_really_check, running._check_on_devices = running._check_on_devices, _check_on_devices
jax.default_backend = _default_backend
