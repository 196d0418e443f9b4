"""The rule for each of SAI's five claims, and its verdict from results/.

python -m experiments.temperature.verdicts
"""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from experiments.evidence.judging import Table, markdown
from gibbszero.sweeps.comparison import FALSE_DISCOVERY_RATE, corrected, t_test

from . import protocol

RESULTS = Path(__file__).parent / "results"
POWER, FAIR_SHARE = 0.8, 0.5


class Setting(NamedTuple):
    study: str
    cold: str
    warm: str


SETTINGS = {
    "Table": Setting("table", *(f"noise_weight=0.25,softmax_temp={t}" for t in (1.0, 1.25))),
    "Table, no noise": Setting("table", *(f"noise_weight=0.0,softmax_temp={t}" for t in (1.0, 1.25))),
    "Hex 5x5": Setting("hex5-swap", "t1,noise_weight=0.25", "sai,noise_weight=0.25"),
    "Hex 5x5, no noise": Setting("hex5-swap", "t1,noise_weight=0.0", "sai,noise_weight=0.0"),
    "Go 4x4": Setting("go4", "t1", "sai"),
}
_SOLVED = tuple(SETTINGS)[:4]


class Rule(NamedTuple):
    """Attributes:
    sign: of the change that the claim expects from warmth.
    floor: what the 95% interval of the warm arm's mean must lie above.
    """

    claim: int
    measure: str
    sign: int
    settings: tuple[str, ...]
    floor: float = -np.inf


RULES = (
    Rule(3, "premature", -1, _SOLVED),
    Rule(3, "locked", -1, _SOLVED),
    Rule(4, "unlearning", -1, ("Hex 5x5", "Go 4x4")),
    Rule(5, "evenness", +1, _SOLVED, FAIR_SHARE),
)


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(RESULTS / f"{name}.csv")


def read_runs(study: str) -> pd.DataFrame:
    return protocol.runs(read(study))


def model_claims(model: pd.DataFrame) -> dict[int, bool]:
    """Under SAI's PUCT. Nothing in the model is random, so it has tolerances in place of intervals."""
    ends = model[(model.iteration == model.iteration.max()) & (model.search == "puct")]
    share, warm = ends.set_index(["temperature", "start"]).share, ends[ends.temperature >= 1.25]
    collapses = min(share[1, 0.5], share[1, 0.1], share[0.8, 0.5], 1 - share[0.8, 0.1]) > 0.99
    settles = warm.share.between(0.5, 0.95).all() and (warm.share - warm.formula).abs().max() < 0.03
    return {1: bool(collapses), 2: bool(settles)}


def _compare(cold: pd.Series, warm: pd.Series, comparisons: int) -> dict[str, float]:
    """Welch's test. `detectable` has the chance POWER to pass even the strictest step of the correction."""
    cold, warm = cold.dropna(), warm.dropna()
    gap, error = t_test(warm, cold), np.hypot(cold.sem(), warm.sem())
    t = stats.t(gap.degrees)
    errors = t.isf(FALSE_DISCOVERY_RATE / 2 / comparisons) + t.ppf(POWER)
    agreed = gap.low == gap.high  # No seed differs from another, so any gap is certain.
    return {
        "cold": cold.mean(),
        "warm": warm.mean(),
        "warm_low": t_test(warm).low,
        "gap": gap.value,
        "half": gap.high - gap.value,
        "p": float(gap.value == 0) if agreed else gap.p,
        "detectable": 0.0 if agreed else errors * error,
    }


def judge(runs: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each rule and setting, from each study's runs. They are corrected together, and alone."""
    comparisons = sum(len(rule.settings) for rule in RULES)

    def rows() -> Iterator[dict[str, object]]:
        for rule in RULES:
            for name in rule.settings:
                study, *arms = SETTINGS[name]
                cold, warm = (runs[study][rule.measure][runs[study].arm == arm] for arm in arms)
                yield {**rule._asdict(), "setting": name, **_compare(cold, warm, comparisons)}

    found = pd.DataFrame(rows())
    found["corrected"] = corrected(found.p)
    stands, expected = found.corrected < FALSE_DISCOVERY_RATE, found.gap * found.sign > 0
    found["verdict"] = np.select(
        [~stands, ~expected, found.warm_low <= found["floor"]],
        ["Not reproduced", "Reversed", "More even, but not fair"],
        "Reproduced",
    )
    return found


def table() -> Table:
    lines = [["Claim", "Measure", "Setting", "At 1", "At 1.25", "Difference", "Corrected p", "Verdict"]]
    for claim, holds in model_claims(read("model")).items():
        lines.append([str(claim), "share", "Model", *[""] * 4, "Reproduced" if holds else "Not reproduced"])
    for _, row in judge({each.study: read_runs(each.study) for each in SETTINGS.values()}).iterrows():
        caught = f"; would have caught {row.detectable:.3f}" if row.verdict == "Not reproduced" else ""
        p = f"{row.corrected:.3f}" if row.corrected >= 0.001 else "< 0.001"
        means = f"{row.cold:.3f}", f"{row.warm:.3f}", f"{row.gap:+z.3f} ± {row.half:.3f}"
        lines.append([str(row.claim), row.measure, row.setting, *means, p, row.verdict + caught])
    return lines


if __name__ == "__main__":
    print(*markdown([table()]))
