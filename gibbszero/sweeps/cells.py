"""What is done with a cell in the process that has the device: checking it, and training it."""

import contextlib
import functools
import itertools
import os
import platform
import traceback
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import jax

from envs.chance import refuse_foresight
from gibbszero.assembly import build_learner, state_shapes
from gibbszero.buckets.folders import fetch_manifest
from gibbszero.buckets.mirror import fetch_run
from gibbszero.buckets.places import local, url_of
from gibbszero.config.settings import Config
from gibbszero.errors import MISTAKES, TrainingError, UsageError, as_usage_error
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.evaluation.inert import idle_settings
from gibbszero.hardware import compiling, memory
from gibbszero.layout import CONFIG, METRICS
from gibbszero.runs import edits, sources
from gibbszero.runs.claiming import claim
from gibbszero.runs.forking import check_network_fits, check_parts_fit, read_fork, refuse_newer_defaults
from gibbszero.runs.run import Run
from gibbszero.runs.stopping import limits_of
from gibbszero.sweeps import folder
from gibbszero.sweeps.study import LOGS, Cell, Study, cell_name
from gibbszero.training.exploiting import Exploiter
from gibbszero.training.loop import train, train_population
from gibbszero.training.metrics import Row
from gibbszero.training.population import kind_of

_COMPILED = ".compiled"
_LINGERING_SECONDS = 10


def measure_arms(out: Path, study: Study, device: jax.Device, sharers: int | None) -> dict[str, int]:
    """Checks what only JAX can tell of each cell, and gives the bytes that a run of each arm needs.

    `sharers` is how many cells will share a device; None if they will run on other machines. Arms of one kind
    are traced once.
    """
    arms = study.arms
    configs = {arm: cell.config.completed() for arm, cell in arms.items()}
    kinds = {arm: kind_of(config) for arm, config in configs.items()}
    first = {kind: arm for arm, kind in reversed(kinds.items())}

    @functools.cache
    def traced(arm: str) -> tuple[Any, int]:
        config = configs[arm]
        Examiner(config, out / arms[arm].name)
        refuse_foresight(config.game)
        learner = build_learner(config, [device])
        like = memory.check_fits(config, learner, sharers) if sharers else state_shapes(learner)
        return like, sum(memory.parts(config, learner, like).values())

    def shapes(arm: str) -> Any:
        return traced(first[kinds[arm]])[0]

    if any(map(sources.users_classes, configs.values())):
        _refuse_edited(sorted(out.glob(f"*/seed-*/{METRICS}")), configs)
    for cell in study.cells:
        with as_usage_error(f"arm {cell.arm}: "):
            if not (out / cell.name / CONFIG).exists():
                cell.config.refuse_faulty_classes()
            if cell is arms[cell.arm]:
                shapes(cell.arm)
                Exploiter.checked(cell.config)
                if source := cell.source:
                    check_network_fits(
                        source,
                        arms[source].config,
                        shapes(source).params,
                        cell.config,
                        shapes(cell.arm).params,
                    )
                    if not (out / cell.name / CONFIG).exists():
                        check_parts_fit(
                            source, arms[source].config, shapes(source), cell.config, shapes(cell.arm)
                        )
            if cell.config.init_from and not cell.source and not (out / cell.name / CONFIG).exists():
                refuse_newer_defaults(cell.config, idle_settings(configs[cell.arm]))
                read_fork(cell.config, shapes(cell.arm))
    return {arm: traced(first[kinds[arm]])[1] for arm in arms}


def _refuse_edited(metrics: Iterable[Path], configs: dict[str, Config]) -> None:
    """Refuses to add to the runs with these files of metrics, if other code trained any of them.

    `configs` are by arm. An arm that has left the study is still in its results, and has its saved config.
    """
    codes: dict[str, dict[str, edits.Code]] = {}
    for run in (path.parent for path in metrics):
        if (arm := run.parent.name) not in codes:
            codes[arm] = {}
            with contextlib.suppress(*MISTAKES):  # Its classes may be gone too.
                codes[arm] = edits.code_of(configs.get(arm) or Run(run).config)
        if names := edits.edited_since_training(run, codes[arm]):
            raise UsageError(
                f"{' and '.join(names)} changed after {run} was trained. Undo the edit, or give the sweep "
                "another folder. To keep such a cell, train its config.toml in its folder with --accept-edits"
            )


