"""KLENT: a policy and a value for every move, improved in closed form and without search."""

import dataclasses
from typing import ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from agents.agent import Agent, SearchingAgent, unsearched
from agents.games import Game
from agents.learning.alphazero import AlphaZero, Experience
from agents.learning.lanes import Tally
from agents.learning.network import Outputs, Params, ResNet, forward
from agents.learning.replay import Examples, Labels, Position
from agents.search import Analysis, SearchSettings, mask
from agents.settings import SettingError, setting
from envs import Env, State

_Q = "action_values"


class ActionValueNet(ResNet):
    """A `ResNet` with the further output `action_values`, [B, A] in [-1, 1]."""

    rates_moves: ClassVar[bool] = True


class Improved(NamedTuple):
    """Attributes:
    logits: [B, A], of the improved policy, masked.
    values: [B], the mean action value under that policy.
    """

    logits: Array
    values: Array


def improve(logits: Array, action_values: Array, legal: Array, entropy: float, kl: float) -> Improved:
    """The policy with the most mean Q + entropy * its entropy - kl * its divergence from softmax(logits)."""
    improved = mask((action_values + kl * logits) / (entropy + kl), legal)
    return Improved(improved, (jax.nn.softmax(improved) * action_values * legal).sum(-1))


def _outputs(
    env: Env, network: nn.Module, params: Params, observations: Array, keys: Array | None = None
) -> Outputs:
    """With `keys`, it is training."""
    found = forward(env, network, params, observations, keys is not None, keys, (_Q, "ownership"))
    if _Q not in found.heads or found.heads[_Q].shape != found.logits.shape:
        raise SettingError(
            f"the learner agents:Klent needs a network with the output {_Q}, of the shape [B, actions]: "
            "set network.name to agents:ActionValueNet"
        )
    return found


class KlentAgent(SearchingAgent, kw_only=True):
    """It plays the improved policy's top move. Given simulations, it searches with the network's policy."""

    entropy: float
    kl: float

    def look(self, keys: Array, states: State) -> Analysis:
        legal = jax.vmap(self.env.legal_action_mask)(states)
        logits, _, heads, _ = _outputs(
            self.env, self.network, self.params, jax.vmap(self.env.observe)(states)
        )
        better = improve(logits, heads[_Q], legal, self.entropy, self.kl)
        found = unsearched(better.logits.argmax(-1), jax.nn.softmax(better.logits), better.values)
        prior = jax.nn.softmax(mask(logits, legal))
        return found._replace(prior=prior, values=jnp.where(legal, heads[_Q], jnp.nan))

    def evaluate(self, keys: Array, states: State) -> tuple[Array, Array]:
        found = self.look(keys, states)
        return jnp.log(jnp.maximum(found.prior, 1e-30)), found.value


class Klent(AlphaZero):
    """Self-play samples the improved policy. The policy learns that, and a played move's Q its return."""

    entropy: float = setting(0.03, "alpha: the weight of the improved policy's entropy", low=1e-6, high=100)
    kl: float = setting(0.1, "beta: that of its divergence from the network's policy", high=100)

    keeps_actions: ClassVar[bool] = True
    ignores: ClassVar[tuple[str, ...]] = ("search.", "search_free.", "self_play.cache")

    def move(self, params: Params, games: Game, keys: Array) -> tuple[Game, Position]:
        found = self.agent(params, self.search_to_win()).decide(keys, games.state, games.moves)
        actions = jax.vmap(jax.random.categorical)(keys, jnp.log(found.policy))
        return self._play(games, found._replace(action=actions), jnp.zeros(len(keys), bool))

    def cache_rows(self, params: Params) -> int:
        return 0

    def self_play(self, params: Params, experience: Experience, keys: Array) -> tuple[Experience, Tally]:
        experience, tally = super().self_play(params, experience, keys)
        return experience, tally._replace(evaluations=tally.positions)

    def loss(self, params: Params, batch: Examples) -> tuple[Array, tuple[Params, dict[str, Array]]]:
        """Cross-entropy to the improved policy + value_weight * (the played move's Q - its return)^2."""
        assert batch.action is not None
        logits, _, outputs, params = _outputs(self.env, self.network, params, batch.observation, batch.keys)
        played = jnp.take_along_axis(outputs[_Q], batch.action[:, None], -1)[:, 0]
        return self._total(logits, optax.squared_error(played, batch.value), outputs, params, batch)

    def search_to_win(self) -> SearchSettings:
        return dataclasses.replace(self.search.to_win(), simulations=0)

    def agent(self, params: Params, search: SearchSettings) -> Agent:
        return KlentAgent(
            env=self.env, network=self.network, params=params, search=search, entropy=self.entropy, kl=self.kl
        )

    def _with_memory(self, games: Game) -> Game:
        return games

    def _label(self, window: Position) -> Labels:
        """A move's return is the value target of the position that it leads to, or the result."""
        labels, side = super()._label(window), 1 - 2 * window.player
        following = jnp.where(window.ended, window.result, jnp.roll(labels.value * side, -1, 1))
        return labels._replace(value=following * side)
