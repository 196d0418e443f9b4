"""The generation loop: self-play, updates, metrics, checkpoint."""

import contextlib
import logging
import os
import time
from collections.abc import Callable, Collection

import jax
import numpy as np
from jax import Array

from agents import generation
from agents.alphazero import AlphaZero
from agents.learner import Learner, LearnerState
from gibbszero import hosts, memory, metrics
from gibbszero.assembly import build_learner, find_devices
from gibbszero.config import Config
from gibbszero.config_files import to_toml
from gibbszero.errors import TrainingError, UsageError
from gibbszero.files import as_path
from gibbszero.grading.examiner import Examiner
from gibbszero.metrics import Row
from gibbszero.programs import Programs, initialise
from gibbszero.runs import boards, provenance
from gibbszero.runs.forking import read_fork
from gibbszero.runs.resuming import newest_whole
from gibbszero.runs.run import CONFIG, Run, split_generation
from gibbszero.runs.writer import RunWriter, check_folder, claim

_log = logging.getLogger("gibbszero")


def train(
    config: Config,
    out: str | os.PathLike[str],
    on_generation: Callable[[Row], object] | None = None,
    *,
    platform: str | None = None,
    devices: int | None = None,
    tensorboard: bool = False,
    keep_states: Collection[int] = (),
) -> Run:
    """Trains in the folder `out` until the config's stopping rule, resuming the run that it holds.

    Args:
      on_generation: called with each trained generation's metrics, once it is saved.
      platform: "cpu", "gpu" or "tpu"; by default JAX's choice.
      devices: how many of each process's to use; by default all.
      tensorboard: whether to log the metrics in the run's `tensorboard` folder too.
      keep_states: generations whose full state this call keeps, besides those that the config names.

    After `jax.distributed.initialize`, every process makes this same call and they train one run.

    Raises:
      UsageError: before anything is compiled or changed.
      TrainingError: for a loss that is not finite, or a save that fails.
    """
    started, path = time.monotonic(), as_path(out)
    if not isinstance(config, Config):
        raise UsageError(f"train needs a Config, such as gz.preset gives, not {config!r}")
    chosen, writer = find_devices(platform, devices), RunWriter(Run(path), keep_states)
    hosts.compile_alike(chosen[0].platform)
    with hosts.together():
        config = check_folder(path, config.checked())
        if config.generations is None and config.seconds is None:
            raise UsageError("the run would never stop: set generations or seconds")
        if tensorboard:
            boards.require()
        learner, examiner = build_learner(config, chosen), Examiner(config)
        if isinstance(learner, AlphaZero) and config.search_free != Config().search_free:
            _log.warning("The search_free settings have no effect, since the learner is %s", config.learner)
        like = memory.check_fits(config, learner)
        fork = read_fork(config, like) if config.init_from and not (path / CONFIG).exists() else None
        config = fork.config if fork else config
    hosts.require_same(to_toml(config), "the processes were given different settings")

    with contextlib.ExitStack() as stack:
        stack.enter_context(hosts.watching_peers())
        stack.enter_context(jax.default_device(learner.mesh.local_devices[0]))
        with hosts.together():
            if hosts.is_leader():
                stack.enter_context(claim(path))
        with hosts.together():
            check_folder(path, config)  # Another process may have come and gone in the meantime.
            row = None
            if whole := newest_whole(writer.run, like):
                row, state = whole.row, hosts.place(whole.state, generation.shardings(learner))
                del whole  # The host's copy of the state.
                _log.info("Resuming %s after generation %d", path, row["generation"])
            elif config.init_from:
                fork = fork or read_fork(config, like)
        newest = row["generation"] if row else -1
        writer.begin(config, newest, provenance.describe(newest + 1, chosen))
        board = stack.enter_context(boards.logging_to(path)) if tensorboard and hosts.is_leader() else None
        learner = learner.replace(held_out=examiner.held_out())
        finished = config.generations is not None and max(newest, 0) >= config.generations
        programs = None if finished else Programs(learner, like)
        earlier_seconds = row["seconds"] if row else 0

        def finish(state: LearnerState, row: Row, games: list[Row]) -> Row:
            if hosts.is_leader():
                agent = metrics.network_alone(learner, jax.device_get(state.params))
                row = row | metrics.opening_metrics(agent) | examiner.grade(agent)
                row["seconds"] = round(earlier_seconds + time.monotonic() - started, 3)
            row = hosts.gather(row)[0]
            writer.save(config, state, row, games)
            if board:
                board(row)
            return row

        if not row:
            state = initialise(learner, _key(config, 0), fork and fork.params)
            state = hosts.place(
                state._replace(**fork.parts) if fork else state, generation.shardings(learner)
            )
            row = finish(state, metrics.NOTHING_YET, [])
        while programs and (config.generations is None or row["generation"] < config.generations):
            state, row, games = _generation(
                learner, programs, state, row, _key(config, row["generation"] + 1)
            )
            row = finish(state, row, games)
            if on_generation:
                on_generation(dict(row))
            if config.seconds is not None and row["seconds"] - earlier_seconds >= config.seconds:
                break
        writer.settle(config, row["generation"])
    return Run(path)


def _key(config: Config, number: int) -> Array:
    """A generation's randomness follows from the seed and its number, so resuming needs no saved key.

    A fork counts on from its source, so that it does not play the source's first games again.
    """
    number += split_generation(config.init_from)[1] or 0
    return jax.random.fold_in(jax.random.key(np.uint32(config.seed)), number)


def _generation(
    learner: Learner, programs: Programs, state: LearnerState, previous: Row, key: Array
) -> tuple[LearnerState, Row, list[Row]]:
    play_key, update_key = jax.random.split(key)
    settings, start = learner.training_settings, time.perf_counter()
    experience, tally = programs.self_play(state.params, state.experience, play_key)
    tally, played = jax.device_get(tally), time.perf_counter()

    state = state._replace(experience=experience)
    history: list[dict[str, Array]] = []
    for call in range(settings.updates // settings.updates_per_call):
        params, training, losses = programs.update(state, update_key, call)
        state = LearnerState(params, training, experience)
        if history:  # Staying one call ahead keeps the device busy, and the queue short.
            jax.block_until_ready(history[-1])
        history.append(losses)
    losses = jax.tree.map(lambda *values: float(np.mean(values, dtype=float)), *jax.device_get(history))

    row = metrics.play_metrics(
        previous, tally, settings.updates, played - start, time.perf_counter() - played
    )
    if not all(np.isfinite(x).all() for x in jax.tree.leaves((losses, jax.device_get(state.params)))):
        raise TrainingError(
            f"the loss or the weights became NaN or infinite in generation {row['generation']}, which was "
            f"not saved. Generation {previous['generation']} is intact: fork it with --init-from and a "
            "lower training.learning_rate"
        )
    row |= losses if any(losses.values()) else dict.fromkeys(losses)  # All are 0 until a game has ended.
    return state, row, metrics.finished_games(learner.env, tally, learner.self_play_settings.saved_games)
