"""Which of a suite's positions a run's self-play has met."""

import os

import jax
import jax.numpy as jnp
import numpy as np

from agents.arena import observe
from agents.learning import replay
from envs import Env
from gibbszero.errors import UsageError
from gibbszero.evaluation.grading.truth import suite_for
from gibbszero.runs.run import Run, load_run

_WINDOW = "experience.window."


def positions_met(run: Run | str | os.PathLike[str], suite: str | os.PathLike[str]) -> np.ndarray:
    """bool[positions]: whether self-play searched each of a suite's, or a symmetric image of it.

    It reads the replay in the run's saved states, so `checkpoints.keep_every` must be from 1 up to
    `training.window`, and the run must be finished.
    """
    run = load_run(run)
    env, kept = run.config.game, run.saved_states.generations()
    if (found := suite_for(env, os.fspath(suite))) is None:
        raise UsageError(f"there is no {suite} suite for {env}")
    if (
        np.diff([0, *kept, run.resolve(None)]).max() > run.config.training.window
        or run.resolve(None) not in kept
    ):
        raise UsageError(
            f"{run.path} has not kept all of its self-play: train to the end, with checkpoints.keep_every "
            "set to training.window"
        )
    images = _images(env, np.asarray(observe(env, found.states(env))))
    met = np.zeros(images.shape, bool)
    for generation in kept:
        state = run.saved_states.load(generation)
        window = {name.partition(_WINDOW)[2]: array for name, array in state.items()}
        if "observation" not in window:
            raise UsageError(f"the learner of {run.path} does not keep its replay as AlphaZero does")
        met |= np.isin(images, _as_records(window["observation"][window["legal"].any(-1)]))
    return np.asarray(met.any(0))


def _images(env: Env, observations: np.ndarray) -> np.ndarray:
    """[symmetries, positions], as replay stores them."""
    flat = jnp.reshape(observations, (len(observations), -1))
    orders = replay.symmetry_tables(env)[0] if env.symmetries else [slice(None)]
    return np.stack([_as_records(np.asarray(jax.vmap(replay.store)(flat[:, order]))) for order in orders])


def _as_records(rows: np.ndarray) -> np.ndarray:
    """Each row as one value that NumPy can sort."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
