"""An optimiser: SGD with momentum and clipping, on one of optax's schedules."""

import optax
from jax import Array

from agents import Optimiser


class ClippedSgd(Optimiser):
    clip: float = 1.0
    momentum: float = 0.9
    half_life: int = 2000  # In updates.

    def schedule(self, updates: Array) -> Array:
        return self.settings.learning_rate * optax.exponential_decay(1.0, self.half_life, 0.5)(updates)

    def transformation(self, rate: Array) -> optax.GradientTransformation:
        return optax.chain(optax.clip_by_global_norm(self.clip), optax.sgd(rate, self.momentum))
