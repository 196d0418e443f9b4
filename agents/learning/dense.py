"""The fully connected network of Jones's "Scaling Scaling Laws with Board Games".

https://arxiv.org/abs/2104.03113
"""

import functools
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from agents.learning.network import Params
from agents.settings.learning import NetworkSettings
from envs import Env


class DenseResNet(nn.Module):
    """Flattened views, a linear layer, `blocks` times x + gate * linear(relu(x)), and linear heads.

    Each gate is one number that starts at 0 (ReZero). The outputs are those of `ResNet`.
    """

    num_actions: int
    settings: NetworkSettings
    env: Env

    rates_moves: ClassVar[bool] = False
    is_flat: ClassVar[bool] = True  # A layer has `channels` activations in all, and not for each point.

    @nn.compact
    def __call__(self, views: Array, training: bool = False) -> tuple[Any, ...]:
        channels, dtype = self.settings.channels, jnp.dtype(self.settings.dtype)
        linear = functools.partial(nn.Dense, channels, dtype=dtype, kernel_init=nn.initializers.he_uniform())
        x = linear(name="stem")(views.reshape(len(views), -1).astype(dtype))
        for block in range(self.settings.blocks):
            gate = self.param(f"block{block}_gate", nn.initializers.zeros, ())
            x += gate.astype(dtype) * linear(name=f"block{block}")(nn.relu(x))

        def head(name: str, size: int) -> Array:
            small = nn.initializers.variance_scaling(0.01, "fan_in", "uniform")
            return nn.Dense(size, dtype=dtype, kernel_init=small, name=name)(x).astype(jnp.float32)

        if points := _owned_points(self.env):
            self.sow("intermediates", "ownership", head("owners", points))
        logits, value = head("actions", self.num_actions), head("value", 1)
        heads = {}
        if self.rates_moves:
            heads["action_values"] = jnp.tanh(value + head("q_actions", self.num_actions))
        return logits, jnp.tanh(value[:, 0]), heads

    @nn.nowrap
    def for_search(self, params: Params) -> Params:
        """As in `ResNet`."""
        if type(self).__call__ is not DenseResNet.__call__:
            return params
        return jax.tree.map(lambda x: x.astype(self.settings.dtype), params)


@functools.cache
def _owned_points(env: Env) -> int:
    """0 in a game without ownership, where that head's weights would only blur the network's size."""
    owners = jax.eval_shape(lambda: env.ownership(env.init(jax.random.key(0))))
    return 0 if owners is None else owners.size
