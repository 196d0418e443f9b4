"""A Flax NNX module behind the Linen interface that everything else calls.

Flax's own bridge leaves a module's mode alone, and gives variables with boxes and numbers for names, which
no checkpoint of ours can hold.
"""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import nnx
from jax import Array

from agents.settings import SettingError
from agents.settings.learning import NetworkSettings
from agents.settings.nnx_classes import arguments
from envs import Env


class NnxNetwork(nn.Module):
    """Each call makes the module anew and gives it the stored values. Under `jit` the making costs nothing.

    Its `nnx.Param`s are in `params` and its other variables in `batch_stats`, each under its dotted path.
    A plain array in it is a constant, and is not stored.
    """

    module_class: type
    num_actions: int
    settings: NetworkSettings
    env: Env

    @nn.compact
    def __call__(self, views: Array, training: bool = False) -> tuple[Any, ...]:
        module = self._made(views.shape[1:], self.make_rng() if self.is_initializing() else jax.random.key(0))
        statistics = []
        for path, variable in nnx.iter_graph(module):
            name = ".".join(map(str, path))
            if isinstance(variable, nnx.RngKey) and training:
                variable.set_raw_value(jax.random.split(self.make_rng(), variable.shape))
            elif isinstance(variable, nnx.Param):
                variable.set_raw_value(self.variable("params", name, _first_value, name, variable).value)
            elif isinstance(variable, nnx.Variable) and not isinstance(variable, nnx.RngState):
                stored = self.variable("batch_stats", name, _first_value, name, variable)
                variable.set_raw_value(stored.value)
                statistics.append((stored, variable))

        if training:
            module.train()
        else:
            module.eval()
        if self.is_initializing() and not training and _draws(module, views):
            raise SettingError(f"{self.settings.name} may draw random numbers only in training")
        outputs = module(views, training)
        if training:
            for stored, variable in statistics:
                stored.value = variable.get_raw_value()
        return outputs

    @nn.nowrap
    def _made(self, view_shape: tuple[int, ...], key: Array) -> Any:
        supplied = {"num_actions": self.num_actions, "settings": self.settings, "env": self.env}
        values = supplied | {"view_shape": view_shape, "rngs": nnx.Rngs(key)} | dict(self.settings.own.values)
        names = [name for name in arguments(self.module_class) if name.lower() in values]
        return self.module_class(**{name: values[name.lower()] for name in names})


def _first_value(name: str, variable: nnx.Variable) -> Array:
    value = jnp.asarray(variable.get_raw_value())
    if not jnp.issubdtype(value.dtype, jnp.floating):
        raise SettingError(
            f"the network's variable {name} must hold floats, since variables are averaged: if it never "
            "changes, make it a plain array"
        )
    return value


def _draws(module: Any, views: Array) -> bool:
    """Whether it draws outside training. That would give the same numbers in every call, without an error."""
    graph, state = nnx.split(module)
    program = jax.make_jaxpr(lambda state: nnx.merge(graph, state)(views, False))(state)
    return "random_bits" in str(program)
