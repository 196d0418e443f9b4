"""Picking a run up after an interruption or damage, from its newest whole generation."""

import itertools
import logging
import shutil
from typing import Any, NamedTuple

from agents.learning.learner import LearnerState
from gibbszero import files
from gibbszero.errors import UsageError
from gibbszero.layout import CONFIG, GAMES, METRICS
from gibbszero.runs import joined_games
from gibbszero.runs.attacked import Attacked, read_inherited
from gibbszero.runs.checkpoints import from_named_arrays
from gibbszero.runs.run import Run

SET_ASIDE = "set-aside"
_log = logging.getLogger("gibbszero")


class Whole(NamedTuple):
    row: dict[str, Any]
    state: LearnerState
    inherited: Attacked | None


def newest_whole(run: Run, like: LearnerState) -> Whole | None:
    """The last generation whose metrics, parameters and state all read; None in a run that has not begun."""
    try:
        rows = {row.get("generation"): row for row in files.read_rows(run.path / METRICS)}
    except UsageError as error:
        raise UsageError(f"{error}. Mend that file, or fork the run with --init-from") from None
    states, reached = run.saved_states.generations(), max([0, *run.generations, *filter(None, rows)])
    if not states and not reached:
        return None
    faults = []
    if missing := _newest_due(run, states[-1], reached) if states else reached:
        faults.append(f"the full state of generation {missing} is missing from {run.saved_states.path}")
    for generation in reversed(states):
        try:
            if generation not in rows:
                fault = f"has no whole line for generation {generation}" if rows else "is missing or empty"
                raise UsageError(f"{run.path / METRICS} {fault}")
            if generation not in run.generations:
                raise UsageError(
                    f"the parameters of generation {generation} are missing from {run.saved_params.path}"
                )
            run.params(generation)
            arrays = run.saved_states.load(generation)
            state, inherited = from_named_arrays(arrays, like), read_inherited(arrays, like.params)
        except UsageError as error:
            faults.append(str(error))
        except KeyError as error:
            raise UsageError(f"the checkpoint does not fit {run.path / CONFIG}, in {error}") from None
        else:
            if faults:
                _log.warning("Falling back to generation %d, since %s", generation, ", and ".join(faults))
            return Whole(rows[generation], state, inherited)
    raise UsageError(
        f"{run.path} cannot resume: {', and '.join(dict.fromkeys(faults[:2]))}. Fork the parameters of a "
        "whole generation into another folder with --init-from and --init-with neither"
    )


def _newest_due(run: Run, after: int, until: int) -> int | None:
    """The last of these generations whose full state the run's config asks for."""
    config, later = run.config, range(until, after, -1)
    return next((n for n in later if config.checkpoints.saves(n) or n == config.generations), None)


def rewind(run: Run, newest: int) -> None:
    """Takes the folder back to generation `newest`. A kill at any point leaves one that rewinds again.

    Half-written checkpoints are discarded, and all else moves to a new folder in SET_ASIDE.
    """
    metrics, series = run.path / METRICS, (run.saved_params, run.saved_states)
    for saved in series:
        saved.tidy()  # First, since a full disk needs the room.
    if files.is_cut_short(metrics):
        _log.warning("Dropping the half-written last line of %s", metrics)
    rows = files.read_rows(metrics)
    kept = [row for row in rows if row.get("generation", 0) <= newest]
    games = [
        path
        for path in run.path.glob(f"{GAMES}/*.jsonl")
        if path.stem.isdecimal() and int(path.stem) > newest
    ]
    later = games + [saved.place(n) for saved in series for n in saved.generations() if n > newest]
    if newest < 0:
        for generation in run.generations:  # At most the untrained network.
            run.saved_params.remove(generation)
    elif later or kept != rows:
        aside = next(path for n in itertools.count(1) if not (path := run.path / SET_ASIDE / str(n)).exists())
        aside.mkdir(parents=True)
        for path in later:
            (target := aside / path.relative_to(run.path)).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, target)  # `checkpoints` may be a link to another file system.
        files.write_rows(aside / METRICS, rows)
        routine = run.config.checkpoints.state_every > 1 and not Run(aside).saved_states.generations()
        level = logging.INFO if routine else logging.WARNING
        _log.log(level, "What came after generation %d is kept in %s", newest, aside)
    joined_games.rewind(run.path, newest)
    files.write_rows(metrics, kept)
