"""A player's clock, as an engine keeps it between a controller's reports."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator


@dataclasses.dataclass
class Clock:
    """`left` is in seconds, or None without a limit. After it come periods, of `stones` moves each.

    `due` is the moves still to be made in the present period, and 0 in the main time.
    """

    left: float | None = None
    period: float = 0
    stones: int = 0
    due: int = 0

    @contextlib.contextmanager
    def running(self) -> Iterator[int | None]:
        """Gives the milliseconds that a move has, and then takes off what it used."""
        if self.left is None:
            yield None
            return
        started, left = time.monotonic(), self._in_period(self.left)
        yield int(1000 * max(left, 0))
        self.left = self._in_period(left - (time.monotonic() - started))
        if self.due == 1 and self.stones:
            self.left, self.due = self.period, self.stones
        elif self.due:
            self.due -= 1

    def _in_period(self, left: float) -> float:
        """The first period starts when the main time is spent."""
        if left > 0 or self.due or not self.stones:
            return left
        self.due = self.stones
        return left + self.period
