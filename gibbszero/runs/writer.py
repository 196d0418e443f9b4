"""Writing a run's folder, one generation after another.

A generation's full state, if it has one, is written last, and a run resumes only from such a generation.
"""

import contextlib
import errno
import os
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any

import jax

from agents.learning.network import Params
from gibbszero import files
from gibbszero.buckets.places import url_of
from gibbszero.buckets.uploading import Uploader
from gibbszero.config.files import to_toml
from gibbszero.config.settings import Config
from gibbszero.errors import TrainingError, UsageError
from gibbszero.hardware import hosts
from gibbszero.layout import CONFIG, METRICS, PROVENANCE
from gibbszero.runs.checkpoints import Checkpoints, to_named_arrays
from gibbszero.runs.claiming import implied_by
from gibbszero.runs.resuming import rewind
from gibbszero.runs.run import Run

_NETWORK_LAG_SECONDS = 15


class RunWriter:
    """Every process makes the same calls. The leader writes, and a failure of its own waits for `check`.

    Attributes:
      is_joint: whether each process saves its own shards, as Orbax does on a disk that they share.
    """

    def __init__(
        self,
        run: Run,
        config: Config,
        keep_states: Collection[int],
        as_orbax: bool,
        uploader: Uploader | None,
    ) -> None:
        self.run = run
        self.is_joint = as_orbax and jax.process_count() > 1 and not url_of(run.path)
        self._config = config
        self._keep_states = keep_states
        self._as_orbax = as_orbax
        self._uploader = uploader
        self._what = "the config"
        self._failure: TrainingError | None = None

    def saves_state(self, generation: int) -> bool:
        """Whether its full state is due, even if the run goes on."""
        return self._config.checkpoints.saves(generation) or generation in self._keep_states

    def begin(self, newest: int, is_finished: bool, provenance: dict[str, Any]) -> None:
        """Records this call, and clears away whatever is newer than generation `newest`."""
        path = self.run.path
        hosts.require_same(str(newest), f"the processes do not see the same {path}: it must be shared")
        with self._changing():
            self._as_leader(self._begin, newest, is_finished, provenance)
        self.check(uploaded=False)
        with hosts.together():
            deadline = time.monotonic() + _NETWORK_LAG_SECONDS
            while not (path / PROVENANCE).exists() and not url_of(path):
                if time.monotonic() > deadline:
                    raise UsageError(f"{path} is not the folder that process 0 writes: it must be shared")
                time.sleep(0.2)

    def write(
        self,
        params: Params,
        state: dict[str, Any] | None,
        row: dict[str, Any],
        games: list[dict[str, Any]],
        is_last: bool,
    ) -> None:
        """Saves a generation. It starts no collective operation, so the devices can go on meanwhile."""
        generation = row["generation"]
        self._what = f"generation {generation}"
        with self._changing():
            self._save(self.run.saved_params, generation, params)
            self._as_leader(self._write_records, row, games)
            if state:
                self._save(self.run.saved_states, generation, to_named_arrays(state))
                self._as_leader(self._prune)
            if is_last:  # It becomes the stopping rule, since a time limit could not reproduce the run.
                self._as_leader(self._write_config, self._config.replace({"generations": generation}))

    def check(self, uploaded: bool) -> None:
        """Raises the leader's failure in every process. With `uploaded`, first waits for the bucket."""
        if self._uploader:
            self._as_leader(self._uploader.wait if uploaded else self._uploader.keep_up)
        with hosts.together():
            if self._failure:
                raise self._failure

    def _begin(self, newest: int, is_finished: bool, provenance: dict[str, Any]) -> None:
        config, path = self._config, self.run.path
        if is_finished:
            config = config.replace({"generations": newest})
        self._write_config(config)
        (path / PROVENANCE).touch()
        files.write_rows(path / PROVENANCE, [*files.read_rows(path / PROVENANCE), provenance])
        rewind(self.run, newest)
        self._prune()

    def _write_config(self, config: Config) -> None:
        """A run that is older than a setting goes on without naming it, so the same command resumes it."""
        files.write_text(self.run.path / CONFIG, to_toml(config, implied_by(self.run.path)))

    def _write_records(self, row: dict[str, Any], games: list[dict[str, Any]]) -> None:
        if games:
            self.run.games_file(row["generation"]).parent.mkdir(exist_ok=True)
            files.write_rows(self.run.games_file(row["generation"]), games)
        files.append_row(self.run.path / METRICS, row)

    def _save(self, checkpoints: Checkpoints, generation: int, arrays: dict[str, Any]) -> None:
        if self.is_joint:  # Even after the leader has failed, since the others wait for it in here.
            with self._naming_faults():
                checkpoints.save(generation, arrays, jointly=True)
        else:
            self._as_leader(checkpoints.save, generation, arrays, self._as_orbax)

    def _prune(self) -> None:
        for generation in self.run.saved_states.generations()[:-2]:
            if not self._config.checkpoints.keeps(generation) and generation not in self._keep_states:
                self.run.saved_states.remove(generation)

    def _changing(self) -> contextlib.AbstractContextManager[None]:
        return self._uploader.changing() if self._uploader else contextlib.nullcontext()

    def _as_leader(self, write: Callable[..., None], *arguments: Any) -> None:
        if hosts.is_leader() and not self._failure:
            try:
                with self._naming_faults():
                    write(*arguments)
            except TrainingError as failure:
                self._failure = failure

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (jax.errors.JaxRuntimeError, TrainingError):
            raise
        except Exception as error:  # Orbax and TensorStore raise all sorts.
            if hosts.lost_peer(error):
                raise
            named = [text for text in map(os.strerror, errno.errorcode) if text in str(error)]
            cause = max(named, key=len, default=" ".join(str(error).split())[:300])
            raise TrainingError(
                f"saving {self._what} in {self.run.path} failed: {cause}. The last checkpoint is intact"
            ) from error
