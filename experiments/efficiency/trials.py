"""Ways to learn faster that paid elsewhere, each as a component of its own."""

import dataclasses
from typing import Any, ClassVar, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from agents import AlphaZero, Experience, Head, LearnerState, NetworkSettings, Tally, evaluator, forward
from agents.games import Game, advance, random_action
from agents.learning import replay
from agents.learning.network import Params
from agents.learning.replay import Examples, Position, weighted_mean
from agents.search import fold_in, mask, search
from envs.base import choose

Loss = tuple[Array, tuple[Params, dict[str, Array]]]


class PlayoutCap(AlphaZero):
    """A quarter of the moves get twice the simulations, and only they are learnt from. The rest get two.

    All lanes take the same kind of move, so that none waits for another.
    """

    def move(self, params: Params, games: Game, keys: Array) -> tuple[Game, Position]:
        def searched(simulations: int, learnt: bool) -> tuple[Game, Position]:
            considered = min(self.search.considered_moves * 2, simulations)
            search = dataclasses.replace(self.search, simulations=simulations, considered_moves=considered)
            after, position = AlphaZero.move(self.replace(search=search), params, games, keys)
            return after, position._replace(learnable=position.learnable & learnt)

        full = jax.random.bernoulli(fold_in(keys, 99)[0], 0.25)
        return jax.lax.cond(
            full, lambda: searched(2 * self.search.simulations, True), lambda: searched(2, False)
        )

    def self_play(self, params: Params, experience: Experience, keys: Array) -> tuple[Experience, Tally]:
        """It counts the evaluations that a move takes on average."""
        experience, tally = super().self_play(params, experience, keys)
        four_moves = (2 * self.search.simulations + 1) + 3 * (2 + 1)
        return experience, tally._replace(evaluations=tally.positions * four_moves // 4)


class EarlierStarts(AlphaZero):
    """Half of the games branch, by one random move, from the position in the next lane."""

    def move(self, params: Params, games: Game, keys: Array) -> tuple[Game, Position]:
        def branched(game: Game, other: Game, key: Array) -> Game:
            whether, which = jax.random.split(key)
            other = advance(self.env, other, random_action(self.env, which, other.state))
            taken = (game.moves == game.opening) & jax.random.bernoulli(whether)
            return choose(
                taken & ~self.env.is_terminal(other.state), other._replace(opening=other.moves), game
            )

        others = jax.tree.map(lambda x: jnp.roll(x, 1, 0), games)
        return super().move(params, jax.vmap(branched)(games, others, fold_in(keys, 99)), keys)


class ScoreTarget(AlphaZero):
    """The owners that the network predicts must also add up to the final margin."""

    def loss(self, params: Params, batch: Examples) -> Loss:
        loss, (after, losses) = super().loss(params, batch)
        owners = forward(self.env, self.network, params, batch.observation, training=True).heads["ownership"]
        assert owners is not None and batch.ownership is not None
        error = (jnp.tanh(owners / 2) - batch.ownership).mean(-1)
        score_loss = weighted_mean(optax.huber_loss(error, delta=0.25), batch.value_weight)
        loss += 4 * score_loss
        return loss, (after, losses | {"loss": loss, "score_loss": score_loss})


class Node(NamedTuple):
    observation: Array
    value: Array  # the search's, for the node's mover


class TreeTargets(AlphaZero):
    """Each position brings one more value to learn: that of a node below it which was searched further.

    The node rides in replay where a learner's saved games would.
    """

    examples_per_draw: ClassVar[int] = 2

    def move(self, params: Params, games: Game, keys: Array) -> tuple[Game, Position]:
        evaluate = evaluator(self.env, self.network, params)
        tree: Any
        found, blunder, tree = search(self.env, evaluate, self.search, keys, games.state, games.moves)
        searched = (tree.node_visits > 1) & (tree.node_visits < tree.node_visits[:, :1])
        drawn = jax.vmap(jax.random.categorical)(fold_in(keys, 99), mask(jnp.zeros(searched.shape), searched))
        at = jnp.arange(len(keys)), jnp.where(searched.any(1), drawn, 0)
        states, values = jax.tree.map(lambda x: x[at], (tree.embeddings, tree.node_values))
        over = jax.vmap(self.env.is_terminal)(states)
        states, values = jax.vmap(choose)(over, (games.state, found.value), (states, values))
        node: Any = Node(jax.vmap(lambda state: replay.store(self.env.observe(state)))(states), values)
        after, position = self._play(games, found, blunder)
        return after, position._replace(game=node)

    def update(self, state: LearnerState, key: Array) -> tuple[LearnerState, dict[str, Array]]:
        _, window, labels = state.experience
        roots = self.draw_batch(replay.sample, key, window, labels)
        below = window._replace(observation=window.game.observation), labels._replace(value=window.game.value)
        nodes = self.draw_batch(replay.sample, jax.random.fold_in(key, 1), *below)

        def loss(params: Params, batches: tuple[Examples, Examples]) -> Loss:
            (total, (after, losses)), nodes = self.loss(params, batches[0]), batches[1]
            values = forward(self.env, self.network, params, nodes.observation, True).values
            error = weighted_mean(optax.squared_error(values, nodes.value), nodes.value_weight)
            total += self.training_settings.value_weight * error
            return total, (after, losses | {"loss": total, "tree_loss": error})

        return self.descend(state, loss, (roots, nodes))


class WinningChain(AlphaZero):
    """Hex: the network's `ownership` learns which cells end up joined to the winner's first edge."""

    weight: float = 4.0

    def heads(self) -> dict[str, Head]:
        def chain(state: Any) -> Array:
            env: Any = self.env
            return env.grid.unpack(state.other_reach)  # The last mover's.

        def target(batch: Examples) -> Array:
            assert batch.finals is not None and batch.result is not None
            return (1 + batch.finals["ownership"] * batch.result[:, None]) / 2

        def loss(logits: Array, share: Array) -> Array:
            return optax.sigmoid_binary_cross_entropy(logits, share).mean(-1)

        return {"ownership": Head(target, loss, self.weight, chain, by_point=True)}


class Dense(nn.Module):
    """boardlaw's network: `settings.blocks` fully connected residual layers of `settings.channels`."""

    num_actions: int
    settings: NetworkSettings

    @nn.compact
    def __call__(self, views: Array, training: bool = False) -> tuple[Array, Array]:
        width, he = self.settings.channels, nn.initializers.he_uniform()
        x = nn.Dense(width, kernel_init=he, name="stem")(views.reshape(len(views), -1).astype(jnp.float32))
        for block in range(self.settings.blocks):
            gate = self.param(f"gate{block}", nn.initializers.constant(0.2), ())
            x += gate * nn.Dense(width, kernel_init=he, name=f"block{block}")(nn.relu(x))
        small = nn.initializers.variance_scaling(0.01, "fan_in", "uniform")
        logits = nn.Dense(self.num_actions, kernel_init=small, name="actions")(nn.relu(x))
        return logits, jnp.tanh(nn.Dense(1, kernel_init=small, name="value")(nn.relu(x))[:, 0])
