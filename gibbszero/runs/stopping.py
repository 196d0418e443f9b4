"""A stopping rule, and how far a run has come toward it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

from gibbszero.config.settings import STOPPING_RULE, Config

Limits = Mapping[str, float | None]
"""By the settings' names. One that is None or left out does not hold."""


def limits_of(config: Config) -> dict[str, float]:
    """Those that it gives."""
    return {name: limit for name in STOPPING_RULE if (limit := getattr(config, name)) is not None}


class Reached(NamedTuple):
    """A generation's running totals, in the order of STOPPING_RULE."""

    generation: int = -1
    seconds: float = 0.0
    evaluations: int = 0
    flops: float = 0.0

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        return cls._make(row.get(name) or 0 for name in cls._fields)

    def meets(self, limits: Limits) -> bool:
        """Whether any limit is reached. However little time a run has, it trains one generation."""
        if self.generation < 1:
            limits = {**limits, "seconds": None}
        return self.generation >= 0 and any(total >= limit for total, limit in self._against(limits))

    def share_of(self, limits: Limits) -> float:
        """Of the way to the nearest limit, from 0 to 1."""
        return min(1, max([0, *(total / limit if limit else 1 for total, limit in self._against(limits))]))

    def _against(self, limits: Limits) -> Iterator[tuple[float, float]]:
        for name, total in zip(STOPPING_RULE, self, strict=True):
            if (limit := limits.get(name)) is not None:
                yield total, limit
