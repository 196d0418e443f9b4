"""A run's settings and metrics as TensorBoard events."""

import contextlib
import importlib.util
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gibbszero.errors import UsageError
from gibbszero.files import read_rows
from gibbszero.layout import METRICS, TENSORBOARD
from gibbszero.runs.tracked import Log, name_and_group, numbers_of, settings_of


def require() -> None:
    if not importlib.util.find_spec("tensorboard"):
        raise UsageError("--tensorboard needs TensorBoard: pip install '.[tensorboard]' in the checkout")


@contextlib.contextmanager
def logging_to(run: Path) -> Iterator[Log]:
    """Events start afresh from the metrics, so each step has one. An arm's seeds are one trial."""
    from tensorboard.compat.proto import event_pb2, summary_pb2
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    shutil.rmtree(run / TENSORBOARD, ignore_errors=True)
    writer = EventFileWriter(str(run / TENSORBOARD))

    def add(summary: Any, step: int) -> None:
        writer.add_event(event_pb2.Event(wall_time=time.time(), step=step, summary=summary))
        writer.flush()

    def log(row: dict[str, Any]) -> None:
        values = [summary_pb2.Summary.Value(tag=name, simple_value=x) for name, x in numbers_of(row).items()]
        add(summary_pb2.Summary(value=values), row["generation"])

    with contextlib.closing(writer):
        add(
            hparams_pb(
                {name: x for name, x in settings_of(run).items() if name != "seed"}, name_and_group(run)[1]
            ),
            0,
        )
        for row in read_rows(run / METRICS):
            log(row)
        yield log
