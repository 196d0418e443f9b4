"""Heads: what a network learns to predict besides its policy and value. B is the batch."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import optax
from jax import Array

from agents.learning.replay import Examples, weighted_mean
from agents.settings import SettingError
from envs import State


class Head(NamedTuple):
    """A named output's target and loss. The network returns such outputs in a dict, after its values.

    Attributes:
      target: a batch of `Examples` to what the output should be, [B, ...].
      loss: (output, target) to each example's loss, [B].
      weight: beside the policy's loss.
      final: one game's last state to something to keep of it, which is then `batch.finals[name]`.
      by_point: whether the output and `final` are [points]: one entry for each of the game's first so many
        actions. They then follow the canonical view and the symmetries.
      optional: whether a network may lack the output.
    """

    target: Callable[[Examples], Array]
    loss: Callable[[Array, Array], Array]
    weight: Array | float = 1.0
    final: Callable[[State], Array] | None = None
    by_point: bool = False
    optional: bool = False


def ownership(weight: Array | float) -> Head:
    """KataGo's: the cross-entropy to each point's final owner, from logits of the mover ending up with it."""

    def target(batch: Examples) -> Array:
        assert batch.ownership is not None
        return (batch.ownership + 1) / 2

    def loss(logits: Array, share: Array) -> Array:
        return optax.sigmoid_binary_cross_entropy(logits, share).mean(-1)

    return Head(target, loss, weight, by_point=True, optional=True)


def head_losses(heads: Mapping[str, Head], outputs: Mapping[str, Array], batch: Examples) -> dict[str, Array]:
    """The mean loss of each head that the network has, over the examples whose game's result counts."""
    losses = {}
    for name, head in heads.items():
        if name in ("policy", "value"):
            raise SettingError(f"a head cannot be called {name}, which is one of ours")
        if name not in outputs and not head.optional:
            raise SettingError(
                f"the network has no head {name!r}: it must return (logits, values, {{{name!r}: ...}})"
            )
        if name in outputs:
            each = head.loss(outputs[name], head.target(batch))
            if each.shape != batch.value.shape:
                raise SettingError(f"the loss of the head {name!r} must have the shape [B], not {each.shape}")
            losses[name] = weighted_mean(each, batch.value_weight)
    return losses