def complete(
    out: Path, cell: Cell, on_progress: Callable[[Row], object] | None = None, **options: Any
) -> None:
    """Trains a cell to its end. A limit in seconds counts all the calls that worked on it."""
    path = _ready(out, cell)
    while not folder.is_finished(path, cell.config):
        train(
            _remainder(path, folder.placed(out, cell)),
            path,
            on_progress=on_progress,
            keep_states=cell.forked_at,
            count_startup=False,
            **options,
        )


def complete_together(
    out: Path,
    group: Sequence[Cell],
    on_progress: Callable[[str, Row], object] | None = None,
    **options: Any,
) -> dict[str, Exception]:
    """Trains the unfinished ones as a population. Gives the errors by cell, as `on_progress` names them."""
    paths = {str(_ready(out, cell)): cell for cell in group}
    paths = {path: cell for path, cell in paths.items() if not folder.is_finished(Path(path), cell.config)}
    if not paths:
        return {}
    failures = train_population(
        {path: folder.placed(out, cell) for path, cell in paths.items()},
        on_progress=on_progress and (lambda path, row: on_progress(paths[path].name, row)),
        keep_states={path: cell.forked_at for path, cell in paths.items()},
        count_startup=False,
        **options,
    )
    return {paths[path].name: error for path, error in failures.items()}


def _ready(out: Path, cell: Cell) -> Path:
    """The cell's folder, once the last worker has left it, with what a bucket has of it and its source."""
    path = out / cell.name
    if path.exists():
        with claim(path, _LINGERING_SECONDS):  # That worker may be only just dying.
            pass
    if url_of(out):
        fetch_run(path, "metrics", afresh=True)
        if cell.source and not (path / CONFIG).exists():
            fetch_run(out / cell_name(cell.source, cell.config.seed), "all")
    if sources.users_classes(cell.config):
        # A cell may be run with no check of the whole study. Each is compared so, so one stands for all.
        other = itertools.islice(out.glob(f"*/seed-*/{METRICS}"), 1)
        _refuse_edited([path / METRICS, *other], {cell.arm: cell.config})
    return path


def _remainder(path: Path, config: Config) -> Config:
    if config.seconds is None:
        return config
    reached = folder.reached(path)
    if reached.meets(limits_of(config)):  # Only its upload is left.
        return config.replace({"generations": reached.generation})
    seconds = max(config.seconds - reached.seconds, 0)
    return config.replace(limits_of(config) | {"seconds": seconds})


def attempt_group(
    sweep: str, group: Sequence[Cell], options: dict[str, Any], devices: int = 1
) -> dict[str, str]:
    """A worker's job: a cell or a population. Says why any failed, and leaves their tracebacks in logs."""
    out = local(sweep)
    if not (fetch_manifest(out) if url_of(out) else folder.is_sweep(out)):
        unseen = f"{platform.node()} cannot see {sweep}: the folder must be shared, under the same path"
        return {cell.name: unseen for cell in group}
    failures: dict[str, Exception] = {}
    try:
        with compiling.cached(out / _COMPILED):
            if len(group) > 1:
                failures = complete_together(out, group, devices=devices, **options)
            else:
                complete(out, group[0], devices=1, **options)
    except Exception as error:  # A user's own game or learner may raise anything.
        failures = {c.name: error for c in group if not folder.is_finished(out / c.name, c.config)} or {
            group[0].name: error
        }
    causes = {cell.name: _logged(out, cell, failures.get(cell.name)) for cell in group}
    return {name: cause for name, cause in causes.items() if cause}


def _logged(out: Path, cell: Cell, error: Exception | None) -> str | None:
    log = out / LOGS / f"{cell.name.replace('/', '-')}.log"
    if error is None:
        log.unlink(missing_ok=True)
        return None
    with contextlib.suppress(OSError):
        os.makedirs(log.parent, exist_ok=True)
        log.write_text("".join(traceback.format_exception(error)), "utf-8")
    if isinstance(error, (*MISTAKES, TrainingError)):
        return str(error)
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]} (see {log})"
