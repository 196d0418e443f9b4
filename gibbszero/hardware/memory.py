"""Whether a run will fit in memory, judged from shapes alone."""

import math
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import psutil

import envs
from agents.agent import Agent
from agents.cache.table import row_bytes
from agents.learning.learner import Learner, LearnerState
from envs.compiler import platforms
from gibbszero.assembly import state_shapes
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError

_CGROUP_LIMITS = {
    "": "/sys/fs/cgroup{}/memory.max",
    "memory": "/sys/fs/cgroup/memory{}/memory.limit_in_bytes",
}
"""A group's limit, by its controller's name in /proc/self/cgroup. Version 2 has no name there."""


def size_of(shapes: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(shapes))


def tree_bytes(env: envs.Env, games: int, simulations: int, levels: int = 0) -> int:
    """A node holds a state, five numbers, and six more for each action.

    On an accelerator it holds its path too, and every action is weighed at so many `levels` at once.
    """
    state = size_of(jax.eval_shape(lambda: env.init(jax.random.key(0))))
    node = state + 4 * (5 + 6 * env.num_actions + min(levels, simulations, env.max_steps))
    return games * ((simulations + 1) * node + 4 * levels * env.num_actions)


def _levels(env: envs.Env, simulations: int, extended: bool = False) -> int:
    """Those of the longest path. An extension or reuse chooses at every node, with two numbers an action."""
    return 2 * simulations if extended else min(simulations, env.max_steps)


def parts(config: Config, learner: Learner, state: LearnerState | None = None) -> dict[str, int]:
    """The bytes that a generation holds at its fullest on all its devices, by what they are for.

    Without the shapes of its `state`, that and the cache are left out.
    """
    env, network, games = config.game, config.network, config.self_play.games
    accelerated = platforms.accelerated(learner.mesh.devices.flat[0])
    width = jnp.dtype(network.dtype).itemsize if accelerated else 4
    points = 1 if getattr(learner.network, "is_flat", False) else math.prod(env.observation_shape[:-1])
    layer = learner.views * width * points * network.channels
    kernels = [leaf.shape for leaf in jax.tree.leaves(state.params) if leaf.ndim == 4] if state else []
    layers = max(sum(shape[-1] > 1 for shape in kernels), network.blocks)
    simulations = learner.search_to_win().most_simulations
    if simulations and config.search.reuse:
        simulations += config.search.most_visits
    extended = bool(config.search.extensions) or config.search.reuse
    levels = _levels(env, simulations, extended) if accelerated else 0
    activations = "activations (training.batch_size, self_play.games, network)"
    playing = {
        "search trees (self_play.games, search.simulations)": (
            tree_bytes(env, games, simulations, levels) if simulations else 0
        ),
        activations: 2 * layer * games,
    }
    if state and (rows := learner.cache_rows(state.params)):
        playing["the evaluation cache (self_play.cache)"] = (
            learner.mesh.size * rows * row_bytes(env.num_actions)
        )
    # The gradient needs each convolution's input and output.
    updating = {activations: layer * config.training.batch_size * (2 * layers + 1)}
    found = max(playing, updating, key=lambda parts: sum(parts.values()))
    if state:  # The last generation's is being saved while the next is made.
        found["replay (self_play.games, self_play.moves, training.window)"] = 2 * size_of(state.experience)
        found["weights (network)"] = 3 * size_of(state[:2]) * learner.mesh.size
    return found


def check_fits(config: Config, learner: Learner, sharers: int = 1) -> LearnerState:
    """Refuses a run whose largest arrays alone are more than its share of its devices holds.

    Returns the shapes of its state.
    """
    devices = list(learner.mesh.devices.flat)
    require(parts(config, learner), devices, sharers)  # First, because tracing absurd shapes can itself fail.
    state = state_shapes(learner)
    require(parts(config, learner, state), devices, sharers)
    return state


def check_agent_fits(agent: Agent, games: int, cache_rows: int = 0) -> None:
    """Refuses a search whose trees and cache for this many games at once are more than the device holds."""
    search = getattr(agent, "search", None)
    simulations = getattr(search, "most_simulations", getattr(search, "simulations", 0))
    device = jax.local_devices()[0]
    levels = _levels(agent.env, simulations) if platforms.accelerated(device) else 0
    trees = tree_bytes(agent.env, games, simulations, levels)
    needs = {f"{games} search trees (simulations)": trees}
    if cache_rows:
        needs["the evaluation cache (cache)"] = cache_rows * row_bytes(agent.env.num_actions)
    require(needs, [device])


def require(parts: dict[str, int], devices: list[jax.Device], sharers: int = 1) -> None:
    """Refuses these numbers of bytes, by what they are for, if the devices lack the room."""
    require_at_most(parts, available(devices) // sharers)


def available(devices: list[jax.Device]) -> int:
    own = [device for device in devices if device.process_index == jax.process_index()]
    limits = [(device.memory_stats() or {}).get("bytes_limit", 0) for device in own]
    return (sum(limits) if all(limits) else host_memory()) * len(devices) // len(own)


def require_at_most(parts: dict[str, int], available: int) -> None:
    if sum(parts.values()) > available:
        detail = "; ".join(
            f"{readable(size)} for {name}" for name, size in sorted(parts.items(), key=lambda p: -p[1])
        )
        raise UsageError(
            f"these settings need about {readable(sum(parts.values()))} of memory, "
            f"and there is {readable(available)}: {detail}"
        )


def host_memory() -> int:
    """The least of the machine's memory and the limits of this process's cgroup and those above it.

    Slurm limits a job's group, some levels above a task's. A container sees its own group as the root.
    """

    def read(path: str) -> str:
        try:
            return Path(path).read_text().strip()
        except OSError:
            return ""

    groups = {}
    for line in read("/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        groups.update(dict.fromkeys(controllers.split(","), group))
    limits = [psutil.virtual_memory().total]
    for controller, pattern in _CGROUP_LIMITS.items():
        own = Path(groups.get(controller, "/"))
        texts = [read(pattern.format(group)) for group in (own, *own.parents)]
        limits += [int(text) for text in texts if text.isdigit()]
    return min(limits)


def readable(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"
