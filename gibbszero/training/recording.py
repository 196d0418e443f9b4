"""Recording a generation: its grades, its metrics and its checkpoints."""

import dataclasses
import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from agents.learning.lanes import Holes
from agents.learning.learner import Learner, LearnerState, Tally
from agents.learning.network import Params
from agents.search import Analysis
from gibbszero.config.settings import Config
from gibbszero.errors import TrainingError
from gibbszero.evaluation.grading.examiner import Examiner, Grades
from gibbszero.evaluation.opening import opening_row
from gibbszero.hardware import hosts
from gibbszero.players.asking import analyse
from gibbszero.runs.writer import RunWriter, share
from gibbszero.training import metrics
from gibbszero.training.exploiting import Exploiter
from gibbszero.training.metrics import Row
from gibbszero.training.stepping import Step


class Draft(NamedTuple):
    """A generation that is made, and not yet marked or saved. Generation 0 has no tally."""

    state: LearnerState
    row: Row
    tally: Tally | None
    grades: Callable[[], Grades]
    holes: Holes | None = None
    whole: LearnerState | None = None  # On the host, where one process saves for several.


class Saved(NamedTuple):
    """What this process knows of a save. Only the leader has the grades, and only it can have a failure."""

    row: Row
    failure: TrainingError | None


@dataclasses.dataclass(frozen=True)
class Recorder:
    """Records in three parts, of which only `save` may run while the next generation is made.

    Attributes:
      board: logs a row to the trackers.
      origin: what `time.monotonic` would have read at the run's start, had it never been stopped.
    """

    config: Config
    learner: Learner
    examiner: Examiner
    exploiter: Exploiter
    writer: RunWriter
    board: Callable[[Row], object] | None
    origin: float

    def untrained(self, state: LearnerState, answers: Analysis | None = None) -> Draft:
        """A population brings the network's `answers` to the examiner's questions, here and in `trained`."""
        return self._draft(state, jax.device_get(state.params), metrics.NOTHING_YET, None, answers)

    def trained(self, previous: Row, step: Step, answers: Analysis | None = None) -> Draft:
        """Raises TrainingError for a loss or a weight that is not finite."""
        losses, updates = step.losses, self.learner.training_settings.updates
        row = metrics.play_metrics(previous, step.tally, updates, step.play_seconds, step.update_seconds)
        params = jax.device_get(step.state.params)
        if not all(np.isfinite(x).all() for x in jax.tree.leaves((losses, params))):
            raise TrainingError(
                f"the loss or the weights became NaN or infinite in generation {row['generation']}, "
                f"which was not saved. Generation {previous['generation']} is intact: fork it with "
                "--init-from and a lower training.learning_rate"
            )
        row |= losses if any(losses.values()) else dict.fromkeys(losses)  # All are 0 until a game has ended.
        return self._draft(step.state, params, row | step.scheduled, step.tally, answers)

    def saves_state(self, generation: int) -> bool:
        """Whether the full state is saved of this generation, if the run stops by generations."""
        return generation == self.config.generations or self.writer.saves_state(self.config, generation)

    def save(self, draft: Draft, last: bool) -> Saved:
        """The host's work, which needs neither a device nor a collective operation."""
        row, games = draft.row | draft.grades(), []
        if draft.tally is not None and hosts.is_leader():
            games = metrics.finished_games(self.learner.env, draft.tally, self.config.self_play.saved_games)
        failure = self.writer.write(self.config, draft.whole or draft.state, row, games, last)
        if self.board and not failure:
            self.board(row)
        return Saved(row, failure)

    def agree(self, saved: Saved) -> Row:
        """Gives every process the leader's row, or raises its failure in all of them."""
        share(saved.failure)
        return hosts.gather(saved.row)[0]

    def _draft(
        self, state: LearnerState, params: Params, row: Row, tally: Tally | None, answers: Analysis | None
    ) -> Draft:
        """A device runs its programs in turn, so the network is asked now, or it would wait for self-play."""
        grades: Callable[[], Grades] = dict
        if hosts.is_leader():
            started = time.perf_counter()
            answers = answers or analyse(
                metrics.network_alone(self.learner, params), self.examiner.questions()
            )
            row = row | opening_row(self.learner.env, np.asarray(answers.prior[0]))
            grades = functools.partial(self.examiner.mark, answers, time.perf_counter() - started)
        attacked, holes = self.exploiter.attack(self.learner, params, row["generation"])
        whole = hosts.whole(state) if self.writer.compact else None
        seconds = hosts.gather(round(time.monotonic() - self.origin, 3))[0]  # So that all stop together.
        return Draft(state, row | attacked | {"seconds": seconds}, tally, grades, holes, whole)
