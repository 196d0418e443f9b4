"""A sweep: check every cell, then run those that are not finished. This process takes no device."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import logging
import operator
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from envs.limits import Rule, check_value
from gibbszero.buckets.folders import fetched, fetched_to_train
from gibbszero.buckets.mirror import fetch_run
from gibbszero.buckets.places import url_of
from gibbszero.choices import MOST_MEMBERS, MOST_WORKERS
from gibbszero.errors import TrainingError, UsageError
from gibbszero.hardware import memory
from gibbszero.hardware.devices import find_devices
from gibbszero.runs import stale
from gibbszero.runs.trackers import Trackers
from gibbszero.sweeps import cells, folder
from gibbszero.sweeps.caveats import inert_in_arms, refuse_idle_arms
from gibbszero.sweeps.cluster import RayPool
from gibbszero.sweeps.grouping import populations
from gibbszero.sweeps.in_process import InProcessPool, holds_accelerator
from gibbszero.sweeps.local import LocalPool, check_sharing, count_chips, places
from gibbszero.sweeps.packing import packed
from gibbszero.sweeps.renaming import in_earlier_folders
from gibbszero.sweeps.study import Cell, Study, cell_name, load_study
from gibbszero.sweeps.tailing import Tail
from gibbszero.sweeps.worker import Place, Worker, WorkerDied
from gibbszero.training.metrics import Row

_POLL_SECONDS = 1
_FILLED = 0.6  # The share of a device that a population is sized for, since its need is an estimate.
_UNSEEN_BYTES = 12 * 2**30  # What JAX has of the smallest usual accelerator.
_log = logging.getLogger("gibbszero")

Pool = LocalPool | InProcessPool | RayPool


class Outcome(NamedTuple):
    """Cells by name: those that were finished before, those trained now, and why each other one failed."""

    skipped: list[str]
    trained: list[str]
    failed: dict[str, str]


class Checked(NamedTuple):
    """This machine's platform and chips, the bytes of a worker's share of one, and a run's bytes by arm."""

    platform: str
    chips: int
    share: int
    needs: dict[str, int]

    def room(self, shares: int = 1) -> dict[str, int]:
        """By arm, the runs that fit so many shares."""
        return {arm: shares * max(int(_FILLED * self.share / need), 1) for arm, need in self.needs.items()}


def checked(
    study: Study, out: Path, platform: str | None, per_device: int | None, elsewhere: bool
) -> Checked:
    """Refuses a study with any cell that could not start."""
    if not elsewhere and holds_accelerator(platform):
        return _checked_by(operator.call, study, out, platform, 1)
    variables = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if elsewhere or platform == "cpu":
        variables["JAX_PLATFORMS"] = "cpu"
    classes = packed(study)
    with contextlib.closing(Worker(Place(variables))) as worker:
        wanted = None if elsewhere else platform
        call = functools.partial(worker.call, classes)
        return _checked_by(call, study, out, wanted, per_device or 1, elsewhere)


def _checked_by(
    call: Callable[..., Any],
    study: Study,
    out: Path,
    platform: str | None,
    sharers: int,
    elsewhere: bool = False,
) -> Checked:
    """`call` calls a function in the process that is to use the devices."""
    folder.check(out, study)
    try:
        found, notes = call(_check_on_devices, out, study, platform, sharers, elsewhere)
    except WorkerDied as error:
        raise UsageError(f"the study could not be checked: {error}") from None
    for note in notes:
        _log.warning("%s", note)
    return found


def _check_on_devices(
    out: Path, study: Study, platform: str | None, sharers: int, elsewhere: bool
) -> tuple[Checked, list[str]]:
    devices = find_devices(platform)
    for cell in study.arms.values():
        stale.refresh(cell.config.completed())
    refuse_idle_arms(study, out)
    needs = cells.measure_arms(out, study, devices[0], None if elsewhere else sharers)
    share = (_UNSEEN_BYTES if elsewhere else memory.available(devices[:1])) // sharers
    notes = inert_in_arms({arm: cell.config for arm, cell in study.arms.items()})
    return Checked(devices[0].platform, count_chips(devices), share, needs), notes


