"""`gibbszero sweep`."""

import argparse
import contextlib
import tempfile
from pathlib import Path

from gibbszero.buckets.mirror import Gone
from gibbszero.buckets.places import named
from gibbszero.cli.arguments import given_workers
from gibbszero.cli.progress import Progress, SweepProgress, stop_at_once
from gibbszero.config.settings import Config
from gibbszero.errors import TrainingError, UsageError
from gibbszero.runs.stopping import limits_of
from gibbszero.runs.trackers import Trackers
from gibbszero.sweeps import cells, folder, running
from gibbszero.sweeps.caveats import refuse_idle_arms
from gibbszero.sweeps.grouping import populations
from gibbszero.sweeps.study import Study, cell_name, load_study

_MANY_FILES, _ORBAX_FILES = 100_000, 12


def run(arguments: argparse.Namespace) -> None:
    study = load_study(arguments.study)
    if not arguments.out and not arguments.dry_run:
        raise UsageError("give the sweep's folder as --out DIR")
    if arguments.cell is not None:
        if arguments.ray or arguments.workers_per_device:
            raise UsageError("--cell runs in this process, without --ray or --workers-per-device")
        if arguments.cell >= (count := len(populations(study, arguments.population))):
            what = "population" if count < len(study.cells) else "cell"
            raise UsageError(f"there is no {what} {arguments.cell}: the study has 0 to {count - 1}")
    elif arguments.devices is not None:
        raise UsageError("a worker has one device: --devices goes with --cell")
    study, out = _opened(study, arguments)
    if arguments.dry_run or out is None:
        _list_cells(study, out, arguments)
    elif arguments.cell is not None:
        _run_here(study, out, arguments)
    else:
        _run_all(study, out, arguments)


def _opened(study: Study, arguments: argparse.Namespace) -> tuple[Study, Path | None]:
    """A dry run leaves alone the copy of a sweep that its bucket has lost, and finds every cell new."""
    if not arguments.dry_run:
        return running.opened(study, arguments.out)
    if arguments.out:
        with contextlib.suppress(Gone):
            return running.opened(study, arguments.out, to_train=False)
    return study, None


def _list_cells(study: Study, out: Path | None, arguments: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as empty:
        out, sharers = out or Path(empty), arguments.workers_per_device
        found = running.checked(study, out, arguments.platform, sharers, arguments.ray is not None)
        groups = populations(study, arguments.population)
        flat = {arm: cell.config.flat() for arm, cell in study.arms.items()}
        first = next(iter(flat.values()))
        width = max(len(cell.name) for cell in study.cells)
        print(f"cell  {'folder':{width}}  {'state':14}  settings that differ from the first arm's")
        for number, cell in ((number, cell) for number, group in enumerate(groups) for cell in group):
            at = folder.reached(out / cell.name)
            state = "new" if at.generation < 0 else f"generation {at.generation}"
            state = "finished" if at.meets(limits_of(cell.config)) else state
            own = (f"{name}={value}" for name, value in flat[cell.arm].items() if value != first.get(name))
            if arguments.cell in (None, number):
                print(f"{number:4}  {cell.name:{width}}  {state:14}  {' '.join(own)}".rstrip())
        if found.platform != "cpu" and arguments.cell is None:
            groups = populations(study, arguments.population, found.room(), found.chips * (sharers or 1))
        if len(groups) < len(study.cells):
            print(f"They train as {len(groups)} populations, of up to {max(map(len, groups))} cells.")
        cells_and_formats = [
            (cell.config, cell.config.checkpoints.as_orbax(in_population=len(group) > 1))
            for group in groups
            for cell in group
        ]
        if (count := sum(_files(*pair) for pair in cells_and_formats)) > _MANY_FILES:
            fewest = sum(cell.config.generations or 0 for cell in study.cells)
            advice = f': with checkpoints.format = "npz" and self_play.saved_games = 0 it would be {fewest:,}'
            print(f"This will leave about {count:,} files{advice if fewest < count else ''}.")


def _files(config: Config, as_orbax: bool) -> int:
    of_parameters = _ORBAX_FILES if as_orbax else 1
    of_games = 1 if config.self_play.saved_games else 0
    return (config.generations or 0) * (of_parameters + of_games)


def _run_here(study: Study, out: Path, arguments: argparse.Namespace) -> None:
    groups = populations(study, arguments.population)
    group, numbers = groups[arguments.cell], {cell.name: n for n, each in enumerate(groups) for cell in each}
    folder.check(out, Study(tuple(group)))
    for cell in group:
        if cell.source and folder.reached(out / cell.name).generation < 0:
            source = cell_name(cell.source, cell.config.seed)
            if not folder.is_finished(out / source, study.arms[cell.source].config):
                advice = f"run --cell {numbers[source]} first"
                raise UsageError(f"{cell.name} forks {source}, which is not finished: {advice}")
    refuse_idle_arms(study, out, None)
    folder.record(out, study)
    for cell in group:
        if folder.is_finished(out / cell.name, cell.config):
            Trackers(arguments.tensorboard).catch_up(out / cell.name)
    options = {name: getattr(arguments, name) for name in ("platform", "devices", "tensorboard", "wandb")}
    failed, place = dict[str, Exception](), named(out / group[0].name if len(group) == 1 else out)
    with Progress(group[0].config, is_cell=True) as progress, stop_at_once(progress, place):
        if len(group) == 1:
            cells.complete(out, group[0], progress.show, **options)
        else:
            failed = cells.complete_together(
                out, group, lambda name, row: progress.show(row, name), **options
            )
    for cell in group:
        print(
            f"{named(out / cell.name)} "
            + (f"failed: {failed[cell.name]}" if cell.name in failed else "is finished.")
        )
    _refuse_failed(list(failed))


def _run_all(study: Study, out: Path, arguments: argparse.Namespace) -> None:
    with SweepProgress(study, out) as progress, stop_at_once(progress, named(out)):
        skipped, trained, failed = running.sweep(study, out, progress.show, **given_workers(arguments))
    print(f"{len(trained)} trained, {len(skipped)} already finished, {len(failed)} failed, in {named(out)}.")
    _refuse_failed(list(failed))


def _refuse_failed(names: list[str]) -> None:
    if names:
        raise TrainingError(f"these cells failed, and the same command tries them again: {', '.join(names)}")
