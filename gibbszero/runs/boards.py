"""A run's metrics as TensorBoard events."""

import contextlib
import importlib.util
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gibbszero.errors import UsageError
from gibbszero.files import read_rows
from gibbszero.runs.run import METRICS


def require() -> None:
    if not importlib.util.find_spec("tensorboard"):
        raise UsageError("--tensorboard needs TensorBoard: pip install '.[tensorboard]' in the checkout")


@contextlib.contextmanager
def logging_to(run: Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Gives a function that logs a row. Events start afresh from the metrics, so each step has one."""
    from tensorboard.summary import Writer

    shutil.rmtree(run / "tensorboard", ignore_errors=True)
    writer = Writer(str(run / "tensorboard"))

    def log(row: dict[str, Any]) -> None:
        for name, value in row.items():
            if name != "generation" and isinstance(value, int | float):
                writer.add_scalar(name, float(value), row["generation"])
        writer.flush()

    with contextlib.closing(writer):
        for row in read_rows(run / METRICS):
            log(row)
        yield log
