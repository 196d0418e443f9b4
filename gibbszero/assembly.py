"""From a config to the learner that it describes, on the devices that will run it."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import numpy as np
from jax.sharding import Mesh

from agents.learning import generation
from agents.learning.learner import BATCH_AXIS, Learner, LearnerState
from agents.settings import built
from agents.settings.learning import NetworkSettings
from agents.settings.nnx_classes import is_nnx
from agents.settings.registry import find
from envs import Env
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError, as_usage_error


def build_learner(config: Config, devices: Sequence[jax.Device] | None = None) -> Learner:
    """From a completed config, on the first device unless others are given. It holds no position out."""
    devices = devices or jax.local_devices()[:1]
    sizes = {"self_play.games": config.self_play.games, "training.batch_size": config.training.batch_size}
    for name, size in sizes.items():
        if size % len(devices):
            raise UsageError(f"{name} ({size}) must be a multiple of the number of devices ({len(devices)})")
    with as_usage_error():
        return built(
            config,
            env=config.game,
            network=_network(config.network, config.game),
            search=config.search,
            search_free=config.search_free,
            self_play_settings=config.self_play,
            training_settings=config.training,
            schedules=_schedules(config),
            mesh=Mesh(devices, (BATCH_AXIS,)),
        )


def _network(settings: NetworkSettings, env: Env) -> nn.Module:
    if is_nnx(cls := find("network", settings.name, "network.name")):
        from agents.learning.nnx_network import NnxNetwork  # Other runs are spared the import of NNX.

        return NnxNetwork(cls, env.num_actions, settings, env)
    return built(settings, "network.", num_actions=env.num_actions, settings=settings, env=env)


def _schedules(config: Config) -> dict[str, np.ndarray] | None:
    return {name: np.array(points, np.float32).T for name, points in config.schedules} or None


def state_shapes(learner: Learner) -> LearnerState:
    """Found without computing anything. Refuses a network that does not suit the learner."""
    with as_usage_error():
        return jax.eval_shape(lambda: learner.initialise(jax.random.key(0)))


def try_out(learner: Learner, like: LearnerState) -> None:
    """Traces a generation, so that a fault in a user's class shows before any folder is made."""
    key = jax.eval_shape(lambda: jax.random.key(0))
    with as_usage_error():
        jax.eval_shape(generation.self_play, learner, like.params, like.experience, key)
        jax.eval_shape(generation.update, learner, like, key, 0)
