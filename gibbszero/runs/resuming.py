"""Picking a run up after an interruption or damage, from its newest whole generation."""

import itertools
import logging
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from agents.learner import LearnerState
from gibbszero import files
from gibbszero.errors import UsageError
from gibbszero.runs.checkpoints import from_named_arrays
from gibbszero.runs.run import CONFIG, METRICS, Run

SET_ASIDE = "set-aside"
_log = logging.getLogger("gibbszero")


class Whole(NamedTuple):
    row: dict[str, Any]
    state: LearnerState


def newest_whole(run: Run, like: LearnerState) -> Whole | None:
    """The last generation whose metrics, parameters and state all read; None in a run that has not begun."""
    rows = {row.get("generation"): row for row in files.read_rows(run.path / METRICS)}
    states, reached = run.saved_states.generations(), max([0, *run.generations, *filter(None, rows)])
    if not states and not reached:
        return None
    faults = []
    if not states or _last_finished(run) > states[-1]:
        faults.append(f"the full state of generation {reached} is missing from {run.saved_states.path}")
    for generation in reversed(states):
        try:
            if generation not in rows:
                raise UsageError(f"{run.path / METRICS} has no whole line for generation {generation}")
            run.params(generation)
            state = from_named_arrays(run.saved_states.load(generation), like)
        except UsageError as error:
            faults.append(str(error))
        except KeyError as error:
            raise UsageError(f"the checkpoint does not fit {run.path / CONFIG}, in {error}") from None
        else:
            if faults:
                _log.warning("Falling back to generation %d, since %s", generation, ", and ".join(faults))
            return Whole(rows[generation], state)
    raise UsageError(
        f"{run.path} cannot resume: {', and '.join(faults[:2])}. Fork the parameters of a whole generation "
        "into another folder with --init-from"
    )


def rewind(run: Run, newest: int) -> None:
    """Takes the folder back to generation `newest`. A kill at any point leaves one that rewinds again.

    A next generation without metrics is discarded. Anything more is moved to a new folder in SET_ASIDE.
    """
    metrics, series = run.path / METRICS, (run.saved_params, run.saved_states)
    if files.is_cut_short(metrics):
        _log.warning("Dropping the half-written last line of %s", metrics)
    if max([_last_finished(run), *run.saved_states.generations()]) > max(newest, 0):
        aside = next(path for n in itertools.count(1) if not (path := run.path / SET_ASIDE / str(n)).exists())
        aside.mkdir(parents=True)
        shutil.copy(metrics, aside)
        later = [saved.path / str(n) for saved in series for n in saved.generations() if n > newest]
        games = [run.games_file(n) for n in run.generations if n > newest]
        for path in filter(Path.exists, games + later):
            (target := aside / path.relative_to(run.path)).parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)
        _log.warning("What came after generation %d is kept in %s", newest, aside)
    files.write_rows(metrics, [row for row in files.read_rows(metrics) if row.get("generation", 0) <= newest])
    for saved in series:
        saved.tidy(newest)


def _last_finished(run: Run) -> int:
    """The newest generation that has metrics, or that another has followed."""
    listed = [row.get("generation", 0) for row in files.read_rows(run.path / METRICS)]
    return max([0, *listed, *(n - 1 for n in run.generations)])
