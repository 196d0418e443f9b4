"""Ground truth for a whole game: from its own solver, or from the general one, whose work is kept on disk."""

import contextlib
import functools
import hashlib
import time
import zipfile
from pathlib import Path

import jax
import numpy as np

from agents.solvers import Solver, Unsolved, solver_for
from agents.solvers.general import GeneralSolver
from agents.solvers.positions import rules_text
from envs import Env, tools_of
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.making import make_suites
from gibbszero.evaluation.grading.suite import PURPOSES, Suite, find_suite
from gibbszero.hardware import compiling
from gibbszero.runs.archives import read_archive, write_archive

_WORTH_KEEPING_SECONDS = 2.0
_POSITIONS = 1600
_DAMAGE = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile


def has_own_truth(env: Env) -> bool:
    return bool(tools_of(env).solver or tools_of(env).tactics)


def whole_solver(env: Env) -> Solver | None:
    """One that solves the game's positions by the thousand from the very start, if there is one."""
    try:
        solver = solver_for(env)
    except Unsolved:
        return None
    if isinstance(solver, GeneralSolver):
        return None if has_own_truth(env) or refusal_of(solver) else solver
    return solver if solver.is_quick(jax.device_get(env.play([]))) else None


def opening_values(env: Env, solve: bool = True) -> np.ndarray | None:
    """Each first move's value for Black: as the game gives them, or with `solve` by the general solver."""
    known = tools_of(env).opening_values(env)
    if known is None and solve and not has_own_truth(env) and (solver := whole_solver(env)):
        return solver.solve(env.play([])).values
    return known


def suite_for(env: Env, name: str, solve: bool = True) -> Suite | None:
    """`find_suite`. With `solve`, a small game that has no solver of its own gets its two suites made."""
    found = find_suite(env, name)
    if found is None and solve and name.lower() in PURPOSES and not has_own_truth(env):
        return _made_suites(env).get(name.lower())
    return found


@functools.lru_cache(maxsize=16)
def _made_suites(env: Env) -> dict[str, Suite]:
    with contextlib.suppress(UsageError):  # A game of a few moves has too few positions.
        if whole_solver(env):
            return make_suites(env, _POSITIONS)
    return {}


@functools.lru_cache(maxsize=4)
def refusal_of(solver: GeneralSolver) -> str:
    """Solves the whole game, and gives nothing, or else why it cannot. A costly answer is kept on disk.

    The file is named after the compiled rules, so an edit to them is never answered from it. A damaged file
    or a full disk costs only the solving.
    """
    name = hashlib.sha256(f"{solver.node_limit} {rules_text(solver.env)}".encode()).hexdigest()[:32]
    path = compiling.users_folder() / "solved" / "tables" / f"{name}.npz"
    with contextlib.suppress(*_DAMAGE):
        saved = read_archive(path)
        solver.recall(saved["keys"], saved["results"])
        return str(saved["refusal"])
    started, refusal = time.monotonic(), ""
    try:
        solver.solve(jax.device_get(solver.env.play([])))
    except Unsolved as error:
        refusal = str(error)
    if time.monotonic() - started > _WORTH_KEEPING_SECONDS:
        with contextlib.suppress(OSError):
            _keep(path, refusal, *(part[:0] if refusal else part for part in solver.table))
    return refusal


def _keep(path: Path, refusal: str, keys: np.ndarray, results: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    compiling.trim(path.parent.parent)
    write_archive(path, {"keys": keys, "results": results, "refusal": refusal})
