"""Writing a run folder: claiming it, and saving each generation.

A generation's full state, if it has one, is written last, and a run resumes only from such a generation.
"""

import contextlib
import dataclasses
import errno
import os
import time
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import jax

from agents.learning.learner import LearnerState
from gibbszero import files
from gibbszero.buckets.places import url_of
from gibbszero.config.files import implied_settings, read_toml, to_toml
from gibbszero.config.settings import STOPPING_RULE, Config
from gibbszero.errors import TrainingError, UsageError
from gibbszero.hardware import hosts
from gibbszero.runs.checkpoints import to_named_arrays
from gibbszero.runs.forking import pinned_as
from gibbszero.runs.resuming import rewind
from gibbszero.runs.run import CONFIG, GAMES, METRICS, PROVENANCE, SUITE, Run

_LOCK = ".lock"
_NETWORK_LAG_SECONDS = 15
_HARMLESS = {CONFIG + files.PARTIAL, ".DS_Store"}
MAY_CHANGE = ("checkpoints.state_every", "checkpoints.format", "training.updates_per_call", "self_play.cache")
"""The settings, besides the stopping rule, that may change when a run resumes."""


def check_folder(path: Path, config: Config) -> Config:
    """Refuses a folder that is neither empty nor this config's run. Returns the config to go on with."""
    try:
        names = os.listdir(path) if os.path.lexists(path) else []
    except OSError as error:
        raise UsageError(f"cannot use {path} as a run folder: {error.strerror}") from None
    entries = {name for name in names if not name.startswith(_LOCK)} - _HARMLESS  # A lease is named so too.
    if not entries:
        return config
    # A run writes its config and then its provenance, so a kill can leave the config alone.
    begun = PROVENANCE in entries or Run(path).generations
    if CONFIG not in entries or not (begun or _only_saved_config(path, entries)):
        raise UsageError(
            f"{path} is not a run folder and is not empty (it holds {min(entries)}): choose another"
        )
    config, differences = continuing(Run(path), config)
    if differences:
        raise UsageError(
            f"the settings conflict with {path / CONFIG}: {differences}. Resume with that "
            "file as the config, or fork into another folder with --init-from"
        )
    return config


def continuing(run: Run, config: Config) -> tuple[Config, str]:
    """The config with what the run has settled filled in, and its conflicts with the run's own."""
    defaults = Config(game=config.game).flat()  # Any other value was asked for, and may conflict.
    implied = _implied(run.path).items()
    settled = {name: value for name, value in implied if config.flat()[name] == defaults[name] != value}
    suite, copy = files.as_path(config.grading.suite), run.path / SUITE
    if os.path.isfile(suite) and copy.is_file() and files.read_text(suite) == files.read_text(copy):
        settled["grading.suite"] = run.config.grading.suite  # The same one, named from another folder.
    config = pinned_as(run.config, config).replace(settled)
    return config, conflicts(run.config, config)


def conflicts(saved: Config, config: Config) -> str:
    """The settings that differ, in words, apart from those that a run may change."""
    with contextlib.suppress(UsageError):  # A class may have gained a field since, whose default then holds.
        config, saved = config.completed(), saved.completed()
    return saved.differences(config, lambda name: name not in (*STOPPING_RULE, *MAY_CHANGE))


def _only_saved_config(path: Path, entries: set[str]) -> bool:
    if entries != {CONFIG}:
        return False
    return (path / CONFIG).read_text("utf-8", "replace") == to_toml(Run(path).config, _implied(path))


def _implied(path: Path) -> dict[str, Any]:
    return implied_settings(read_toml(path / CONFIG)) if (path / CONFIG).exists() else {}


def _write_config(path: Path, config: Config) -> None:
    """A run that is older than a setting goes on without naming it, and so the same command resumes it."""
    files.write_text(path / CONFIG, to_toml(config, _implied(path)))


def share(failure: TrainingError | None) -> None:
    """Raises in every process what `RunWriter.write` returned in any."""
    with hosts.together():
        if failure:
            raise failure


def claim(path: Path, timeout: float = 0) -> contextlib.AbstractContextManager[None]:
    """Holds the folder against other processes."""
    return files.locked(path / _LOCK, "another process is training in it", timeout)


