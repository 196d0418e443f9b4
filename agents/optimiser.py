"""The optimiser, its schedule and the running average of the weights."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from agents.network import Params
from agents.settings import setting, settings


@settings
class TrainingSettings:
    updates: int = setting(64, "updates a generation", low=1, high=1e6)
    updates_per_call: int = setting(1, "updates in one compiled call; keep 1 on a CPU", low=1, high=1e6)
    batch_size: int = setting(256, "positions an update", low=1, high=2**24)
    window: int = setting(8, "generations of self-play kept for replay", low=1, high=1e5)
    symmetries: bool = setting(True, "show each position under a random symmetry")
    optimiser: str = setting("muon", "muon (with AdamW for the heads), or adamw", choices=("muon", "adamw"))
    learning_rate: float = setting(0.003, "the peak rate", high=1e6)
    warmup_updates: int = setting(20, "updates in which the rate rises to its peak", traced=True)
    decay_updates: int = setting(10_000, "updates in which it then falls, by a cosine", low=1, traced=True)
    final_rate_share: float = setting(0.1, "the share of the peak rate that stays", high=1)
    weight_decay: float = setting(0.01, "decoupled weight decay", high=10)
    averaging: float = setting(
        0.0, "decay of the running average of weights that plays; 0: none", high=0.99999
    )
    value_weight: float = setting(1.0, "the value loss's weight beside the policy's", high=1000)
    ownership_weight: float = setting(0.0, "Go: that of predicting who ends up with each point", high=1000)
    td_lambda: float = setting(1.0, "1: the value target is the result; less mixes in search values", high=1)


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


def _transformation(settings: TrainingSettings, updates: Array) -> optax.GradientTransformation:
    rate = learning_rate(settings, updates)
    if settings.optimiser == "adamw":
        return optax.adamw(rate, weight_decay=settings.weight_decay)
    return optax.contrib.muon(
        rate,
        beta=0.9,
        weight_decay=settings.weight_decay,
        adam_weight_decay=settings.weight_decay,
        consistent_rms=0.2,  # Steps of AdamW's size, so that one rate serves both.
        muon_weight_dimension_numbers=lambda params: jax.tree.map(_matrix_axes, params),
    )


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
