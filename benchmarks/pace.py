"""The share of its time that a device waits for the host, in a population that saves to a bucket.

Sleeping stands in for the device's programs, which give back what a real run of `hex5` made. All else is
real: the grades, the attacks on trained networks, the files, and the uploads to an S3 emulator on loopback.
"""

import contextlib
import itertools
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from measuring import Figure, Row, emit

import gibbszero as gz
from agents.learning import generation
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.runs.checkpoints import from_named_arrays
from gibbszero.training import programs
from gibbszero.training.metrics import network_alone

MEMBERS, GENERATIONS, SECONDS = 32, 100, 2.0
# A generation's updates are one call, as in the presets for an accelerator.
CONFIG = gz.preset("hex5", {"generations": GENERATIONS, "training.updates_per_call": 48})


class StandIn:
    """A population's programs. Each member goes through the networks of `source`, from its own start."""

    def __init__(self, source: gz.Run) -> None:
        learner, key = gz.make_learner(source.config), jax.random.key(0)
        like = jax.eval_shape(learner.initialise, key)
        state = from_named_arrays(source.saved_states.load(source.generations[-1]), like)
        state, tally, losses = generation.step_run(learner, state, key, 1)
        answers = network_alone(learner, state.params).analyze(Examiner(source.config).questions())
        self._made = jax.tree.map(lambda x: np.stack([x] * MEMBERS), (state, tally, losses))
        self._answers = jax.tree.map(lambda x: np.stack([x] * MEMBERS, 1), jax.device_get(answers))
        self._networks = [source.params(number) for number in source.generations[1:]]
        self._numbers = itertools.count()
        self.spans: list[tuple[float, float]] = []

    def self_play(self, *_: Any) -> Any:
        started = time.perf_counter()
        self.spans.append((started, started + SECONDS))
        first = next(self._numbers)
        networks = [self._networks[(first + 2 * slot) % len(self._networks)] for slot in range(MEMBERS)]
        self._params = jax.tree.map(lambda *each: np.stack(each), *networks)
        state, tally, _ = self._made
        # Each generation that waits takes its own memory.
        experience = jax.tree.map(np.copy, state.experience)
        time.sleep(max(started + SECONDS - time.perf_counter(), 0))
        return experience, tally

    def update(self, *_: Any) -> Any:
        state, _, losses = self._made
        return self._params, state.training, losses

    def answer(self, learners: Any, params: Any, states: Any) -> Any:
        return jax.tree.map(lambda x: x[: len(jax.tree.leaves(states)[0])], self._answers)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        def compile(own: programs.Programs) -> None:
            for program in (self.self_play, self.update):
                own._compiled.append(done := Future[Any]())
                done.set_result(program)

        with (
            mock.patch.object(programs.Programs, "compile", compile),
            mock.patch.object(programs, "_answer", self.answer),
        ):
            yield


@contextlib.contextmanager
def bucket(copies: Path) -> Iterator[str]:
    """The emulator has a process of its own, on the same cores."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    endpoint = f"http://127.0.0.1:{port}"
    variables = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | {
        "AWS_ENDPOINT": endpoint,
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": "emulator",
        "AWS_SECRET_ACCESS_KEY": "emulator",
        "AWS_EC2_METADATA_DISABLED": "true",
        "XDG_CACHE_HOME": str(copies),
    }
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    quiet = subprocess.DEVNULL
    with (
        subprocess.Popen(command, env=variables, stdout=quiet, stderr=quiet) as server,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(server.kill)
        stack.enter_context(mock.patch.dict(os.environ, variables, clear=True))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while server.poll() is None:
            with contextlib.suppress(OSError):
                direct.open(urllib.request.Request(f"{endpoint}/bucket", method="PUT")).close()
                break
            time.sleep(0.2)
        yield "s3://bucket/population"


def measure(source: gz.Run, folder: Path) -> Row:
    """From the start of the first generation to the end of the last."""
    device = StandIn(source)
    with bucket(folder) as url, device.installed():
        runs = {f"{url}/seed-{seed}": CONFIG.replace({"seed": seed}) for seed in range(MEMBERS)}
        if failures := gz.train_population(runs, devices=1):
            raise RuntimeError(failures)
    whole = device.spans[-1][1] - device.spans[0][0]
    waiting = whole - SECONDS * len(device.spans)
    return Row(
        f"The device's wait, with {MEMBERS} members of `hex5` in a bucket and generations of {SECONDS:g} s",
        "s",
        Figure([waiting]),
        f"All {GENERATIONS} generations",
        Figure([whole]),
    )


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        source = gz.train(gz.preset("hex5", {"grading.exploit_every": 0}), Path(folder) / "source", devices=1)
        yield measure(source, Path(folder))


if __name__ == "__main__":
    emit(rows)
