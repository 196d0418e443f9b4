"""Reading a run folder. It is safe while the run trains."""

import dataclasses
import functools
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agents.learning.flops import FlopRates
from agents.learning.network import Params
from gibbszero.buckets.folders import fetched
from gibbszero.config.files import load_config
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.files import read_rows
from gibbszero.layout import CONFIG, GAMES, MEASURES, METRICS, MODEL_PARAMS, PARAMS, PROVENANCE, STATES
from gibbszero.runs import joined_games
from gibbszero.runs.checkpoints import Checkpoints
from gibbszero.runs.flops import RATES, has_flops, with_flops
from gibbszero.runs.measures import with_measures

if TYPE_CHECKING:
    import pandas as pd

_log = logging.getLogger("gibbszero")


@dataclasses.dataclass(frozen=True)
class Run:
    """A run's folder, as `load_run` and `train` give it."""

    path: Path

    @functools.cached_property
    def config(self) -> Config:
        return load_config(self.path / CONFIG)

    @property
    def metrics(self) -> "pd.DataFrame":
        """A row for each generation, from 0, with what `measure` has added since."""
        import pandas as pd

        return pd.DataFrame(self.metric_rows())

    def metric_rows(self) -> list[dict[str, Any]]:
        rows = read_rows(self.path / METRICS)
        measured = with_measures(rows, self.path / MEASURES)  # It knows a row by its stored form.
        return [logged | row for logged, row in zip(self._with_flops(rows), measured, strict=True)]

    def logged_rows(self) -> list[dict[str, Any]]:
        """The metrics of training, without what was measured afterwards."""
        return self._with_flops(read_rows(self.path / METRICS))

    def _with_flops(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Older rows get them from a later call's rates. Counting here would take JAX's devices."""
        calls = [] if all(map(has_flops, rows)) else read_rows(self.path / PROVENANCE)
        rates = [call[RATES] for call in calls if RATES in call]
        return with_flops(rows, FlopRates(**rates[0])) if rates else rows

    @property
    def generations(self) -> list[int]:
        """Those whose parameters are saved."""
        return self.saved_params.generations()

    def params(self, generation: int | None = None) -> Params:
        """The network's Flax variables, as NumPy arrays. By default the newest that are whole."""
        return self.numbered_params(generation)[1]

    def numbered_params(self, generation: int | None = None) -> tuple[int, Params]:
        """The same, with the generation that they are of."""
        number = self.resolve(generation)
        fallbacks = [n for n in self.generations if n < number] if generation is None else []
        for earlier in reversed(fallbacks):
            try:
                return number, self.saved_params.load(number)
            except UsageError as error:
                _log.warning("Falling back to generation %d, since %s", earlier, error)
                number = earlier
        return number, self.saved_params.load(number)

    def games(self, generation: int | None = None) -> list[dict[str, Any]]:
        """The self-play games saved from a generation, each with `moves`, `opening` and `result`."""
        number = self.resolve(generation)
        if self.games_file(number).exists():
            return read_rows(self.games_file(number))
        return joined_games.of_generation(self.path, number)

    def resolve(self, generation: int | None) -> int:
        """The generation if the run has it, or for None the newest."""
        saved = self.generations
        if not saved:
            is_model = (self.path / MODEL_PARAMS).exists()
            raise UsageError(
                f"{self.path} {'is a model, not a run' if is_model else 'has no checkpoint yet'}"
            )
        if generation is not None and generation not in saved:
            raise UsageError(
                f"{self.path} has no generation {generation!r}: it has {saved[0]} to {saved[-1]}"
            )
        return saved[-1] if generation is None else int(generation)

    @property
    def saved_params(self) -> Checkpoints:
        return Checkpoints(self.path / PARAMS)

    @property
    def saved_states(self) -> Checkpoints:
        return Checkpoints(self.path / STATES)

    def measure_file(self, name: str) -> Path:
        return self.path / MEASURES / f"{name}.jsonl"

    def games_file(self, generation: int) -> Path:
        return self.path / GAMES / f"{generation}.jsonl"


def load_run(path: str | os.PathLike[str] | Run) -> Run:
    """Opens a run's folder. It reads nothing more until it is asked, and imports no class but a game.

    A run in a bucket, such as `gs://bucket/run`, is first copied here, without its full states.
    """
    if isinstance(path, Run):
        return path
    run = Run(fetched(path))
    if not os.path.isfile(run.path / CONFIG):
        problem = f"it has no {CONFIG}" if os.path.exists(run.path) else "it does not exist"
        raise UsageError(f"{path} is not a run folder: {problem}")
    return run


def split_generation(name: str) -> tuple[str, int | None]:
    """`RUN@12` as ("RUN", 12). A folder whose own name has that form is left whole."""
    path, at, number = name.rpartition("@")
    if at and number.isdecimal() and len(number) < 20 and not os.path.isfile(Path(name) / CONFIG):
        return path, int(number)
    return name, None
