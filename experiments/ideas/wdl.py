"""A win-draw-loss head, from which the value comes too, in one forward pass."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from optax import softmax_cross_entropy_with_integer_labels as cross_entropy

from agents import AlphaZero, Head, NetworkSettings


class WdlNet(nn.Module):
    num_actions: int
    settings: NetworkSettings

    @nn.compact
    def __call__(self, views: Array, training: bool) -> tuple[Array, Array, dict[str, Array]]:
        x = views.astype(float)
        for _ in range(2 * self.settings.blocks + 1):
            x = nn.relu(nn.Conv(self.settings.channels, (3, 3))(x))
        x = x.reshape(len(x), -1)
        wdl = nn.Dense(3)(x)  # The logits of a loss, a draw and a win.
        return nn.Dense(self.num_actions)(x), nn.softmax(wdl) @ jnp.arange(-1.0, 2), {"wdl": wdl}


class Wdl(AlphaZero):
    wdl_weight: float = 1.0

    def heads(self) -> dict[str, Head]:
        wdl = Head(lambda b: jnp.sign(jnp.array(b.result)).astype(int) + 1, cross_entropy, self.wdl_weight)
        return super().heads() | {"wdl": wdl}
