"""Running cells in worker processes on this machine."""

import concurrent.futures
import os
import queue
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gibbszero.buckets.places import named
from gibbszero.errors import UsageError
from gibbszero.hardware import memory
from gibbszero.hardware.devices import own_cores
from gibbszero.sweeps import cells
from gibbszero.sweeps.packing import packed
from gibbszero.sweeps.study import LOGS, Cell, Study
from gibbszero.sweeps.worker import Place, Worker, WorkerDied

RETRIES = 3
"""How often a cell starts again, from its checkpoint, after its worker has died."""
_WORKER_BYTES = 2**31
_FIRST_TPU_PORT = 8476
_FRACTION, _OLD_FRACTION = "XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"


def check_sharing(platform: str, sharers: int) -> None:
    if platform == "tpu" and sharers > 1:
        raise UsageError("a TPU chip serves one process: leave out --workers-per-device")


def memory_share(sharers: int) -> dict[str, str]:
    """Splits the part of a GPU's memory that the user allows; by default all but a tenth, for the driver.

    JAX refuses to start with both names of the variable set, so the old one is emptied.
    """
    if sharers == 1:
        return {}
    name = _FRACTION if os.environ.get(_FRACTION) else _OLD_FRACTION
    try:
        whole = float(os.environ.get(name) or 0.9)
    except ValueError:
        raise UsageError(f"{name} must be a number, not {os.environ[name]!r}") from None
    return {_FRACTION: f"{whole / sharers:.4f}", _OLD_FRACTION: ""}


def count_chips(devices: Sequence[Any]) -> int:
    """A TPU v2, v3 or v7x chip is two devices at the same coordinates, and a process takes whole chips."""
    return len({tuple(device.coords[:3]) if device.platform == "tpu" else device.id for device in devices})


def places(platform: str, devices: int, per_device: int | None, cell_count: int) -> list[Place]:
    """One for each worker. `devices` counts cards or TPU chips.

    The CPU counts as one device, which by default has a worker for each core.
    """
    check_sharing(platform, per_device or 1)
    if platform == "cpu":
        pinnable = hasattr(os, "sched_getaffinity")
        cores = own_cores()
        count = min(per_device or min(len(cores), max(memory.host_memory() // _WORKER_BYTES, 1)), cell_count)
        shares = [cores[index % len(cores) :: count] for index in range(count)]
        return [Place({"JAX_PLATFORMS": "cpu"}, share if pinnable else ()) for share in shares]
    if platform == "tpu":
        return [_tpu_place(chip, index) for index, chip in enumerate(_visible("TPU_VISIBLE_CHIPS", devices))]
    sharers = per_device or 1
    return [
        Place({"CUDA_VISIBLE_DEVICES": card} | memory_share(sharers))
        for _ in range(sharers)
        for card in _visible("CUDA_VISIBLE_DEVICES", devices)
    ]


def _visible(variable: str, count: int) -> list[str]:
    names = [name.strip() for name in os.environ.get(variable, "").split(",") if name.strip()]
    return names[:count] or [str(number) for number in range(count)]


def _tpu_place(chip: str, index: int) -> Place:
    port = _FIRST_TPU_PORT + index
    alone = dict.fromkeys(("TPU_CHIPS_PER_PROCESS_BOUNDS", "TPU_PROCESS_BOUNDS"), "1,1,1")
    own_port = {"TPU_PROCESS_PORT": str(port), "TPU_PROCESS_ADDRESSES": f"localhost:{port}"}
    return Place({"TPU_VISIBLE_CHIPS": chip} | alone | own_port)


class LocalPool:
    """A worker for each place, kept from cell to cell so that its compilations are too."""

    def __init__(self, out: Path, where: list[Place], options: dict[str, Any]) -> None:
        self._out, self._places, self._options = out, where, options
        self._workers: dict[int, Worker] = {}
        self._free: queue.SimpleQueue[int] = queue.SimpleQueue()
        for index in range(len(where)):
            self._free.put(index)
        self._threads = concurrent.futures.ThreadPoolExecutor(len(where))
        self._lock, self._closed = threading.Lock(), False
        self._classes = b""

    def prepare(self, study: Study) -> None:
        """Comes before the study's other calls."""
        self._classes = packed(study)

    def submit_group(self, group: Sequence[Cell]) -> concurrent.futures.Future[dict[str, str]]:
        """One cell or a population. The result says why any of them failed."""
        return self._threads.submit(self._run, group)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.close()
        self._threads.shutdown(cancel_futures=True)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Makes the call in a free worker, and again in a new one if that dies."""
        index = self._free.get()
        try:
            for _ in range(RETRIES + 1):
                try:
                    return self._worker(index).call(self._classes, function, *arguments)
                except WorkerDied as error:
                    cause = f"{error}, on all {RETRIES + 1} tries (see {self._log(index)})"
                    with self._lock:
                        self._workers.pop(index, None)
            raise WorkerDied(cause)
        finally:
            self._free.put(index)

    def _run(self, group: Sequence[Cell]) -> dict[str, str]:
        try:
            return self.call(cells.attempt_group, named(self._out), group, self._options)
        except WorkerDied as error:
            return {cell.name: str(error) for cell in group}

    def _worker(self, index: int) -> Worker:
        with self._lock:
            if self._closed:
                raise WorkerDied("the sweep was stopped")
            if index not in self._workers:
                self._log(index).parent.mkdir(exist_ok=True)
                with self._log(index).open("ab") as log:
                    self._workers[index] = Worker(self._places[index], log)
            return self._workers[index]

    def _log(self, index: int) -> Path:
        return self._out / LOGS / f"worker-{index}.log"
