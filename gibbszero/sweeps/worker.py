"""A worker process, which makes the calls that its parent sends and ends the moment that the parent does.

Calls and answers go over a pipe of their own. Nothing here imports JAX, so the parent's death
is noticed even during start-up.
"""

import contextlib
import functools
import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from multiprocessing.connection import Connection, Pipe
from types import ModuleType
from typing import IO, Any, NamedTuple

from envs.specs import MAIN, import_class, is_redefined, path_of
from gibbszero.buckets import lease
from gibbszero.config import local_modules
from gibbszero.errors import UsageError


class Place(NamedTuple):
    """Where a worker runs: its environment's extra variables, and its cores if they are limited."""

    variables: Mapping[str, str]
    cores: Collection[int] = ()


class WorkerDied(RuntimeError):
    pass


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A class that a notebook has since defined again stands for the newest, as it does in a config."""
        if isinstance(value, type) and is_redefined(value):
            return import_class, (path_of(value),)
        return NotImplemented


class Worker:
    def __init__(self, place: Place, log: IO[bytes] | None = None) -> None:
        self._line, theirs = Pipe()
        paths = os.pathsep.join(path or os.getcwd() for path in sys.path)  # For module:Class.
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), *map(str, place.cores)],
                env={**os.environ, **place.variables, "PYTHONPATH": paths},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log or subprocess.DEVNULL,
                stderr=log,
                process_group=0,  # Ctrl-C is for the parent alone.
            )
        self._modules = local_modules.current()

    def call(self, classes: bytes, function: Callable[..., Any], *arguments: Any) -> Any:
        """The result of a module's function, or its exception. `classes` are from `packing.packed`."""
        pickled = io.BytesIO()
        _Pickler(pickled).dump((function, arguments))
        try:
            self._line.send((self._modules, classes, pickled.getvalue()))
            result, error = self._line.recv()
        except (EOFError, OSError):
            self.close()
            status = self._process.returncode
            how = (
                f"of signal {-status} ({signal.strsignal(-status)})"
                if status < 0
                else f"with status {status}"
            )
            raise WorkerDied(f"its worker died {how}") from None
        if error:
            raise error
        return result

    def close(self) -> None:
        """A run can be resumed at every instant, so there is nothing to wait for."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(0.05)  # Keeps the status of one that is dying by itself.
        self._process.kill()
        self._process.wait()


def call_pickled(modules: local_modules.LocalModules, classes: bytes, call: bytes) -> Any:
    """Unpickles a function and its arguments, which may be of a user's classes, and calls it."""
    with modules.installed(), _as_main(_unpacked(classes)):
        function, arguments = pickle.loads(call)
        return function(*arguments)


@functools.lru_cache(maxsize=1)  # The same classes serve the next call, and so do their compilations.
def _unpacked(classes: bytes) -> ModuleType:
    module = ModuleType(MAIN)
    try:
        vars(module).update(pickle.loads(classes))
    except Exception as error:  # Making a user's objects again runs their code.
        raise UsageError(
            f"a worker cannot make the classes of this notebook or script again: {error}. "
            "Put them in a module"
        ) from error
    return module


@contextlib.contextmanager
def _as_main(module: ModuleType) -> Iterator[None]:
    """So that `__main__:Class` means here what it does in the parent."""
    own = sys.modules[MAIN]
    sys.modules[MAIN] = module
    try:
        yield
    finally:
        sys.modules[MAIN] = own


def _leave(status: int) -> None:
    lease.release_all()
    os._exit(status)


def _serve(line: Connection, cores: list[int]) -> None:
    if cores:
        os.sched_setaffinity(0, cores)  # Before any thread starts. XLA sizes its pools by this.
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                calls.put(line.recv_bytes())
        _leave(0)

    signal.signal(signal.SIGTERM, lambda number, frame: _leave(128 + number))
    threading.Thread(target=listen, daemon=True).start()
    while True:
        try:
            line.send((call_pickled(*pickle.loads(calls.get())), None))
        except Exception as error:
            line.send((None, error))


if __name__ == "__main__":
    os.set_inheritable(int(sys.argv[1]), False)
    _serve(Connection(int(sys.argv[1])), [int(core) for core in sys.argv[2:]])
