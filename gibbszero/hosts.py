"""One run on several processes, through jax.distributed. With a single process, each function is trivial.

Every process runs the same loop and saves its own shards. Process 0 leads: it holds the folder, grades,
and writes everything else.
"""

import contextlib
import hashlib
import json
import logging
import socket
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from gibbszero import compiling
from gibbszero.errors import MISTAKES, TrainingError, UsageError

_log = logging.getLogger("gibbszero")
_PAGE = 4096
_SHUTDOWN_SECONDS = 30


def join(coordinator: str, processes: int | None, process_id: int | None) -> None:
    """Process 0 listens at `coordinator`, and on no other interface. `auto` asks Slurm, MPI or the TPU."""
    options: dict[str, Any] = {"num_processes": processes, "process_id": process_id}
    if coordinator.lower() != "auto":
        host, _, port = coordinator.rpartition(":")
        if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
            raise UsageError(f"--coordinator takes the HOST:PORT of process 0, or auto, not {coordinator!r}")
        if processes is None or process_id is None:
            raise UsageError("--coordinator HOST:PORT needs --processes and --process-id")
        _warn_if_unreachable(host)
        options |= dict.fromkeys(("coordinator_address", "coordinator_bind_address"), coordinator)
        options["cluster_detection_method"] = "deactivate"
    if processes is not None and process_id is not None and process_id >= processes:
        raise UsageError(f"--process-id must be from 0 to {processes - 1}, not {process_id}")
    try:
        jax.distributed.initialize(**options, shutdown_timeout_seconds=_SHUTDOWN_SECONDS)
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"cannot join the other processes through {coordinator}: {error}") from None


def _warn_if_unreachable(host: str) -> None:
    """Debian maps a machine's own name to a loopback address."""
    with contextlib.suppress(OSError, UnicodeError):
        address = socket.gethostbyname(host)
        if address.startswith("127.") and host.lower() not in (address, "localhost"):
            _log.warning("%s is %s here, which other hosts cannot reach: give its IP address", host, address)


def compile_alike(platform: str) -> None:
    """In JAX 0.12, CPU processes deadlock if one loads a program from the cache and another compiles it."""
    if jax.process_count() > 1 and platform == "cpu":
        compiling.disable()


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(value: Any) -> list[Any]:
    """Each process's value, which JSON must be able to hold. All wait for one another here."""
    if jax.process_count() == 1:
        return [value]
    data = json.dumps(value).encode()
    longest = int(multihost_utils.process_allgather(np.int32(len(data))).max())
    padded = data.ljust(-(-longest // _PAGE) * _PAGE)  # Whole pages, since each length compiles anew.
    return [
        json.loads(row.tobytes()) for row in multihost_utils.process_allgather(np.frombuffer(padded, "u1"))
    ]


@contextlib.contextmanager
def together() -> Iterator[None]:
    """All processes leave the block at once, and one's refusal or fault stops them all."""
    try:
        yield
    except (*MISTAKES, TrainingError) as error:
        gather((isinstance(error, TrainingError), str(error)))
        raise
    for process, failure in enumerate(gather(None)):
        if failure:
            raise (TrainingError if failure[0] else UsageError)(f"process {process}: {failure[1]}")


def require_same(text: str, otherwise: str) -> None:
    if len(set(gather(hashlib.sha256(text.encode()).hexdigest()))) > 1:
        raise UsageError(otherwise)


def lost_peer(error: Exception) -> bool:
    return jax.process_count() > 1 and any(word in str(error) for word in ("Gloo", "NCCL", "UNAVAILABLE"))


@contextlib.contextmanager
def watching_peers() -> Iterator[None]:
    """Names the likely cause when a collective operation fails."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not lost_peer(error):
            raise
        raise TrainingError(
            "lost touch with another process. The last checkpoint is intact: start them all again to resume"
        ) from error


def place(tree: Any, shardings: Any) -> Any:
    """Puts arrays that every process has whole onto the devices, each process taking its own shards."""

    def one(sharding: jax.sharding.Sharding, leaf: Any) -> jax.Array:
        if sharding.is_fully_addressable or not getattr(leaf, "is_fully_addressable", True):
            return jax.device_put(leaf, sharding)
        return jax.make_array_from_callback(leaf.shape, sharding, lambda index: leaf[index])

    return jax.tree.map(lambda to, part: jax.tree.map(lambda leaf: one(to, leaf), part), shardings, tree)
