"""Trains and measures one part of the study of unlearning, and its panel first. It resumes if it is stopped.

    python -m experiments.temperature.run remedy

It prints a table, and saves OUT/PART.png and OUT/PART.csv. protocol.py has the parts.
"""

import argparse
import functools
import tomllib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import gibbszero as gz
from experiments.evidence.judging import markdown

from . import draw, protocol, tables

HERE = Path(__file__).parent
_KEPT = ["arm", "seed", "generation", "black_win_rate", "draw_rate"]


def trained(study: str, arms: Sequence[str], seeds: Sequence[int], out: Path) -> Path:
    given = tomllib.loads((HERE / f"{study}.toml").read_text())
    if unknown := [arm for arm in arms if arm not in given["arms"]]:
        raise gz.UsageError(f"there is no arm {unknown[0]}. The arms are: {' '.join(given['arms'])}")
    given |= {"arms": {arm: given["arms"][arm] for arm in arms}, "seeds": seeds}
    print(f"Training {len(arms) * len(seeds)} runs in {out}", flush=True)
    for cell, why in gz.sweep(given, out).failed.items():
        raise SystemExit(f"{cell} failed: {why}")
    return out


def panel_of(study: str, out: Path) -> gz.Panel:
    folder = trained(study, protocol.PANEL_ARMS, [protocol.PANEL_SEED], out / f"{study}-panel")
    return gz.Panel(
        f"{run.path}@{round(stage * run.generations[-1])}"
        for run in gz.sweep_runs(folder).values()
        for stage in protocol.PANEL_STAGES
    )


def measured(folder: Path, panel: gz.Panel, part: protocol.Part) -> pd.DataFrame:
    print("Measuring them", flush=True)
    every = protocol.STRENGTH_EVERY
    found = [gz.measure_sweep(folder, panel.strength, every=every)]
    if part.solved:
        found.append(gz.measure_sweep(folder, protocol.sight, every=protocol.EARLY.step))
    if part.replayed:
        control = gz.load_study(HERE / f"{part.study}.toml").arms["t1"].config
        found.append(
            gz.measure_sweep(folder, functools.partial(protocol.replay, control=control), "replay", every)
        )
    curves = gz.load_sweep(folder)[_KEPT]
    for table in found:
        curves = curves.merge(table, "left")
    return curves


def causes(folder: Path, curves: pd.DataFrame) -> pd.DataFrame:
    runs, found = gz.sweep_runs(folder), protocol.self_play_relapses(curves)
    split = [gz.relapse_cause(runs[row.arm, row.seed], row.onset, row.trough) for row in found.itertuples()]
    return found.join(pd.DataFrame(split))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=protocol.PARTS)
    parser.add_argument("--out", type=Path, default=Path("runs/temperature"), help="default: %(default)s")
    parser.add_argument("--seeds", type=int, nargs="+", help="default: the part's own")
    parser.add_argument("--arms", nargs="+", help="any in the part's TOML file; default: the part's own")
    given = parser.parse_args()
    part, stem = protocol.PARTS[given.part], given.out / given.part
    arms, seeds = list(dict.fromkeys(given.arms or part.arms)), given.seeds or part.seeds
    if protocol.PANEL_SEED in seeds:
        parser.error(f"seed {protocol.PANEL_SEED} is the panel's")
    try:
        folder = trained(part.study, arms, seeds, stem)
        curves = measured(folder, panel_of(part.study, given.out), part)
    except gz.UsageError as error:
        parser.error(str(error))

    curves = pd.concat(curves[(curves.arm == arm) & curves.seed.isin(seeds)] for arm in arms)
    curves.to_csv(f"{stem}.csv", index=False, float_format="%.4g")
    if part.solved:
        causes(folder, curves).to_csv(f"{stem}-causes.csv", index=False, float_format="%.3g")
    draw.strengths(curves).savefig(f"{stem}.png", dpi=draw.DPI)
    print(*markdown([tables.effects(protocol.runs(curves))]))
    print(f"The curves are in {stem}.png and {stem}.csv")


if __name__ == "__main__":
    main()
