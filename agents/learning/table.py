"""A table in place of the network: an entry for each position met, which no other position can move.

It neither generalises nor forgets, so what it still gets wrong is the doing of search and self-play alone.
"""

from typing import ClassVar, NoReturn

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from agents.learning import replay
from agents.learning.alphazero import AlphaZero
from agents.learning.heads import Head
from agents.learning.held_out import view_fingerprints
from agents.learning.learner import LearnerState
from agents.learning.network import Params, shown
from agents.learning.replay import Examples
from agents.settings import SettingError, setting
from agents.settings.learning import NetworkSettings
from envs.hashing import scramble

_PROBES, _EMPTY = 16, 0
_LEAST_PRIOR = 1e-6


class Table(nn.Module):
    """Views [B, ...] to (logits [B, A], values [B]): uniform and 0 for a position that has no entry.

    A position is known by a 32-bit hash, and lies in one of 16 slots that follow from it.
    """

    num_actions: int
    settings: NetworkSettings
    slots: int = setting(2**16, "positions that it has room for; keep it half empty", low=_PROBES, high=2**28)

    @nn.compact
    def __call__(self, views: Array, training: bool = False) -> tuple[Array, Array]:
        uniform = nn.initializers.constant(1 / self.num_actions)
        policy = self.param("policy", uniform, (self.slots, self.num_actions))
        value = self.param("value", nn.initializers.zeros, (self.slots,))
        owners = self.variable("slots", "owners", jnp.zeros, self.slots, jnp.uint32)
        slot = _find(jnp.asarray(owners.value), _names(views))
        prior = _without_gradient(jnp.asarray(policy)).at[slot].get(mode="fill", fill_value=1)
        return jnp.log(prior.clip(_LEAST_PRIOR)), jnp.asarray(value).at[slot].get(mode="fill", fill_value=0)


class Tabular(AlphaZero):
    """AlphaZero for a `Table`. Each position drawn from replay moves its own entry toward its targets."""

    step: float = setting(0.25, "the share of the way that one draw moves an entry", low=1e-6, high=1)

    ignores: ClassVar[tuple[str, ...]] = (
        *AlphaZero.ignores,
        *(f"network.{name}" for name in ("blocks", "channels", "dtype")),
        *(f"training.{name}" for name in ("optimiser", "learning_rate", "warmup_updates", "decay_updates")),
        *(f"training.{name}" for name in ("final_rate_share", "weight_decay", "averaging")),
        *(f"training.{name}" for name in ("value_weight", "ownership_weight")),
    )

    def initialise(self, key: Array, params: Params | None = None) -> LearnerState:
        if not isinstance(self.network, Table):
            raise SettingError("the learner agents:Tabular needs network.name to be agents:Table")
        return super().initialise(key, params)._replace(training=None)

    def heads(self) -> dict[str, Head]:
        return {}

    def update(self, state: LearnerState, key: Array) -> tuple[LearnerState, dict[str, Array]]:
        batch = self.draw_batch(replay.sample, key, state.experience.window, state.experience.labels)
        params = self.absorb(state.params, batch)
        filled = (params["slots"]["owners"] != _EMPTY).mean()
        return state._replace(params=params), self.loss(state.params, batch)[1][1] | {"table_filled": filled}

    def absorb(self, params: Params, batch: Examples) -> Params:
        """The table after this batch. A new position that finds no free slot is left out."""
        views, places = shown(self.env, self.network, batch.observation)
        policy = batch.policy if places is None else jnp.take_along_axis(batch.policy, places.argsort(), -1)
        names = _names(views)
        owners = _claim(jnp.asarray(params["slots"]["owners"]), jnp.where(batch.policy_weight, names, _EMPTY))
        slot, entries = _find(owners, names), params["params"]

        def moved(old: Array, targets: Array, counted: Array) -> Array:
            """n draws of one position move it 1 - (1 - step)^n of the way to their mean."""
            at = jnp.where(counted, slot, len(old))
            draws = jnp.zeros(len(old)).at[at].add(1, mode="drop")[slot].clip(1)
            shares = (1 - (1 - self.step) ** draws) / draws
            return old.at[at].add((shares * (targets - old[slot]).T).T, mode="drop")

        return {
            "params": {
                "policy": moved(jnp.asarray(entries["policy"]), policy, batch.policy_weight),
                "value": moved(jnp.asarray(entries["value"]), batch.value, batch.value_weight),
            },
            "slots": {"owners": owners},
        }


@jax.custom_jvp
def _without_gradient(entries: Array) -> Array:
    """Descent would claim no slot, and so learn nothing without a word."""
    return entries


@_without_gradient.defjvp
def _refuse_gradient(*_: object) -> NoReturn:
    raise SettingError("the network agents:Table does not learn by gradients: set learner to agents:Tabular")


def _names(views: Array) -> Array:
    return jnp.maximum(view_fingerprints(views), _EMPTY + 1)


def _candidates(names: Array, slots: int) -> Array:
    """int[B, probes]."""
    return ((scramble(names) % slots).astype(jnp.int32)[:, None] + jnp.arange(_PROBES)) % slots


def _find(owners: Array, names: Array) -> Array:
    """int[B]: each name's slot, or one past the last."""
    candidates = _candidates(names, len(owners))
    return jnp.where(owners[candidates] == names[:, None], candidates, len(owners)).min(-1)


def _claim(owners: Array, names: Array) -> Array:
    """Gives each new name its first free candidate. Of those that want the same one, the largest gets it."""

    def probe(carry: tuple[Array, Array], slot: Array) -> tuple[tuple[Array, Array], None]:
        owners, homeless = carry
        owners = owners.at[slot].max(jnp.where(owners[slot] == _EMPTY, homeless, _EMPTY))
        return (owners, jnp.where(owners[slot] == homeless, _EMPTY, homeless)), None

    return jax.lax.scan(probe, (owners, names), _candidates(names, len(owners)).T)[0][0]
