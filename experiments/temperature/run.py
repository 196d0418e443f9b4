"""Trains and measures a study, and adds each run's rows to OUT/STUDY.csv. Runs that are there are skipped.

    python -m experiments.temperature.run map --arms puct,32,1 puct,32,2 --seeds 3 4 5 --out runs/warmth

It then prints a table of all the runs in that file.
Several of these may write to one folder at a time, with different seeds.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

import gibbszero as gz

from . import courses, protocol

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=protocol.PROTOCOLS)
    parser.add_argument("--out", type=Path, default=Path("runs/temperature"), help="default: %(default)s")
    parser.add_argument("--seeds", type=int, nargs="+", help="default: the study's own")
    parser.add_argument("--arms", nargs="+", help="default: all")
    parser.add_argument(
        "--sweep", type=Path, help="measure this finished `gibbszero sweep`, and train nothing"
    )
    given = parser.parse_args()
    study, path = gz.load_study(HERE / f"{given.study}.toml"), given.out / f"{given.study}.csv"
    arms = given.arms or list(study.arms)
    seeds = given.seeds or dict.fromkeys(cell.config.seed for cell in study.cells)
    if unknown := [arm for arm in arms if arm not in study.arms]:
        parser.error(f"{given.study} has no arm {unknown[0]}. Its arms are: {' '.join(study.arms)}")
    try:
        cells = [study.arms[arm].with_seed(seed) for seed in seeds for arm in arms]
        saved = gz.sweep_runs(given.sweep, study) if given.sweep else None
        given.out.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.read_bytes().startswith(b"arm,seed,generation,"):
            parser.error(f"{path} holds something other than this study's runs: choose another --out")
    except (gz.UsageError, OSError) as error:
        parser.error(str(error))

    for cell in cells:
        arm, seed, start = cell.arm, cell.config.seed, time.monotonic()
        if path.exists() and (arm, seed) in pd.read_csv(path, index_col=["arm", "seed"]).index:
            continue
        course = courses.saved(saved[arm, seed]) if saved else courses.trained(cell.config)
        curve = protocol.curve(course, protocol.PROTOCOLS[given.study])
        rows = pd.concat({(arm, seed): curve}, names=["arm", "seed"]).droplevel(-1)
        rows.to_csv(path, mode="a", header=not path.exists(), float_format="%.4g")
        print(f"{cell.name}: {time.monotonic() - start:.0f} s", flush=True)

    runs = protocol.runs(pd.read_csv(path))
    print(gz.arms_table(runs, list(runs.columns[2:])))


if __name__ == "__main__":
    main()
