"""The running totals `flops` and `flops_saved`, which follow from a run's other metrics and its rates."""

from collections.abc import Iterable
from typing import Any

from agents.learning.flops import FlopRates

Row = dict[str, Any]
NO_FLOPS = {"flops": 0.0, "flops_saved": 0.0}  # Floats, since a long run's would overflow 64 bits.
RATES = "flops"
"""Under which a line of provenance has the rates."""


def flop_totals(previous: Row, row: Row, rates: FlopRates) -> Row:
    evaluations, updates = (row.get(name, 0) - previous.get(name, 0) for name in ("evaluations", "updates"))
    hits = round((row.get("cache_hit_share") or 0) * evaluations)
    return {
        "flops": previous["flops"] + evaluations * rates.evaluation + updates * rates.update,
        "flops_saved": previous["flops_saved"] + hits * rates.evaluation,
    }


def has_flops(row: Row) -> bool:
    return NO_FLOPS.keys() <= row.keys()


def with_flops(rows: Iterable[Row], rates: FlopRates) -> list[Row]:
    """A run's rows, with the totals in those that are older than them too."""
    filled = [NO_FLOPS]
    for row in rows:
        filled.append(row if has_flops(row) else row | flop_totals(filled[-1], row, rates))
    return filled[1:]