@dataclasses.dataclass(frozen=True)
class RunWriter:
    """Writes one run's folder.

    Attributes:
      compact: whether checkpoints are `.npz` files, which the leader alone writes, from whole arrays.
      upload: what the leader calls after each change, for a run in a bucket.
    """

    run: Run
    keep_states: Collection[int] = ()
    compact: bool = False
    upload: Callable[[], None] | None = None

    def saves_state(self, config: Config, generation: int) -> bool:
        return config.checkpoints.saves(generation) or generation in self.keep_states

    def begin(self, config: Config, newest: int, provenance: dict[str, Any]) -> None:
        """Records this call, and clears away whatever is newer than generation `newest`."""
        path = self.run.path
        hosts.require_same(str(newest), f"the processes do not see the same {path}: it must be shared")
        with hosts.together(), self._saving("the config"):
            if hosts.is_leader():
                _write_config(path, config)
                (path / PROVENANCE).touch()
                files.write_rows(path / PROVENANCE, [*files.read_rows(path / PROVENANCE), provenance])
                rewind(self.run, newest)
                self._prune(config)
                self._upload()
        with hosts.together():
            deadline = time.monotonic() + _NETWORK_LAG_SECONDS
            while not (path / PROVENANCE).exists() and not url_of(path):
                if time.monotonic() > deadline:
                    raise UsageError(f"{path} is not the folder that process 0 writes: it must be shared")
                time.sleep(0.2)

    def save(
        self, config: Config, state: LearnerState, row: dict[str, Any], games: list[dict[str, Any]]
    ) -> None:
        """Saves a generation with its full state, while nothing else is going on."""
        share(self.write(config, state, row, games, last=True))

    def write(
        self,
        config: Config,
        state: LearnerState,
        row: dict[str, Any],
        games: list[dict[str, Any]],
        last: bool,
    ) -> TrainingError | None:
        """Saves a generation, with its full state if that is due or this is the call's `last`.

        It starts no collective operation, so it cannot tell other processes that one of the leader's own
        files has failed. That failure is returned, to `share`. Any other is raised.
        """
        generation = row["generation"]
        what, with_state = f"generation {generation}", last or self.saves_state(config, generation)
        if self.compact:
            return self._as_leader(what, lambda: self._write_files(config, state, row, games, with_state))
        with self._saving(what):
            self.run.saved_params.save(generation, state.params)
        failure = self._as_leader(what, lambda: self._note(row, games))
        if with_state:
            with self._saving(what):  # Even after a failure, since the others wait for the leader in here.
                self.run.saved_states.save(generation, to_named_arrays(state))
            failure = failure or self._as_leader(what, lambda: self._prune(config))
        return failure

    def settle(self, config: Config, reached: int) -> None:
        """Saves the generation reached as the stopping rule, which a time limit could not reproduce."""
        with hosts.together(), self._saving("the config"):
            if hosts.is_leader():
                _write_config(self.run.path, config.replace({"generations": reached}))
                self._upload()

    def _write_files(
        self,
        config: Config,
        state: LearnerState,
        row: dict[str, Any],
        games: list[dict[str, Any]],
        with_state: bool,
    ) -> None:
        self.run.saved_params.save(row["generation"], state.params, compact=True)
        if games:
            files.append_row(self.run.path / GAMES, {"generation": row["generation"], "games": games})
        files.append_row(self.run.path / METRICS, row)
        if with_state:
            self.run.saved_states.save(row["generation"], to_named_arrays(state), compact=True)
            self._prune(config)
        self._upload()

    def _upload(self) -> None:
        if self.upload:
            self.upload()

    def _as_leader(self, what: str, write: Callable[[], None]) -> TrainingError | None:
        try:
            with self._saving(what):
                if hosts.is_leader():
                    write()
        except TrainingError as failure:
            if jax.process_count() == 1:
                raise
            return failure
        return None

    def _note(self, row: dict[str, Any], games: list[dict[str, Any]]) -> None:
        if games:
            self.run.games_file(row["generation"]).parent.mkdir(exist_ok=True)
            files.write_rows(self.run.games_file(row["generation"]), games)
        files.append_row(self.run.path / METRICS, row)

    def _prune(self, config: Config) -> None:
        for generation in self.run.saved_states.generations()[:-2]:
            if not config.checkpoints.keeps(generation) and generation not in self.keep_states:
                self.run.saved_states.remove(generation)

    @contextlib.contextmanager
    def _saving(self, what: str) -> Iterator[None]:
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
                f"saving {what} in {self.run.path} failed: {cause}. The last checkpoint is intact"
            ) from error
