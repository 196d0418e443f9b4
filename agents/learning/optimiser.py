"""The optimiser, its schedule and the running average (EMA) of the weights."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from agents.component import Component
from agents.learning.network import Params
from agents.settings import built, setting
from agents.settings.learning import TrainingSettings

jax.tree_util.register_dataclass(TrainingSettings)


class Training(NamedTuple):
    """The weights that the gradient moves, and the optimiser's own state."""

    params: Params
    optimiser: optax.OptState
    updates: Array


def learning_rate(settings: TrainingSettings, updates: Array) -> Array:
    """optax's own schedules need their lengths while tracing, and these are traced."""
    rise = jnp.minimum(1, (updates + 1) / (settings.warmup_updates + 1))
    fallen = jnp.clip((updates - settings.warmup_updates) / settings.decay_updates, 0, 1)
    cosine = (1 + jnp.cos(jnp.pi * fallen)) / 2
    return (
        settings.learning_rate * rise * (settings.final_rate_share + (1 - settings.final_rate_share) * cosine)
    )


def _matrix_axes(weights: Array) -> optax.contrib.MuonDimensionNumbers | None:
    if weights.ndim < 2 or weights.shape[-1] == 1:
        return None
    return optax.contrib.MuonDimensionNumbers(tuple(range(weights.ndim - 1)), weights.ndim - 1)


class Optimiser(Component, kw_only=True):
    """Any optax optimiser with any schedule. Extend it, and name the class as `training.optimiser`.

    Attributes:
      settings: our own training settings. A subclass's fields are its own.
    """

    settings: TrainingSettings

    def schedule(self, updates: Array) -> Array:
        """The learning rate after so many updates, as optax's schedules give it. Ours is a cosine."""
        return learning_rate(self.settings, updates)

    def transformation(self, rate: Array) -> optax.GradientTransformation:
        """The optimiser at this learning rate. It is made for each update, and its state carries over."""
        raise NotImplementedError


class AdamW(Optimiser):
    """Adam with decoupled weight decay."""

    def transformation(self, rate: Array) -> optax.GradientTransformation:
        return optax.adamw(rate, weight_decay=self.settings.weight_decay)


class Muon(Optimiser):
    """Muon for matrices and kernels, and AdamW for biases and single outputs."""

    def transformation(self, rate: Array) -> optax.GradientTransformation:
        return optax.contrib.muon(
            rate,
            beta=0.9,
            weight_decay=self.settings.weight_decay,
            adam_weight_decay=self.settings.weight_decay,
            consistent_rms=0.2,  # Steps of AdamW's size, so that one rate serves both.
            muon_weight_dimension_numbers=lambda params: jax.tree.map(_matrix_axes, params),
        )


class Sgd(Optimiser):
    """SGD with Nesterov momentum. Weight decay is decoupled, as in AdamW, so the momentum never holds it.

    v = momentum * v + gradient, and then w -= rate * (gradient + momentum * v + weight_decay * w).
    """

    momentum: float = setting(0.9, "the share of the velocity that an update keeps", high=0.99999)

    def transformation(self, rate: Array) -> optax.GradientTransformation:
        return optax.chain(
            optax.trace(self.momentum, nesterov=True),
            optax.add_decayed_weights(self.settings.weight_decay),
            optax.scale_by_learning_rate(rate),
        )


def _transformation(settings: TrainingSettings, updates: Array) -> optax.GradientTransformation:
    optimiser: Optimiser = built(settings, "training.", settings=settings)
    return optimiser.transformation(optimiser.schedule(updates))


def start(settings: TrainingSettings, params: Params) -> Training:
    return Training(params, _transformation(settings, jnp.int32(0)).init(params["params"]), jnp.int32(0))


def step(settings: TrainingSettings, training: Training, gradient: Params) -> Training:
    weights = training.params["params"]
    change, optimiser = _transformation(settings, training.updates).update(
        gradient, training.optimiser, weights
    )
    params = {**training.params, "params": optax.apply_updates(weights, change)}
    return Training(params, optimiser, training.updates + 1)


def average(settings: TrainingSettings, averaged: Params, training: Training) -> Params:
    """Early on the average is shorter, so that it soon forgets the untrained weights."""
    decay = jnp.minimum(settings.averaging, training.updates / (training.updates + 9))
    return optax.incremental_update(training.params, averaged, 1 - decay)
