"""A run's settings and metrics in TensorBoard and in Weights & Biases."""

import contextlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gibbszero.buckets import results
from gibbszero.buckets.places import url_of
from gibbszero.errors import UsageError
from gibbszero.files import read_rows
from gibbszero.layout import METRICS, PROVENANCE, TENSORBOARD
from gibbszero.runs import boards, sources
from gibbszero.runs.tracked import Log, name_and_group, nested, numbers_of, settings_of

_MOST_IDS = 100


class Trackers(NamedTuple):
    """Where a run logs besides its own folder. `wandb` is the name of a project."""

    tensorboard: bool = False
    wandb: str | None = None

    def require(self) -> None:
        if self.tensorboard:
            boards.require()
        if self.wandb and not importlib.util.find_spec("wandb"):
            raise UsageError("--wandb needs Weights & Biases: pip install '.[wandb]' in the checkout")

    @contextlib.contextmanager
    def logging_to(self, run: Path) -> Iterator[Log]:
        """Gives a function that logs a row. The rows that the run has already are logged first."""
        with contextlib.ExitStack() as stack:
            logs = [stack.enter_context(boards.logging_to(run))] if self.tensorboard else []
            logs += [stack.enter_context(_wandb(run, self.wandb))] if self.wandb else []

            def log(row: dict[str, Any]) -> None:
                for one in logs:
                    one(row)

            yield log

    def upload(self, run: Path) -> None:
        """Sends TensorBoard's files to the run's bucket, if it has one."""
        if self.tensorboard:
            results.publish(run / TENSORBOARD)

    def catch_up(self, run: Path) -> None:
        """Gives a finished run's bucket the TensorBoard files that the machine which trained it did not."""
        if self.tensorboard and url_of(run) and results.is_behind(run / TENSORBOARD, run / METRICS):
            boards.require()
            with boards.logging_to(run):
                self.upload(run)


@contextlib.contextmanager
def _wandb(run: Path, project: str) -> Iterator[Log]:
    """A step is a generation, and one that the server has is left out."""
    tracked = _started(run, project)
    first = tracked.step

    def log(row: dict[str, Any]) -> None:
        if row["generation"] >= first:
            tracked.log(numbers_of(row), step=row["generation"], commit=True)

    with tracked:
        for row in read_rows(run / METRICS):
            log(row)
        yield log


def _started(run: Path, project: str) -> Any:
    """Every call on one run has one id. The server refuses a deleted run's, and then the next is taken."""
    import wandb

    name, group = name_and_group(run)
    identity = sources.digest(f"{name} {read_rows(run / PROVENANCE)[0]}".encode())
    for number in range(_MOST_IDS):
        try:
            return wandb.init(
                project=project,
                id=f"{identity}-{number}" if number else identity,
                name=name,
                group=group,
                config=nested(settings_of(run)),
                allow_val_change=True,  # A run may be extended.
                dir=run,
                resume="allow",
                reinit="create_new",
                settings=wandb.Settings(console="off", silent=True),
            )
        except wandb.Error as error:
            if "created and deleted" not in str(error):
                raise UsageError(f"Weights & Biases did not start: {error}") from None
    raise UsageError(f"Weights & Biases has deleted {name} {_MOST_IDS} times: log it to another project")
