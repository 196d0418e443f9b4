"""What is done with a cell in the process that has the device: checking it, and training it."""

import contextlib
import functools
import os
import platform
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from envs.chance import refuse_foresight
from gibbszero.config.settings import Config
from gibbszero.errors import MISTAKES, TrainingError, UsageError
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.runs.forking import check_network_fits, read_fork
from gibbszero.runs.run import CONFIG
from gibbszero.runs.writer import claim
from gibbszero.sweeps import folder
from gibbszero.sweeps.study import LOGS, Cell, Study
from gibbszero.training import compiling, memory
from gibbszero.training.assembly import build_learner, find_devices, state_shapes
from gibbszero.training.loop import train
from gibbszero.training.metrics import Row

_COMPILED = ".compiled"
_LINGERING_SECONDS = 10


def check(out: Path, study: Study, platform: str | None, sharers: int | None) -> tuple[str, int]:
    """Checks what only JAX can tell of each cell, and returns the devices' platform and number.

    `sharers` is how many cells will share a device; None if they will run on other machines.
    """
    devices = find_devices(platform)
    arms = study.arms

    @functools.cache
    def shapes(arm: str) -> Any:
        learner = build_learner(arms[arm].config, devices[:1])
        return memory.check_fits(arms[arm].config, learner, sharers) if sharers else state_shapes(learner)

    for cell in study.cells:
        try:
            if not (out / cell.name / CONFIG).exists():
                cell.config.refuse_faulty_classes()
            if cell is arms[cell.arm]:
                Examiner(cell.config, out / cell.name)
                refuse_foresight(cell.config.game)
                shapes(cell.arm)
                if source := cell.source:
                    params = shapes(source).params, shapes(cell.arm).params
                    check_network_fits(source, arms[source].config, params[0], cell.config, params[1])
            if cell.config.init_from and not cell.source and not (out / cell.name / CONFIG).exists():
                read_fork(cell.config, shapes(cell.arm))
        except MISTAKES as error:
            raise UsageError(f"arm {cell.arm}: {error}") from None
    return devices[0].platform, len(devices)


def complete(
    out: Path, cell: Cell, on_generation: Callable[[Row], object] | None = None, **options: Any
) -> None:
    """Trains a cell to its end. A limit in seconds counts all the calls that worked on it."""
    path = out / cell.name
    if path.exists():
        with claim(path, _LINGERING_SECONDS):  # The last worker on it may be only just dying.
            pass
    while not folder.is_finished(path, cell.config):
        train(
            _remainder(path, folder.placed(out, cell)),
            path,
            on_generation,
            keep_states=cell.forked_at,
            **options,
        )


def _remainder(path: Path, config: Config) -> Config:
    if config.seconds is None:
        return config
    seconds = max(config.seconds - folder.reached(path).seconds, 0)
    return config.replace({"generations": config.generations, "seconds": seconds})


def attempt(out: Path, cell: Cell, options: dict[str, Any]) -> str | None:
    """A worker's job. Returns why the cell failed, if it did, and leaves the traceback in its log."""
    if not folder.is_sweep(out):
        return f"{platform.node()} cannot see {out}: the folder must be shared, under the same path"
    log = out / LOGS / f"{cell.name.replace('/', '-')}.log"
    try:
        with compiling.cached(out / _COMPILED):
            complete(out, cell, devices=1, **options)
    except Exception as error:  # A user's own game or learner may raise anything.
        with contextlib.suppress(OSError):
            os.makedirs(log.parent, exist_ok=True)
            log.write_text(traceback.format_exc(), "utf-8")
        known = isinstance(error, (*MISTAKES, TrainingError))
        return (
            str(error) if known else f"{type(error).__name__}: {str(error).partition(chr(10))[0]} (see {log})"
        )
    log.unlink(missing_ok=True)
    return None
