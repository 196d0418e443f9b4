"""An outside program that is spoken to in lines, and can never make us wait for ever."""

import contextlib
import os
import selectors
import shlex
import shutil
import signal
import subprocess
import tempfile
import time

from gibbszero.errors import UsageError
from gibbszero.players.player import Forfeit

_LONGEST_LINE = 2**20
_GAMES_FOLDER = "/usr/games"  # Where Debian puts engines; it is often not on the path.


class Hung(Forfeit):
    """No answer came in time."""


class Process:
    """The command is split as a shell would split it, but no shell runs it."""

    def __init__(self, command: str) -> None:
        try:
            words = shlex.split(command)
            if not words:
                raise ValueError("the command is empty")
            search_path = os.pathsep.join([os.environ.get("PATH", ""), _GAMES_FOLDER])
            program = os.path.expanduser(words[0])
            self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (closed with the process)
            self._process = subprocess.Popen(
                [shutil.which(program, path=search_path) or program, *words[1:]],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                start_new_session=True,  # So that closing ends its children too.
            )
        except (OSError, ValueError) as error:
            raise UsageError(
                f"cannot start the engine {command!r}: {getattr(error, 'strerror', error)}"
            ) from None
        assert self._process.stdin and self._process.stdout
        self._input, self._output, self._unread = self._process.stdin, self._process.stdout, b""
        os.set_blocking(self._input.fileno(), False)

    def send(self, line: str) -> None:
        try:
            os.write(self._input.fileno(), line.encode() + b"\n")
        except BlockingIOError:
            raise Forfeit("it does not read its input") from None
        except OSError:
            raise self._exited() from None

    def read_line(self, deadline: float) -> str:
        """The next line, stripped. `deadline` is on `time.monotonic`."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._output, selectors.EVENT_READ)
            while b"\n" not in self._unread:
                if time.monotonic() > deadline or not selector.select(deadline - time.monotonic()):
                    raise Hung
                if not (data := os.read(self._output.fileno(), 4096)):
                    raise self._exited()
                if len(self._unread) > _LONGEST_LINE:
                    raise Forfeit("it sent a line of more than 1 MiB")
                self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode(errors="replace").strip()

    def close(self, grace: float = 0) -> None:
        """Ends the program, after `grace` seconds in which it may leave by itself."""
        self._input.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._output.close()
        self._errors.close()

    def _exited(self) -> Forfeit:
        try:
            what = f"it exited with status {self._process.wait(1)}"
        except subprocess.TimeoutExpired:
            what = "it closed its input or output"
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 200))
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        return Forfeit(f"{what}, saying {last_words!r}" if last_words else what)
