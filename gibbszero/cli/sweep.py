"""`gibbszero sweep`."""

import argparse
import tempfile
from pathlib import Path

from gibbszero.cli.progress import Progress, SweepProgress, stop_at_once
from gibbszero.errors import TrainingError, UsageError
from gibbszero.files import as_path
from gibbszero.sweeps import cells, folder, running
from gibbszero.sweeps.renaming import in_earlier_folders
from gibbszero.sweeps.study import Study, cell_name, load_study


def run(arguments: argparse.Namespace) -> None:
    study = load_study(arguments.study)
    if not arguments.out and not arguments.dry_run:
        raise UsageError("give the sweep's folder as --out DIR")
    if arguments.cell is not None:
        if arguments.ray or arguments.workers_per_device:
            raise UsageError("--cell runs in this process, without --ray or --workers-per-device")
        if arguments.cell >= len(study.cells):
            raise UsageError(f"there is no cell {arguments.cell}: the study has 0 to {len(study.cells) - 1}")
    elif arguments.devices is not None:
        raise UsageError("a worker has one device: --devices goes with --cell")
    out = as_path(arguments.out).absolute() if arguments.out else None
    study = in_earlier_folders(out, study) if out else study
    if arguments.dry_run or out is None:
        _list_cells(study, out, arguments)
    elif arguments.cell is not None:
        _run_cell(study, out, arguments)
    else:
        _run_all(study, out, arguments)


def _list_cells(study: Study, out: Path | None, arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as empty:
        out = out or Path(empty)
        running.check(study, out, arguments.platform, arguments.workers_per_device, arguments.ray is not None)
        flat = {arm: cell.config.flat() for arm, cell in study.arms.items()}
        first = next(iter(flat.values()))
        width = max(len(cell.name) for cell in study.cells)
        print(f"cell  {'folder':{width}}  {'state':14}  settings that differ from the first arm's")
        for number, cell in enumerate(study.cells):
            at = folder.reached(out / cell.name).generation
            state = "new" if at < 0 else f"generation {at}"
            state = "finished" if folder.is_finished(out / cell.name, cell.config) else state
            own = (f"{name}={value}" for name, value in flat[cell.arm].items() if value != first.get(name))
            if arguments.cell in (None, number):
                print(f"{number:4}  {cell.name:{width}}  {state:14}  {' '.join(own)}".rstrip())


def _run_cell(study: Study, out: Path, arguments: argparse.Namespace) -> None:
    cell = study.cells[arguments.cell]
    folder.check(out, Study((cell,)))
    if cell.source and folder.reached(out / cell.name).generation < 0:
        source = cell_name(cell.source, cell.config.seed)
        if not folder.is_finished(out / source, study.arms[cell.source].config):
            number = [other.name for other in study.cells].index(source)
            raise UsageError(f"{cell.name} forks {source}, which is not finished: run --cell {number} first")
    folder.record(out, study)
    options = {name: getattr(arguments, name) for name in ("platform", "devices", "tensorboard")}
    with Progress(cell.config) as progress, stop_at_once(progress, out / cell.name):
        cells.complete(out, cell, progress.show, **options)
    print(f"{out / cell.name} is finished.")


def _run_all(study: Study, out: Path, arguments: argparse.Namespace) -> None:
    options = {
        name: getattr(arguments, name) for name in ("platform", "workers_per_device", "ray", "tensorboard")
    }
    with SweepProgress(study, out) as progress, stop_at_once(progress, out):
        skipped, trained, failed = running.sweep(study, out, progress.show, **options)
    print(f"{len(trained)} trained, {len(skipped)} already finished, {len(failed)} failed, in {out}.")
    if failed:
        raise TrainingError(f"these cells failed, and the same command tries them again: {', '.join(failed)}")
