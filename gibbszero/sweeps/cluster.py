"""Running cells on a Ray cluster that is already up."""

import concurrent.futures
import importlib.util
import logging
import os
import pickle
import socket
import sys
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from gibbszero.buckets.places import named
from gibbszero.config import local_modules
from gibbszero.errors import UsageError
from gibbszero.sweeps.local import RETRIES, check_sharing, memory_share
from gibbszero.sweeps.packing import packed
from gibbszero.sweeps.study import Cell, Study
from gibbszero.sweeps.worker import call_pickled

_CONNECT_SECONDS = 10
_CLIENT_PORT = 10001
"""Where a head serves Ray Client, unless it was told otherwise."""


class RayPool:
    """A task for each cell or population. Ray reruns it if its worker dies, and ends it with the sweep."""

    def __init__(self, out: Path, address: str, per_device: int | None, options: dict[str, Any]) -> None:
        try:
            import ray
        except ImportError:
            raise UsageError("--ray needs Ray: pip install '.[ray]' in the checkout") from None
        self._ray, self._out, self._sharers = ray, out, per_device or 1
        self._tasks: list[Any] = []
        self._classes = b""
        self._ours = not ray.is_initialized()
        if self._ours:
            address = _way_in(address)
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise UsageError(f"cannot join the Ray cluster at {address}: {error}") from None
        have = ray.cluster_resources()
        platform = options["platform"] or next((p for p in ("gpu", "tpu") if have.get(p.upper())), "cpu")
        self._options = options | {"platform": platform}
        self.platform, self.workers = platform, max(int(have.get(platform.upper(), 0)) * self._sharers, 1)
        needs: dict[str, dict[str, Any]] = {
            "cpu": {"num_cpus": 1 / self._sharers},
            # A process keeps its device until it ends, so it serves one cell.
            "gpu": {"num_gpus": 1 / self._sharers, "max_calls": 1},
            "tpu": {"resources": {"TPU": 1}, "max_calls": 1},
        }
        try:
            check_sharing(platform, self._sharers)
            variables = {"JAX_PLATFORMS": "cpu"} if platform == "cpu" else memory_share(self._sharers)
        except UsageError:
            self.close()
            raise
        if not have.get(platform.upper()):
            logging.getLogger("gibbszero").warning("Waiting for the cluster to get a %s", platform.upper())
        variables["PYTHONPATH"] = os.pathsep.join(_user_paths())
        self._task = ray.remote(**needs[platform], max_retries=RETRIES, runtime_env={"env_vars": variables})(
            call_pickled
        )

    def prepare(self, study: Study) -> None:
        """Comes before the study's other calls."""
        self._classes = packed(study)

    def submit_group(self, group: Sequence[Cell]) -> concurrent.futures.Future[dict[str, str]]:
        """One cell or a population. The result says why any of them failed."""
        call = pickle.dumps((_attempt, (os.getcwd(), named(self._out), group, self._options)))
        self._tasks.append(self._task.remote(local_modules.current(), self._classes, call))
        return self._tasks[-1].future()

    def close(self) -> None:
        if self._ours:
            self._ray.shutdown()
        else:
            for task in self._tasks:
                self._ray.cancel(task, force=True)


def _attempt(directory: str, sweep: str, group: Sequence[Cell], options: dict[str, Any]) -> dict[str, str]:
    from gibbszero.sweeps.cells import attempt_group

    if os.path.isdir(directory):  # A config's paths are relative to where the sweep was started.
        os.chdir(directory)
    return attempt_group(sweep, group, options)


def _user_paths() -> list[str]:
    """Where a module:Class may be. Python's own folders are each node's affair."""
    own = (sys.prefix, sys.base_prefix)
    return [os.path.abspath(path) for path in sys.path if not path.startswith(own)]


def _way_in(address: str) -> str:
    """The address by which this machine can join. Only a node can use HOST:PORT: others need Ray Client."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    if address == "auto":
        return address
    _check_listening(address)
    if "://" not in address:
        if _runs_a_raylet():
            return address
        host = address.rpartition(":")[0]
        address = f"ray://{host}:{_CLIENT_PORT}"
        try:
            _check_listening(address)
        except UsageError as error:
            raise UsageError(
                f"this machine is not a node of the cluster, so it needs Ray Client, but {error}. "
                f"Install ray[client] on the head before it starts, or give its port as ray://{host}:PORT"
            ) from None
    if not importlib.util.find_spec("grpc"):
        raise UsageError(f"joining {address} needs Ray Client: pip install '.[ray]' in the checkout")
    return address


def _runs_a_raylet() -> bool:
    return any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"]))


def _check_listening(address: str) -> None:
    """Ray itself retries a wrong address for many minutes."""
    try:
        parts = urllib.parse.urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise UsageError(
            f"--ray takes a running cluster's HOST:PORT, ray://HOST:PORT or auto, not {address!r}"
        )
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise UsageError(f"no Ray cluster answers at {address}: {error.strerror or error}") from None
