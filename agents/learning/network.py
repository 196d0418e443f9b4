"""A residual network with policy and value heads, and how any network is applied to a game."""

import math
from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple

import flax.errors
import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from agents.search import mask
from agents.settings import SettingError
from agents.settings.learning import NetworkSettings
from envs import Env, State

Params = Any
"""A network's Flax variables, as a plain nested dict."""


def global_pool(x: Array) -> Array:
    """[B, H, W, C] to [B, 2C]: each channel's mean and maximum over the board."""
    return jnp.concatenate([x.mean((1, 2)), x.max((1, 2))], -1)


class ResNet(nn.Module):
    """Observations [B, ...] to (logits [B, A], values [B] in [-1, 1]).

    Every second block adds a bias computed from the whole board, as in KataGo. Blocks start as the
    identity, which lets the network train without normalisation. An observation that is not
    [rows, columns, planes] is treated as a board of one point. In training it also predicts who will
    own each point.
    """

    num_actions: int
    settings: NetworkSettings

    rates_moves: ClassVar[bool] = False

    @nn.compact
    def __call__(self, observations: Array, training: bool = False) -> tuple[Any, ...]:
        channels, dtype = self.settings.channels, jnp.dtype(self.settings.dtype)
        x = observations.astype(dtype)
        x = x if x.ndim == 4 else x.reshape(len(x), 1, 1, -1)
        kernel = (min(3, x.shape[1]), min(3, x.shape[2]))
        he, zeros = nn.initializers.he_uniform(), nn.initializers.zeros

        def convolve(x: Array, name: str, init: Any = he) -> Array:
            return nn.Conv(channels, kernel, dtype=dtype, kernel_init=init, name=name)(x)

        def dense(x: Array, features: int, name: str, init: Any = he) -> Array:
            return nn.Dense(features, dtype=dtype, kernel_init=init, name=name)(x)

        x = convolve(x, "stem")
        for block in range(self.settings.blocks):
            y = convolve(nn.relu(x), f"block{block}_a")
            if block % 2:
                y += dense(global_pool(nn.relu(y)), channels, f"block{block}_pool", zeros)[:, None, None]
            x += convolve(nn.relu(y), f"block{block}_b", zeros)
        x = nn.relu(x)

        small = nn.initializers.variance_scaling(0.01, "fan_in", "uniform")
        summary = nn.relu(dense(global_pool(x), 2 * channels, "summary"))
        value = dense(summary, 1, "value", small)[:, 0]
        off_board = self.num_actions - math.prod(x.shape[1:3])
        by_point = off_board in (0, 1)  # An action for each point, and perhaps a pass or swap.

        def for_actions(prefix: str) -> Array:
            if not by_point:
                return dense(x.reshape(len(x), -1), self.num_actions, f"{prefix}actions", small)
            points = nn.Dense(1, use_bias=False, dtype=dtype, kernel_init=small, name=f"{prefix}points")(x)
            others = [dense(summary, 1, f"{prefix}off_board", small)] if off_board else []
            return jnp.concatenate([points.reshape(len(x), -1), *others], -1)

        logits = for_actions("")
        if by_point:
            self.sow("intermediates", "ownership", dense(x, 1, "owners", small).reshape(len(x), -1))
        outputs = logits.astype(jnp.float32), jnp.tanh(value.astype(jnp.float32))
        if self.rates_moves:  # The value's layer gives what a position's moves have in common.
            rated = (value[:, None] + for_actions("q_")).astype(jnp.float32)
            return *outputs, {"action_values": jnp.tanh(rated)}
        return outputs

    @nn.nowrap
    def for_search(self, params: Params) -> Params:
        """Parameters that give the same results, in the layers' own dtype.

        A GPU would otherwise convert each weight again in every simulation. Any network may have this method.
        """
        if type(self).__call__ is not ResNet.__call__:  # Its layers may compute in other types.
            return params
        return jax.tree.map(lambda x: x.astype(self.settings.dtype), params)


class Outputs(NamedTuple):
    """What a network says of a batch B of positions, in the game's own order of its A actions.

    Attributes:
      logits: [B, A].
      values: [B], in [-1, 1], for the player to move.
      heads: any further outputs, by name.
      params: with the batch statistics updated, in training.
    """

    logits: Array
    values: Array
    heads: dict[str, Array]
    params: Params


def shown(env: Env, network: nn.Module, observations: Array) -> tuple[Array, Array | None]:
    """What a network is given for observations [B, ...], and each action's index in it if that differs."""
    views, indices = jax.vmap(env.canonical)(observations)
    if not getattr(getattr(network, "settings", None), "extra_planes", False):
        return views, indices
    if (planes := env.extra_planes(views)) is None:
        raise SettingError(
            f"network.extra_planes needs a game with a method of that name, and {env} has none"
        )
    return jnp.concatenate([views, planes], -1), indices


def call(
    network: nn.Module, params: Params, views: Array, training: bool, keys: Array | None
) -> tuple[tuple[Any, ...], dict[str, Array], Params]:
    """A network's first two outputs, its named ones, and its parameters afterwards."""
    mutable = ["intermediates", "batch_stats"] if training else []
    rngs = None if keys is None else keys[0]
    try:
        outputs, collections = network.apply(params, views, training, mutable=mutable, rngs=rngs)
    except flax.errors.InvalidRngError:
        raise SettingError(
            "this network draws random numbers, as dropout does: it must do so only in training, and a loss "
            "of your own must pass keys=batch.keys"
        ) from None
    changed: dict[str, Any] = dict(collections)
    sown = {
        name: found[-1] for name, found in changed.pop("intermediates", {}).items() if type(found) is tuple
    }
    return outputs[:2], sown | dict(*outputs[2:]), {**params, **changed}


def forward(
    env: Env,
    network: nn.Module,
    params: Params,
    observations: Array,
    training: bool = False,
    keys: Array | None = None,
    by_point: Collection[str] = ("ownership",),
) -> Outputs:
    """Applies a network to observations [B, ...] through the game's canonical view, as a loss does.

    Args:
      training: whether batch statistics are updated, and dropout is on.
      keys: [B], for a network that draws random numbers in training.
      by_point: the heads with an entry for each point, which are put back into the game's order too.
    """
    views, indices = shown(env, network, observations)
    (logits, values), heads, params = call(network, params, views, training, keys)
    if values is None or values.ndim != 1:
        raise SettingError(
            "this network has no value head: set learner to search_free, or network.name to resnet"
        )
    if logits.shape != (len(views), env.num_actions):
        raise SettingError(
            f"the network's logits must have the shape [B, {env.num_actions}], not {logits.shape}"
        )

    def in_order(output: Array) -> Array:
        return output if indices is None else jnp.take_along_axis(output, indices[:, : output.shape[1]], -1)

    heads = {name: (in_order(x) if name in by_point else x).astype(jnp.float32) for name, x in heads.items()}
    return Outputs(in_order(logits).astype(jnp.float32), values.astype(jnp.float32), heads, params)


def apply_network(
    env: Env, network: nn.Module, params: Params, states: State, by_point: Collection[str] = ("ownership",)
) -> Outputs:
    """The network's outputs for a batch of states, with the logit ILLEGAL for illegal moves.

    Use this, or an agent's `analyze`, and never `network.apply` on observations: a network learns from the
    game's canonical view, which in Hex is transposed for White.

    Args:
      states: [B].
      by_point: the heads with an entry for each point.
    """
    outputs = forward(env, network, params, jax.vmap(env.observe)(states), by_point=by_point)
    return outputs._replace(logits=mask(outputs.logits, jax.vmap(env.legal_action_mask)(states)))