def opened(study: Study, out: str | os.PathLike[str], to_train: bool = True) -> tuple[Study, Path]:
    """The study as its folder names the arms, and that folder, or the copy of one in a bucket."""
    path = (fetched_to_train(out) if to_train else fetched(out, "metrics")).absolute()
    study = in_earlier_folders(path, study)
    for cell in study.cells:
        if cell.source and url_of(path) and not folder.is_finished(path / cell.name, cell.config):
            source = path / cell_name(cell.source, cell.config.seed)
            if source.exists():  # Otherwise the bucket has nothing of it yet.
                fetch_run(source, "all")
    return study, path


def sweep(
    study: Study | str | os.PathLike[str] | Mapping[str, Any],
    out: str | os.PathLike[str],
    on_progress: Callable[[Outcome], object] | None = None,
    *,
    platform: str | None = None,
    workers_per_device: int | None = None,
    ray: str | None = None,
    tensorboard: bool = False,
    wandb: str | None = None,
    population: int | None = None,
    on_generation: Callable[[str, Row], object] | None = None,
) -> Outcome:
    """Trains every unfinished cell of a study in `out`, and carries on past one that fails.

    Cells train in worker processes, or in this one if it has already taken the accelerator.

    Args:
      study: a TOML file, or a dict of the same shape. In a dict, a class may stand for its name.
      out: may be in a bucket, as `gs://bucket/study` or `s3://bucket/study`.
      on_progress: called with the outcome so far, about once a second.
      platform: "cpu", "gpu" or "tpu"; by default an accelerator if there is one.
      workers_per_device: processes that share each accelerator, or the CPU.
      ray: the address of a Ray cluster to run the cells on.
      tensorboard: whether each run that trains also logs for TensorBoard.
      wandb: a project of Weights & Biases, to which each does.
      population: the most cells in one program; by default what fits an accelerator, and on a CPU 1.
      on_generation: called in this process with a cell's name and the metrics of each generation that it
        trains, in order. Training does not wait for it.

    Raises:
      UsageError: before any cell has started.
    """
    with Sweeper(platform, workers_per_device, ray, Trackers(tensorboard, wandb), population) as sweeper:
        study = _with_newest_games(study) if isinstance(study, Study) else load_study(study)
        return sweeper.run(study, out, on_progress, on_generation)


def _with_newest_games(study: Study) -> Study:
    """A notebook may have defined one again since the study was loaded."""
    renewed = (cell._replace(config=cell.config.replace({})) for cell in study.cells)
    return dataclasses.replace(study, cells=tuple(renewed))


