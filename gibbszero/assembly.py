"""From a config to the learner that it describes, on the devices that will run it."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax
from jax.sharding import Mesh

from agents.alphazero import AlphaZero
from agents.learner import BATCH_AXIS, Learner, LearnerState
from agents.network import ResNet
from agents.search_free.learner import SearchFree
from agents.search_free.network import RatingNet
from agents.settings import SettingError
from envs.registry import import_class
from gibbszero import backends
from gibbszero.choices import PLATFORMS
from gibbszero.config import Config, plain_name
from gibbszero.errors import UsageError

NETWORKS: dict[str, type] = {"resnet": ResNet, "ratings": RatingNet}
LEARNERS: dict[str, type] = {"alphazero": AlphaZero, "search_free": SearchFree}


def find_devices(platform: str | None = None, count: int | None = None) -> list[jax.Device]:
    """Each process's first `count` devices. A platform that is asked for is never replaced by another.

    If JAX has not yet started, the CPU is split into `count` devices, and "cpu" starts no accelerator.
    """
    if platform not in (None, *PLATFORMS):
        raise UsageError(f"the platform must be {' or '.join(PLATFORMS)}, not {platform!r}")
    backends.configure(backends.cpu_split(platform, count))
    try:
        devices = backends.devices(platform)
    except RuntimeError as error:
        advice = "`make install ACCELERATOR=cuda` (or cuda13, tpu) installs that build of JAX"
        if allowed := os.environ.get("JAX_PLATFORMS"):
            advice = f"JAX_PLATFORMS is {allowed}, and {advice}"
        raise UsageError(f"no {platform or 'usable'} device: {str(error).rstrip('.')}. {advice}") from None
    by_process = [[d for d in devices if d.process_index == index] for index in range(jax.process_count())]
    if count is not None and not 1 <= count <= (fewest := min(map(len, by_process))):
        raise UsageError(f"devices must be from 1 to the {fewest} that there are, not {count}")
    return [device for own in by_process for device in own[:count]]


def build_learner(config: Config, devices: Sequence[jax.Device] | None = None) -> Learner:
    """On the first device, unless others are given."""
    devices = devices or jax.local_devices()[:1]
    for name in ("self_play.games", "training.batch_size"):
        if (size := config.flat()[name]) % len(devices):
            raise UsageError(f"{name} ({size}) must be a multiple of the number of devices ({len(devices)})")
    network = _find_class("network.name", config.network.name, NETWORKS, nn.Module)
    game = {"env": config.game} if any(field.name == "env" for field in dataclasses.fields(network)) else {}
    learner = _find_class("learner", config.learner, LEARNERS, Learner)
    if issubclass(learner, AlphaZero) and config.network.moves_left:
        raise UsageError("network.moves_left is for the learner search_free")
    return learner(
        env=config.game,
        network=network(num_actions=config.game.num_actions, settings=config.network, **game),
        search=config.search,
        search_free=config.search_free,
        self_play_settings=config.self_play,
        training_settings=config.training,
        mesh=Mesh(devices, (BATCH_AXIS,)),
    )


def state_shapes(learner: Learner) -> LearnerState:
    """Found without computing anything. Refuses a network that does not suit the learner."""
    try:
        return jax.eval_shape(lambda: learner.initialise(jax.random.key(0)))
    except SettingError as error:
        raise UsageError(str(error)) from None


def _find_class(setting: str, name: str, ours: dict[str, type], base: type) -> type:
    if plain_name(name) in ours:
        return ours[plain_name(name)]
    try:
        found: Any = import_class(name)
    except ImportError as error:
        raise UsageError(f"{setting} must be {', '.join(ours)}, or your own module:Class: {error}") from None
    if not issubclass(found, base):
        raise UsageError(f"{setting} {name} is not a subclass of {base.__module__}.{base.__name__}")
    for method in ("initialise", "self_play", "update", "agent") if base is Learner else ():
        if getattr(found, method) is getattr(Learner, method):
            raise UsageError(f"{setting} {name} lacks {method}")
    if base is nn.Module and not {"num_actions", "settings"} <= {f.name for f in dataclasses.fields(found)}:
        raise UsageError(f"{setting} {name} needs the fields num_actions and settings")
    return found
