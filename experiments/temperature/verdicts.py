"""The rule for each of SAI's five claims, and its verdict from results/."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gibbszero.sweeps.comparison import FALSE_DISCOVERY_RATE, Mean, corrected, t_test

from . import protocol

RESULTS = Path(__file__).parent / "results"
CONTROL, WARM = protocol.CLAIMS[0], protocol.CLAIMS[1:]
FAIR_SHARE = 0.5


class Rule(NamedTuple):
    """SAI expects warmth to lower `measure`. `shows` says which of the control's runs have the fault."""

    claim: int
    part: str
    measure: str
    shows: Callable[[pd.DataFrame], pd.Series]


RULES = (
    Rule(3, "claims", "premature", lambda runs: runs.concentrated_at < runs.value_right_at),
    Rule(3, "claims", "mistakes", lambda runs: runs.concentrated_at < runs.value_right_at),
    Rule(4, "claims", "lost", lambda runs: runs.relapses > 0),
    Rule(4, "go", "lost", lambda runs: runs.relapses > 0),
    Rule(5, "claims", "unevenness", lambda runs: runs.unevenness > FAIR_SHARE),
)


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{name}.csv")


def model_claims(model: pd.DataFrame) -> dict[int, bool]:
    """Under SAI's PUCT. Nothing in the model is random, so it has tolerances in place of intervals."""
    ends = model[(model.iteration == model.iteration.max()) & (model.search == "puct")]
    share, warm = ends.set_index(["temperature", "start"]).share, ends[ends.temperature >= 1.25]
    collapses = min(share[1, 0.5], share[1, 0.1], share[0.8, 0.5], 1 - share[0.8, 0.1]) > 0.99
    settles = warm.share.between(0.5, 0.95).all() and (warm.share - warm.formula).abs().max() < 0.03
    return {1: bool(collapses), 2: bool(settles)}


def verdict(shown: float, gap: Mean, q: float, beyond_half: Mean) -> str:
    """`beyond_half` is the warm arm's mean, less half of the control's."""
    if shown <= 0.5:
        return "Not tested"
    if q < FALSE_DISCOVERY_RATE:
        if gap.value > 0:
            return "Worse"
        return "Better, but not halved" if beyond_half.low > 0 else "Better"
    return "Not halved" if beyond_half.low > 0 else "Undecided"


def judge(runs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each rule and warm arm, from each part's runs. They are corrected together."""

    def rows() -> Iterator[dict[str, object]]:
        for rule in RULES:
            arms = dict(list(runs[rule.part].groupby("arm")))
            cold, shows = arms[CONTROL][rule.measure], rule.shows(arms[CONTROL])
            for arm in WARM:
                warm = arms[arm][rule.measure]
                yield rule._asdict() | {
                    "arm": arm,
                    "shown": shows.sum(),
                    "seeds": len(shows),
                    "cold": cold.mean(),
                    "gap": t_test(warm, cold),
                    "beyond_half": t_test(warm, cold / 2),
                }

    found = pd.DataFrame(rows())
    found["q"] = corrected([gap.p for gap in found.gap])
    given = found.shown / found.seeds, found.gap, found.q, found.beyond_half
    return found.assign(verdict=list(map(verdict, *given)))
