"""Following the metrics of cells that other processes train."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

from gibbszero.buckets.mirror import fetch_run
from gibbszero.buckets.places import url_of
from gibbszero.errors import UsageError
from gibbszero.files import read_rows
from gibbszero.layout import METRICS
from gibbszero.sweeps.folder import reached
from gibbszero.sweeps.study import Cell
from gibbszero.training.metrics import Row


class Tail:
    """Tells of each new generation once, in order. `remote` workers write to a bucket, not to its copy."""

    def __init__(
        self, out: Path, cells: Iterable[Cell], listener: Callable[[str, Row], object] | None, remote: bool
    ) -> None:
        self._out, self._listener, self._fetches = out, listener, remote and bool(url_of(out))
        self._told, self._sizes = dict[str, int](), dict[str, int]()
        if not listener:
            return
        for cell in cells:
            with contextlib.suppress(UsageError):  # A damaged run is its worker's to report.
                self._told[cell.name] = reached(out / cell.name).generation

    def tell(self, cells: Iterable[Cell]) -> None:
        if not self._listener:
            return
        for cell in cells:
            for row in self._new_rows(cell.name):
                if row["generation"] > max(self._told.get(cell.name, 0), 0):
                    self._told[cell.name] = row["generation"]
                    self._listener(cell.name, row)

    def _new_rows(self, name: str) -> list[Row]:
        with contextlib.suppress(UsageError, OSError):
            if self._fetches:
                fetch_run(self._out / name, "metrics")
            if (size := (self._out / name / METRICS).stat().st_size) != self._sizes.get(name):
                self._sizes[name] = size
                return read_rows(self._out / name / METRICS)
        return []