class Sweeper(contextlib.ExitStack):
    """Runs studies in one folder, one after another, on the same workers."""

    def __init__(
        self,
        platform: str | None,
        per_device: int | None,
        ray: str | None,
        trackers: Trackers,
        population: int | None,
    ) -> None:
        super().__init__()
        trackers.require()
        if per_device is not None:
            per_device = check_value("workers_per_device", per_device, Rule(int, 1, MOST_WORKERS), UsageError)
        if population is not None:
            population = check_value("the population", population, Rule(int, 1, MOST_MEMBERS), UsageError)
        self._platform, self._per_device, self._ray, self._population = platform, per_device, ray, population
        self._trackers = trackers
        self._options: dict[str, Any] = {"platform": platform, **trackers._asdict()}
        self._pool: Pool | None = None
        self._found: Checked | None = None

    def run(
        self,
        study: Study,
        out: str | os.PathLike[str],
        on_progress: Callable[[Outcome], object] | None = None,
        on_generation: Callable[[str, Row], object] | None = None,
    ) -> Outcome:
        study, path = opened(study, out)
        if self._pool:
            self._pool.prepare(study)
        found = self._found = self._check(study, path)
        waiting = [cell for cell in study.cells if not folder.is_finished(path / cell.name, cell.config)]
        unfinished = {cell.name for cell in waiting}
        outcome = Outcome([cell.name for cell in study.cells if cell.name not in unfinished], [], {})
        if self._pool is None:
            self._start(path, found, study)
        assert self._pool
        folder.record(path, study)
        shares = found.chips if isinstance(self._pool, InProcessPool) else 1
        room = found.room(shares) if self._where[0] != "cpu" else None
        groups = [
            g
            for g in populations(study, self._population, room, self._where[1])
            if unfinished & {c.name for c in g}
        ]
        tail = Tail(path, waiting, on_generation, remote=self._ray is not None)

        def poll(running: Iterable[Cell]) -> None:
            tail.tell(running)
            if on_progress:
                on_progress(outcome)

        _run(self._pool, groups, outcome, poll)
        for name in list(outcome.skipped):
            try:
                self._trackers.catch_up(path / name)
            except TrainingError as error:
                outcome.skipped.remove(name)
                outcome.failed[name] = str(error)
        return outcome

    def _check(self, study: Study, path: Path) -> Checked:
        found, pool = self._found, self._pool
        if found and found.needs.keys() >= study.arms.keys():  # These arms only go further.
            folder.check(path, study)
            return found
        if found and isinstance(pool, LocalPool | InProcessPool):
            # The pool has the devices, so it checks. On an accelerator, a worker sees only its own share.
            sharers = (self._per_device or 1) if found.platform == "cpu" else 1
            return found._replace(needs=_checked_by(pool.call, study, path, self._platform, sharers).needs)
        return checked(study, path, self._platform, self._per_device, self._ray is not None)

    def _start(self, path: Path, found: Checked, study: Study) -> None:
        if self._ray is None and holds_accelerator(self._platform):
            check_sharing(found.platform, self._per_device or 1)
            if found.chips * (self._per_device or 1) > 1:
                _log.warning(
                    "This process has taken the %s, so it trains the cells itself, one population at a time. "
                    "To have workers, start the sweep before JAX's first computation",
                    found.platform.upper(),
                )
            self._pool, self._where = InProcessPool(path, found.chips, self._options), (found.platform, 1)
        elif self._ray is None:
            where = places(found.platform, found.chips, self._per_device, len(study.cells))
            self._pool = LocalPool(path, where, self._options)
            self._where = (found.platform, found.chips * (self._per_device or 1))
        else:
            self._pool = cluster = RayPool(path, self._ray, self._per_device, self._options)
            self._where = cluster.platform, cluster.workers
        self.callback(self._pool.close)
        self._pool.prepare(study)
        self.enter_context(folder.claim(path))


def _run(
    pool: Pool,
    waiting: list[list[Cell]],
    outcome: Outcome,
    poll: Callable[[Iterable[Cell]], None],
) -> None:
    running: dict[concurrent.futures.Future[dict[str, str]], list[Cell]] = {}
    while waiting or running:
        ended, blocked = {*outcome.skipped, *outcome.trained, *outcome.failed}, []
        for group in waiting:
            sources = {cell.name: cell_name(cell.source, cell.config.seed) for cell in group if cell.source}
            if not ended.issuperset(sources.values()):
                blocked.append(group)
                continue
            for name, source in sources.items():
                if source in outcome.failed and name not in ended:
                    outcome.failed[name] = f"it forks {source}, which failed"
            group = [cell for cell in group if cell.name not in outcome.failed]
            if going := [cell for cell in group if cell.name not in ended]:
                running[pool.submit_group(group)] = going
        waiting, watched = blocked, [cell for going in running.values() for cell in going]
        for future in concurrent.futures.wait(running, _POLL_SECONDS, "FIRST_COMPLETED").done:
            names, error = [cell.name for cell in running.pop(future)], future.exception()
            causes = dict.fromkeys(names, " ".join(str(error).split())[:500]) if error else future.result()
            outcome.failed.update({name: causes[name] for name in names if name in causes})
            outcome.trained.extend(name for name in names if name not in causes)
        poll(watched)
    poll(())
