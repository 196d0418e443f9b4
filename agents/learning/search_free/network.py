"""HexHex's network."""

import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from agents.learning.network import NetworkSettings
from envs import Env


class RatingNet(nn.Module):
    """Views [B, ...] to (logits [B, A], and with `settings.moves_left` the log of the moves left [B, A]).

    A convolution, `settings.blocks` layers of swish(x + batchnorm(conv(x))), a convolution to one
    channel, and a bias for each action. A game that draws a border has its board cut back to size by
    the first convolution.
    """

    num_actions: int
    settings: NetworkSettings
    env: Env

    @nn.compact
    def __call__(self, views: Array, training: bool = False) -> tuple[Array, Array | None]:
        channels, dtype = self.settings.channels, jnp.dtype(self.settings.dtype)
        bordered = self.env.bordered(views)
        x = (views if bordered is None else bordered).astype(dtype)
        x = x if x.ndim == 4 else x.reshape(len(x), 1, 1, -1)
        kernel = (min(3, x.shape[1]), min(3, x.shape[2]))
        x = nn.Conv(
            channels, kernel, padding="SAME" if bordered is None else "VALID", dtype=dtype, name="stem"
        )(x)
        for layer in range(self.settings.blocks):
            y = nn.Conv(channels, kernel, use_bias=False, dtype=dtype, name=f"layer{layer}")(x)
            x = nn.swish(x + nn.BatchNorm(not training, momentum=0.9, dtype=dtype, name=f"norm{layer}")(y))

        points = math.prod(x.shape[1:3])
        start = nn.initializers.variance_scaling(0.01, "fan_in", "uniform")
        options: dict[str, Any] = {"use_bias": False, "dtype": dtype, "kernel_init": start}

        def head(name: str, actions: int) -> Array:
            if actions in (points, points + 1):
                output = nn.Conv(1, kernel, name=name, **options)(x).reshape(len(x), -1)
            else:
                output = nn.Dense(actions, name=name, **options)(x.reshape(len(x), -1))
            if output.shape[1] < actions:  # A pass is rated from the whole board.
                extra = nn.Dense(1, name=f"{name}_off_board", **options)(x.mean((1, 2)))
                output = jnp.concatenate([output, extra], -1)
            return output.astype(jnp.float32) + self.param(f"{name}_bias", nn.initializers.zeros, actions)

        logits = head("ratings", self.num_actions - self.env.has_swap)
        logits = jnp.pad(logits, ((0, 0), (0, int(self.env.has_swap))))  # `rate` derives the swap's.
        return logits, head("moves_left", self.num_actions) if self.settings.moves_left else None
