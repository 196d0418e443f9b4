"""A sweep's folder: `sweep.json`, and a run folder for each cell at ARM/seed-N."""

import contextlib
import dataclasses
import json
import os
from pathlib import Path
from typing import Any

from gibbszero import files
from gibbszero.buckets import notes
from gibbszero.buckets.folders import manifest_lock, upload_manifest
from gibbszero.buckets.places import MANIFEST, SWEEP_LOCK, url_of
from gibbszero.config.settings import STOPPING_RULE, Config
from gibbszero.errors import UsageError
from gibbszero.layout import CONFIG, METRICS
from gibbszero.runs.claiming import check_folder, continuing
from gibbszero.runs.run import Run, split_generation
from gibbszero.runs.stopping import Reached, limits_of
from gibbszero.sweeps.study import Cell, Study, cell_name

FORMAT_VERSION = 1


def reached(path: Path) -> Reached:
    """Where it would resume. A run that was copied without its full states has reached all that it logged."""
    states = Run(path).saved_states.generations()
    for row in reversed(Run(path).logged_rows()):
        if row.get("generation") in states or (row.get("generation") and not states):
            return Reached.of(row)
    return Reached()


def is_finished(path: Path, config: Config) -> bool:
    """A damaged run is not, and training it will say why. Nor is one whose bucket still lacks its end."""
    with contextlib.suppress(UsageError):
        if reached(path).meets(limits_of(config)):
            return not url_of(path) or notes.is_uploaded(path)
    return False


def is_sweep(path: Path) -> bool:
    return os.path.isfile(path / MANIFEST)


def read_manifest(out: Path) -> dict[str, Any]:
    if not is_sweep(out):
        problem = f"it has no {MANIFEST}" if os.path.exists(out) else "it does not exist"
        raise UsageError(f"{out} is not a sweep's folder: {problem}")
    text = files.read_text(out / MANIFEST)
    try:
        manifest = json.loads(text)
        version, _, _, _ = (manifest[key] for key in ("format_version", "arms", "measures", "last"))
    except (ValueError, KeyError, TypeError):
        raise UsageError(f"{out / MANIFEST} is damaged") from None
    if version != FORMAT_VERSION:
        raise UsageError(
            f"{out / MANIFEST} has format {version!r}, and this GibbsZero reads {FORMAT_VERSION}"
        )
    return manifest


def seeds_of(out: Path, arm: str) -> list[int]:
    """Those that have begun, whether or not the study still lists them."""
    names = (path.parent.name.removeprefix("seed-") for path in (out / arm).glob(f"seed-*/{CONFIG}"))
    return sorted(int(name) for name in names if name.isdecimal())


def placed(out: Path, cell: Cell) -> Config:
    """The cell's config, with a source in the study named by its folder."""
    if cell.source is None:
        return cell.config
    name, generation = cell_name(cell.source, cell.config.seed), split_generation(cell.config.init_from)[1]
    path = str(out / name)
    if (out / cell.name / CONFIG).is_file():  # The sweep's folder may have moved since the fork.
        saved = split_generation(Run(out / cell.name).config.init_from)[0]
        path = saved if Path(saved).match(name) else path
    return dataclasses.replace(cell.config, init_from=path if generation is None else f"{path}@{generation}")


def check(out: Path, study: Study) -> None:
    """Refuses a folder that holds anything but runs of this study's arms as they now stand."""
    try:
        entries = [name for name in os.listdir(out) if name[0] != "."] if os.path.lexists(out) else []
    except OSError as error:
        raise UsageError(f"cannot use {out} as a sweep's folder: {error.strerror}") from None
    if strangers := [name for name in entries if name != MANIFEST + files.PARTIAL]:
        if not is_sweep(out):
            raise UsageError(
                f"{out} is not a sweep's folder and is not empty (it holds {min(strangers)}): choose another"
            )
        read_manifest(out)
    for arm, cell in study.arms.items():
        for seed in seeds_of(out, arm):
            saved = Run(out / cell_name(arm, seed))
            if differences := continuing(saved, placed(out, cell.with_seed(seed)))[1]:
                raise UsageError(
                    f"arm {arm} conflicts with {saved.path / CONFIG}: {differences}. "
                    "Give the changed arm another name, or the sweep another folder"
                )
    for cell in study.cells:
        check_folder(out / cell.name, placed(out, cell))
        if cell.source:
            _check_source(out, cell, Run(out / cell_name(cell.source, cell.config.seed)))


def _check_source(out: Path, fork: Cell, source: Run) -> None:
    begun = (out / fork.name / CONFIG).is_file()
    generation = split_generation(Run(out / fork.name).config.init_from if begun else fork.origin)[1]
    states = source.saved_states.generations()
    logged = [row.get("generation") for row in files.read_rows(source.path / METRICS)]
    # A bucket's copy may have only the metrics of a source that it does not need.
    if begun and generation not in (logged if url_of(out) else source.generations):
        raise UsageError(f"{fork.name} forks {source.path}@{generation}, which is gone: delete the fork too")
    passed = generation is not None and generation <= reached(source.path).generation
    pruned = passed and generation not in states
    if pruned and not begun and fork.config.init_with != "neither":
        raise UsageError(
            f"{fork.name} forks {source.path}@{generation}, whose optimiser and replay were not kept: "
            f'give arm {fork.arm} init_with = "neither", or fork another generation'
        )


def record(out: Path, study: Study) -> None:
    """Saves what the results need. An arm that has left the study stays, if it has runs."""
    with manifest_lock(out):
        earlier = read_manifest(out)["arms"] if is_sweep(out) else {}
        arms = {
            arm: {name: getattr(c.config, name) for name in STOPPING_RULE} for arm, c in study.arms.items()
        }
        arms |= {arm: rule for arm, rule in earlier.items() if arm not in arms and seeds_of(out, arm)}
        manifest = {"format_version": FORMAT_VERSION, "measures": study.measures, "last": study.last}
        seeds = list(dict.fromkeys(cell.config.seed for cell in study.cells))
        manifest |= {"arms": arms, "seeds": seeds, "names": dict(study.names)}
        files.write_text(out / MANIFEST, json.dumps(manifest, indent=2) + "\n")
        upload_manifest(out)


def claim(out: Path) -> contextlib.AbstractContextManager[None]:
    """Holds the folder against another sweep."""
    return files.locked(out / SWEEP_LOCK, "another sweep is running in it")
