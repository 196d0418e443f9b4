"""Shows that the detectors fire: a healthy run of each study is measured as it is, and with a fault planted.

python -m experiments.temperature.planted    # replaces results/planted.csv
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from jax import Array

import agents
import gibbszero as gz
from envs import State

from . import courses, protocol
from .courses import Generation

HERE = Path(__file__).parent
HEALTHY = {"table": "noise_weight=0.25,softmax_temp=1.25", "hex5-swap": "sai,noise_weight=0.25", "go4": "sai"}
YOUNG, RELAPSE_EVERY = 3, 20


class Sharpened(agents.NetworkAgent):
    def evaluate(self, keys: Array, states: State) -> tuple[Array, Array]:
        logits, values = super().evaluate(keys, states)
        return 10 * logits, values


def relapsing(course: Sequence[Generation]) -> Iterator[Generation]:
    """Now and then the network is a young one again."""
    for each in course:
        yield each if each.number % RELAPSE_EVERY else each._replace(agent=course[YOUNG - 1].agent)


def frozen(course: Sequence[Generation]) -> Iterator[Generation]:
    """A young network becomes sure of itself, and never changes."""
    agent = Sharpened(**vars(course[YOUNG - 1].agent))
    return (each._replace(agent=agent) for each in course)


def main() -> None:
    rows = []
    for study, arm in HEALTHY.items():
        course = list(courses.trained(gz.load_study(HERE / f"{study}.toml").arms[arm].with_seed(0).config))
        faults = {"none": iter(course), "relapses": relapsing(course), "frozen": frozen(course)}
        for fault, planted in faults.items():
            found = protocol.summary(protocol.curve(planted, protocol.PROTOCOLS[study]))
            rows.append({"study": study, "fault": fault, **found})
    pd.DataFrame(rows).to_csv(HERE / "results" / "planted.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
