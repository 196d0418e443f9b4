"""Three ways to learn faster that paid elsewhere, each as a learner of its own."""

import dataclasses

import jax
import jax.numpy as jnp
import optax
from jax import Array

from agents.alphazero import AlphaZero
from agents.games import Game, advance, random_action
from agents.network import Params, predict
from agents.replay import Examples, Position, weighted_mean
from agents.search.loop import fold_in
from envs.base import choose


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

    def loss(self, params: Params, batch: Examples) -> tuple[Array, tuple[Params, dict[str, Array]]]:
        loss, (after, losses) = super().loss(params, batch)
        owners = predict(self.env, self.network, params, batch.observation, training=True).ownership
        assert owners is not None and batch.ownership is not None
        error = (jnp.tanh(owners / 2) - batch.ownership).mean(-1)
        score_loss = weighted_mean(optax.huber_loss(error, delta=0.25), batch.value_weight)
        loss += 4 * score_loss
        return loss, (after, losses | {"loss": loss, "score_loss": score_loss})
