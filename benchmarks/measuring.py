"""Timing compiled programs and whole commands, and the rows that every benchmark gives."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import jax

_LONG_SECONDS = 2


class Figure(NamedTuple):
    """One side's measurements, and what its program cost."""

    samples: Sequence[float]
    compile_seconds: float | None = None
    peak_bytes: int | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def rate(self, work: float) -> "Figure":
        """Seconds for this much work, as work a second."""
        return self._replace(samples=[work / seconds for seconds in self.samples])


class Row(NamedTuple):
    """The result is our median over the peer's, or ours alone."""

    measure: str
    unit: str
    ours: Figure
    peer: str = ""
    theirs: Figure | None = None

    @property
    def result(self) -> float:
        return self.ours.median / (self.theirs.median if self.theirs else 1)

    @classmethod
    def from_json(cls, line: str) -> "Row":
        row = cls(*json.loads(line))
        return row._replace(ours=Figure(*row.ours), theirs=row.theirs and Figure(*row.theirs))


class Program:
    """A function, compiled for these arguments. Its outputs leave each call, so XLA can drop none.

    `peak_bytes` is XLA's count of its arguments, outputs and temporaries on one device.
    """

    def __init__(self, function: Any, *arguments: Any, options: Mapping[str, Any] | None = None) -> None:
        start, jitted = time.perf_counter(), function if hasattr(function, "lower") else jax.jit(function)
        self.compiled, self.arguments = jitted.lower(*arguments).compile(options), arguments
        self.compile_seconds, used = time.perf_counter() - start, self.compiled.memory_analysis()
        self.peak_bytes = (
            used.argument_size_in_bytes + used.output_size_in_bytes + used.temp_size_in_bytes
        ) - used.alias_size_in_bytes

    def run(self) -> Any:
        return self.compiled(*self.arguments)


def take_turns(programs: Sequence[Program], repeats: int = 5) -> list[Figure]:
    """Each program's seconds. They take turns, so that drift hits all alike, and a quick one is warmed up."""

    def seconds(program: Program) -> float:
        start = time.perf_counter()
        jax.block_until_ready(program.run())
        return time.perf_counter() - start

    times = [[first] if (first := seconds(program)) > _LONG_SECONDS else [] for program in programs]
    for count in range(repeats):
        for program, record in zip(programs, times, strict=True):
            if len(record) == count:
                record.append(seconds(program))
    return [Figure(t, p.compile_seconds, p.peak_bytes) for p, t in zip(programs, times, strict=True)]


@contextlib.contextmanager
def timing(owner: type, method: str) -> Iterator[list[tuple[float, float]]]:
    """When each call of the method began and ended."""
    spans, original = [], getattr(owner, method)

    def timed(*arguments: Any, **options: Any) -> Any:
        start, result = time.perf_counter(), original(*arguments, **options)
        spans.append((start, time.perf_counter()))
        return result

    with mock.patch.object(owner, method, timed):
        yield spans


class Command(NamedTuple):
    seconds: float
    peak_bytes: int
    lines: list[tuple[float, str]]  # Its output, each line with the seconds at which it came.


def gibbszero(*words: object, cache: str | Path, status: int = 0) -> Command:
    """Runs our command line in a process of its own, with this folder for its compilation cache."""
    variables = {name: value for name, value in os.environ.items() if name != "JAX_COMPILATION_CACHE_DIR"}
    command, start = [sys.executable, "-m", "gibbszero", *map(str, words)], time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            command,
            env=variables | {"XDG_CACHE_HOME": str(cache)},
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        ) as process,
    ):
        lines = [(time.perf_counter() - start, line) for line in process.stdout or ()]
        _, ended, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(ended) != status:
            errors.seek(0)
            raise RuntimeError(f"{' '.join(command)} failed: {errors.read()}")
    return Command(
        time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), lines
    )


def generation_seconds(command: Command) -> dict[int, float]:
    """When a training command reported each generation as saved."""
    return {int(line.split()[0]): at for at, line in command.lines if line.split()[0].isdecimal()}


def emit(rows: Callable[[], Iterable[Row]]) -> None:
    """What each benchmark does as a script: a line of JSON for each row, which bench.py reads."""
    for row in rows():
        print(json.dumps(row), flush=True)
