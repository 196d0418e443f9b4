"""A sweep: check every cell, then run those that are not finished. This process takes no device."""

import concurrent.futures
import contextlib
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gibbszero.choices import MOST_WORKERS
from gibbszero.errors import UsageError
from gibbszero.files import as_path
from gibbszero.runs import boards
from gibbszero.sweeps import cells, folder
from gibbszero.sweeps.caveats import inert_in_arms
from gibbszero.sweeps.cluster import RayPool
from gibbszero.sweeps.local import LocalPool, count_chips, places
from gibbszero.sweeps.renaming import in_earlier_folders
from gibbszero.sweeps.study import Cell, Study, cell_name, load_study
from gibbszero.sweeps.worker import Place, Worker, WorkerDied
from gibbszero.training.assembly import find_devices

_POLL_SECONDS = 1


class Outcome(NamedTuple):
    """Cells by name: those that were finished before, those trained now, and why each other one failed."""

    skipped: list[str]
    trained: list[str]
    failed: dict[str, str]


def check(
    study: Study, out: Path, platform: str | None, per_device: int | None, elsewhere: bool = False
) -> tuple[str, int]:
    """Refuses a study with any cell that could not start. Returns this machine's platform and chips."""
    if per_device is not None and not (isinstance(per_device, int) and 1 <= per_device <= MOST_WORKERS):
        raise UsageError(f"workers_per_device must be from 1 to {MOST_WORKERS}, not {per_device!r}")
    folder.check(out, study)
    variables = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    if elsewhere or platform == "cpu":
        variables["JAX_PLATFORMS"] = "cpu"
    with contextlib.closing(Worker(Place(variables))) as worker:
        try:
            where = (None, None) if elsewhere else (platform, per_device or 1)
            found, chips, notes = worker.call(_check_on_devices, out, study, *where)
        except WorkerDied as error:
            raise UsageError(f"the study could not be checked: {error}") from None
    for note in notes:
        logging.getLogger("gibbszero").warning("%s", note)
    return found, chips


def _check_on_devices(
    out: Path, study: Study, platform: str | None, sharers: int | None
) -> tuple[str, int, list[str]]:
    found = cells.check(out, study, platform, sharers)[0]
    notes = inert_in_arms({arm: cell.config for arm, cell in study.arms.items()})
    return found, count_chips(find_devices(platform)), notes


def sweep(
    study: Study | str | os.PathLike[str],
    out: str | os.PathLike[str],
    on_progress: Callable[[Outcome], object] | None = None,
    *,
    platform: str | None = None,
    workers_per_device: int | None = None,
    ray: str | None = None,
    tensorboard: bool = False,
) -> Outcome:
    """Trains every unfinished cell of a study in `out`, and carries on past one that fails.

    Args:
      on_progress: called with the outcome so far, about once a second.
      platform: "cpu", "gpu" or "tpu"; by default an accelerator if there is one.
      workers_per_device: processes that share each accelerator, or the CPU.
      ray: the address of a Ray cluster to run the cells on.
      tensorboard: whether each run that trains also logs for TensorBoard.

    Raises:
      UsageError: before any cell has started.
    """
    study = study if isinstance(study, Study) else load_study(study)
    path = as_path(out).absolute()
    study = in_earlier_folders(path, study)
    if tensorboard:
        boards.require()
    found, devices = check(study, path, platform, workers_per_device, elsewhere=ray is not None)
    waiting = [cell for cell in study.cells if not folder.is_finished(path / cell.name, cell.config)]
    unfinished = {cell.name for cell in waiting}
    outcome = Outcome([cell.name for cell in study.cells if cell.name not in unfinished], [], {})
    options: dict[str, Any] = {"platform": platform, "tensorboard": tensorboard}
    pool: LocalPool | RayPool
    if ray is None:
        pool = LocalPool(path, places(found, devices, workers_per_device, len(waiting) or 1), options)
    else:
        pool = RayPool(path, ray, workers_per_device, options)
    with contextlib.ExitStack() as stack:
        stack.callback(pool.close)
        stack.enter_context(folder.claim(path))
        folder.record(path, study)
        _run(pool, waiting, outcome, on_progress or (lambda outcome: None))
    return outcome


def _run(
    pool: LocalPool | RayPool, waiting: list[Cell], outcome: Outcome, on_progress: Callable[[Outcome], object]
) -> None:
    running: dict[concurrent.futures.Future[str | None], Cell] = {}
    while waiting or running:
        finished, blocked = {*outcome.skipped, *outcome.trained}, []
        for cell in waiting:
            source = cell.source and cell_name(cell.source, cell.config.seed)
            if not source or source in finished:
                running[pool.submit(cell)] = cell
            elif source in outcome.failed:
                outcome.failed[cell.name] = f"it forks {source}, which failed"
            else:
                blocked.append(cell)
        waiting = blocked
        on_progress(outcome)
        for future in concurrent.futures.wait(running, _POLL_SECONDS, "FIRST_COMPLETED").done:
            name, error = running.pop(future).name, future.exception()
            if cause := " ".join(str(error).split())[:500] if error else future.result():
                outcome.failed[name] = cause
            else:
                outcome.trained.append(name)
    on_progress(outcome)
