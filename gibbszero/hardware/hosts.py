"""One run on several processes, through jax.distributed. With a single process, each function is trivial.

Every process runs the same loop and saves its own shards. Process 0 leads: it holds the folder, grades,
and writes everything else.
"""

import contextlib
import hashlib
import json
import logging
import os
import re
import socket
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from envs.typed_keys import is_key
from gibbszero.errors import MISTAKES, TrainingError, UsageError
from gibbszero.hardware import compiling, launchers

_log = logging.getLogger("gibbszero")
_PAGE = 4096
_SHUTDOWN_SECONDS = 30
_LONGEST_CAUSE = 1000
_BIND = "JAX_COORDINATOR_BIND_ADDRESS"
_GONE = re.compile(
    r"connection (closed|reset|refused)|socket closed|broken pipe|remote process exited|heartbeat",
    re.IGNORECASE,
)
_STARTED = "JAX has started already. If your own module makes JAX arrays as it is imported, use NumPy's there"


def join(coordinator: str, processes: int | None, process_id: int | None) -> None:
    """Process 0 listens at `coordinator`, and on no other interface. `auto` asks Slurm, MPI or the TPU."""
    options: dict[str, Any] = {"num_processes": processes, "process_id": process_id}
    if coordinator.lower() == "auto":
        options = _as_launched(processes, process_id)
        processes, process_id = options["num_processes"], options["process_id"]
    else:
        host, _, port = coordinator.rpartition(":")
        if not host or not port.isdecimal() or not 0 < int(port) < 2**16:
            raise UsageError(f"--coordinator takes the HOST:PORT of process 0, or auto, not {coordinator!r}")
        if processes is None or process_id is None:
            raise UsageError("--coordinator HOST:PORT needs --processes and --process-id")
        if _hides_loopback(host):
            _log.warning("%s is a loopback address here, which no other host reaches: give its IP", host)
        options |= dict.fromkeys(("coordinator_address", "coordinator_bind_address"), coordinator)
        options["cluster_detection_method"] = "deactivate"
    if processes is not None and process_id is not None and process_id >= processes:
        raise UsageError(f"--process-id must be from 0 to {processes - 1}, not {process_id}")
    try:
        jax.distributed.initialize(**options, shutdown_timeout_seconds=_SHUTDOWN_SECONDS)
    except (RuntimeError, ValueError) as error:
        cause = _STARTED if "must be called before" in str(error) else error
        raise UsageError(f"cannot join the other processes through {coordinator}: {cause}") from None


def _as_launched(processes: int | None, process_id: int | None) -> dict[str, Any]:
    """The arguments of `jax.distributed.initialize`. JAX itself finds those that are None."""
    task = launchers.this_task(os.environ)
    address = os.environ.get("JAX_COORDINATOR_ADDRESS") or task.coordinator
    options: dict[str, Any] = {
        "coordinator_address": address,
        "num_processes": task.processes if processes is None else processes,
        "process_id": task.process_id if process_id is None else process_id,
    }
    if None not in options.values():
        options["cluster_detection_method"] = "deactivate"
    if not os.environ.get("JAX_LOCAL_DEVICE_IDS"):
        options["local_device_ids"] = task.cards
    if os.environ.get(_BIND):
        return options
    # Without an address to bind, JAX would listen on every interface.
    advice = "set JAX_COORDINATOR_ADDRESS=IP:PORT in every process, with the address of process 0"
    if not address:
        raise UsageError(f"no launcher or TPU pod says where process 0 is: {advice}")
    if not task.one_host and _hides_loopback(host := address.rpartition(":")[0]):
        raise UsageError(f"{host} is a loopback address here, which no other host reaches: {advice}")
    return options | {"coordinator_bind_address": address}


def _hides_loopback(host: str) -> bool:
    """Debian maps a machine's own name to a loopback address."""
    try:
        address = socket.gethostbyname(host)
    except (OSError, UnicodeError):
        return False
    return address.startswith("127.") and host.lower() not in (address, "localhost")


def compile_alike(platform: str) -> None:
    """Only process 0 writes JAX's cache, so it would load a program that the others compile.

    Then CPU processes deadlock, and GPU processes wait for its share of the autotuning.
    """
    if jax.process_count() > 1 and platform != "tpu":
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
    """Whether the error says that another process, or the way to it, has gone."""
    return _between_processes(error) and bool(_GONE.search(str(error)))


def _between_processes(error: Exception) -> bool:
    return jax.process_count() > 1 and any(word in str(error) for word in ("Gloo", "NCCL", "UNAVAILABLE"))


@contextlib.contextmanager
def watching_peers() -> Iterator[None]:
    """Turns the failure of a collective operation into one line, which keeps its cause."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if not _between_processes(error):
            raise
        what = "lost touch with another process" if lost_peer(error) else "an operation across devices failed"
        raise TrainingError(
            f"{what} ({' '.join(str(error).split())[:_LONGEST_CAUSE]}). "
            "The last checkpoint is intact: start them all again to resume"
        ) from error


def whole(tree: Any) -> Any:
    """On every host, the arrays of which each process has only its shards. It is a collective operation."""

    def one(leaf: Any) -> Any:
        if is_key(leaf):
            return jax.random.wrap_key_data(one(jax.random.key_data(leaf)))
        return (
            multihost_utils.process_allgather(leaf, tiled=True)
            if leaf.size
            else np.zeros(leaf.shape, leaf.dtype)
        )

    return jax.tree.map(one, tree) if jax.process_count() > 1 else tree


def to_host(tree: Any) -> Any:
    """As NumPy's, all but the arrays of which each process has only its shards."""

    def is_spread(leaf: Any) -> bool:
        return isinstance(leaf, jax.Array) and not (leaf.is_fully_addressable or leaf.is_fully_replicated)

    if jax.process_count() == 1:
        return jax.device_get(tree)
    return jax.tree.map(lambda leaf: leaf if is_spread(leaf) else jax.device_get(leaf), tree)


def place(tree: Any, shardings: Any) -> Any:
    """Puts arrays that every process has whole onto the devices, each process taking its own shards."""

    def one(sharding: jax.sharding.Sharding, leaf: Any) -> jax.Array:
        if sharding.is_fully_addressable or not getattr(leaf, "is_fully_addressable", True):
            return jax.device_put(leaf, sharding)
        return jax.make_array_from_callback(leaf.shape, sharding, lambda index: leaf[index])

    return jax.tree.map(lambda to, part: jax.tree.map(lambda leaf: one(to, leaf), part), shardings, tree)
