"""Keeping a grid's finished cells when its arms get other names, as they do when 1 becomes 1.0."""

import dataclasses
import logging
from pathlib import Path

from gibbszero.config.settings import Config
from gibbszero.runs.claiming import MAY_CHANGE, continuing
from gibbszero.runs.run import Run, split_generation
from gibbszero.sweeps import folder
from gibbszero.sweeps.study import Cell, Study, cell_name, depth_of


def in_earlier_folders(out: Path, study: Study) -> Study:
    """The study, with each new arm called as the folder that holds runs of the same settings, if any does.

    Only a folder that no arm claims is taken, and only where a grid made one of the two names: an arm that
    its author has renamed is meant to run afresh.
    """
    arms = study.arms
    earlier = folder.read_manifest(out)["arms"] if folder.is_sweep(out) else {}
    unclaimed = {
        arm: Run(out / cell_name(arm, seeds[0]))
        for arm in earlier
        if arm not in arms and (seeds := folder.seeds_of(out, arm))
    }
    folders: dict[str, str] = {}

    for arm in sorted(arms, key=lambda arm: depth_of(arms, arm)):  # A fork names its source's folder.
        if not unclaimed or folder.seeds_of(out, arm):
            continue
        for name, run in unclaimed.items():
            cell = _renamed(arms[arm], folders | {arm: name}).with_seed(run.config.seed)
            if "=" in arm + name and _has_settings(run, folder.placed(out, cell)):
                logging.getLogger("gibbszero").info("The arm %s has its runs in %s", arm, out / name)
                folders[arm] = name
                del unclaimed[name]
                break
    if not folders:
        return study
    names = (*study.names, *((name, arm) for arm, name in folders.items()))
    return dataclasses.replace(study, cells=tuple(_renamed(c, folders) for c in study.cells), names=names)


def _has_settings(run: Run, config: Config) -> bool:
    """Even those that a run may change must agree, since a grid may be over them."""
    config, conflicts = continuing(run, config)
    return not conflicts and not run.config.differences(config, lambda name: name in MAY_CHANGE)


def _renamed(cell: Cell, folders: dict[str, str]) -> Cell:
    cell = cell._replace(arm=folders.get(cell.arm, cell.arm))
    if cell.source not in folders:
        return cell
    source, generation = folders[cell.source], split_generation(cell.origin)[1]
    origin = source if generation is None else f"{source}@{generation}"
    return cell._replace(source=source, origin=origin).with_seed(cell.config.seed)
