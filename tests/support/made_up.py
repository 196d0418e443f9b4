"""Sweeps whose metrics are made up, so that nothing need be trained."""

import numpy as np

from gibbszero.config.files import to_toml
from gibbszero.files import write_rows
from gibbszero.sweeps import folder
from gibbszero.sweeps.study import study_of


def sweep(out, rows_of, **tables):
    """`rows_of(cell)` gives the metrics of each of the cell's generations, from 0."""
    study = study_of({"game": "hex:size=3", "seeds": [0, 1]} | tables)
    out.mkdir(exist_ok=True)
    folder.record(out, study)
    for cell in study.cells:
        (path := out / cell.name).mkdir(parents=True, exist_ok=True)
        (path / "config.toml").write_text(to_toml(cell.config))
        rows = [{"generation": n, "seconds": n} | row for n, row in enumerate(rows_of(cell))]
        write_rows(path / "metrics.jsonl", rows)
    return out


def scaling(cell, rated_every=4):
    """A wider network costs more, and levels off later and higher. Seeds spend a little differently."""
    width, last = cell.config.network.channels, cell.config.generations
    random = np.random.default_rng([width, cell.config.seed])
    cost, luck = 1e7 * width**2 * random.uniform(0.98, 1.02), random.normal(0, 20)
    for n in range(last + 1):
        elo = 150 * np.log2(width) * (1 - np.exp(-n / 6)) - 800 + luck + random.normal(0, 10)
        share = min(1 - 0.5 * np.exp(-n / 4) - random.exponential(0.1 / width), 1)
        row = {"evaluations": 1000 * n, "flops": cost * n, "perfect_share_hard": share, "mine": -share}
        yield row | ({"elo": elo} if n == last or (n and n % rated_every == 0) else {})
