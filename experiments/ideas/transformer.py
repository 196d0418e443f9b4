"""A network: a transformer over the board's points, with dropout."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from agents import NetworkSettings


class Transformer(nn.Module):
    num_actions: int
    settings: NetworkSettings
    heads: int = 2
    dropout: float = 0.1

    @nn.compact
    def __call__(self, views: Array, training: bool) -> tuple[Array, Array]:
        width, drop = self.settings.channels, nn.Dropout(self.dropout, deterministic=not training)
        x = nn.Dense(width)(views.reshape(len(views), -1, views.shape[-1]).astype(float))
        x += self.param("places", nn.initializers.normal(0.1), x.shape[1:])
        for _ in range(self.settings.blocks):
            x += drop(nn.MultiHeadDotProductAttention(self.heads)(nn.LayerNorm()(x)))
            x += drop(nn.Dense(width)(nn.gelu(nn.Dense(2 * width)(nn.LayerNorm()(x)))))
        x = nn.LayerNorm()(x)
        off_board = nn.Dense(1)(x.mean(1))  # A pass or a swap, if the game has one.
        logits = jnp.concatenate([nn.Dense(1)(x)[..., 0], off_board], 1)[:, : self.num_actions]
        return logits, jnp.tanh(nn.Dense(1)(x.mean(1))[:, 0])
