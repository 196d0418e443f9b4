"""What a learner's work costs in the network's FLOPs, which is the same on every device.

A multiply-add of a matrix product or a convolution is two FLOPs, also where it meets the padding, and nothing
else counts. A backward pass is taken as twice the forward one. Nothing is compiled or run.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from jax import Array
from jax.ad_checkpoint import checkpoint_name
from jax.extend.core import JaxprEqn
from jax.sharding import Mesh

from agents.cache.choice import network_flops
from agents.learning.learner import BATCH_AXIS, Learner, LearnerState
from agents.learning.network import Params
from envs import Env
from envs.compiler.tracing import count_flops, result_size, sum_over_trace

_TAG = "FLOPs an entry: "


class FlopRates(NamedTuple):
    """The FLOPs of evaluating one position, and of one update."""

    evaluation: int
    update: int


def multiply_adds(env: Env, network: nn.Module, params: Params) -> int:
    """Those of evaluating one position, in the network's matrix products and convolutions, with padding."""
    return network_flops(env, network, params) // 2


def flop_rates(learner: Learner, like: LearnerState) -> FlopRates:
    """`like` has the shapes of its state. An update is traced, since it may call the network in any way."""
    key = jax.eval_shape(lambda: jax.random.key(0))
    evaluation = network_flops(learner.env, learner.network, jax.eval_shape(learner.fresh_params, key))
    one_device = Mesh(learner.mesh.devices.flat[:1], (BATCH_AXIS,))
    tagging = learner.replace(network=_Tagging(learner.network), mesh=one_device, schedules=None)
    return FlopRates(evaluation, sum_over_trace(_tagged_flops, type(learner).update, tagging, like, key))


@dataclasses.dataclass(frozen=True)
class _Tagging:
    """Stands in for a network, and tags each pass with its FLOPs, to tell them from an optimiser's."""

    network: nn.Module

    def __getattr__(self, name: str) -> Any:
        return getattr(self.network, name)

    def apply(self, *arguments: Any, **options: Any) -> Any:
        forward = functools.partial(self.network.apply, *arguments, **options)
        (logits, *others), structure = jax.tree.flatten(forward())
        return jax.tree.unflatten(structure, [_tag(logits, count_flops(forward)), *others])


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def _tag(logits: Array, flops: int) -> Array:
    """By the entry, so that it stays right under `vmap`."""
    return checkpoint_name(logits, f"{_TAG}{flops / logits.size}")


@_tag.defjvp
def _tag_with_backward_pass(flops: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return _tag(primals[0], 3 * flops), tangents[0]


def _tagged_flops(equation: JaxprEqn) -> int:
    name = str(equation.params.get("name"))
    return round(float(name.removeprefix(_TAG)) * result_size(equation)) if name.startswith(_TAG) else 0
