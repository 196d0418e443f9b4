"""AlphaZero: search makes the targets, and the network learns them."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from agents import held_out, optimiser, replay
from agents.agent import Agent, NetworkAgent, evaluator, unsearched
from agents.games import Game, advance
from agents.lanes import fresh_games, play_lanes
from agents.learner import Learner, LearnerState, Tally
from agents.network import Params, predict
from agents.replay import Examples, Labels, Position, weighted_mean
from agents.search import Analysis, SearchSettings, search
from agents.search.loop import mask


class Experience(NamedTuple):
    games: Game
    window: Position
    labels: Labels


class AlphaZero(Learner):
    def initialise(self, key: Array, params: Params | None = None) -> LearnerState:
        network_key, games_key = jax.random.split(key)
        keys = jax.random.split(games_key, self.self_play_settings.games)
        games = fresh_games(self.env, self.self_play_settings, keys)
        params, length = self.fresh_params(network_key) if params is None else params, self.window_length

        def first_move() -> Position:
            """Only its shapes count, so our own is spared the second that tracing a search takes."""
            if type(self).move is not AlphaZero.move:
                return self.move(params, games, keys)[1]
            logits, values = evaluator(self.env, self.network, params)(keys, games.state)
            return self._play(games, unsearched(logits.argmax(-1), logits, values), values < -1)[1]

        position = jax.eval_shape(first_move)
        window = jax.tree.map(lambda x: jnp.zeros((len(keys), length, *x.shape[1:]), x.dtype), position)
        experience = Experience(games, window, self._label(window))
        return LearnerState(params, optimiser.start(self.training_settings, params), experience)

    def move(self, params: Params, games: Game, keys: Array) -> tuple[Game, Position]:
        """The self-play step: search every game, play the move, and note what there is to learn."""
        evaluate = evaluator(self.env, self.network, params)
        found, blunder, _ = search(self.env, evaluate, self.search, keys, games.state, games.moves)
        return self._play(games, found, blunder)

    def _play(self, games: Game, found: Analysis, blunder: Array) -> tuple[Game, Position]:
        env, states = self.env, games.state
        games = jax.vmap(functools.partial(advance, env))(games, found.action)
        player = jax.vmap(env.current_player)(states)
        observations = jax.vmap(env.observe)(states)
        return games, Position(
            observation=jax.vmap(replay.store)(observations),
            legal=jax.vmap(env.legal_action_mask)(states),
            policy=found.policy.astype(jnp.float16),
            value=jnp.where(player == 0, found.value, -found.value),
            player=player.astype(jnp.int8),
            blunder=blunder,
            learnable=~held_out.contains(env, self.held_out, observations),
            ended=jax.vmap(env.is_terminal)(games.state),
            result=jax.vmap(env.rewards)(games.state)[:, 0].astype(jnp.float32),
            ownership=jax.vmap(env.ownership)(games.state),
        )

    def self_play(self, params: Params, experience: Experience, keys: Array) -> tuple[Experience, Tally]:
        moves, move = self.self_play_settings.moves, functools.partial(self.move, params)
        games, latest, tally = play_lanes(self.env, self.self_play_settings, move, experience.games, keys)
        window = replay.append(experience.window, latest)
        labels = self._label(window)

        just_ended = window.legal.any(-1) & (labels.end >= labels.end.shape[1] - moves)
        tally = tally._replace(
            evaluations=tally.positions * (self.search.most_simulations + 1),
            labelled=just_ended.sum(1),
            dropped=(just_ended & labels.dropped).sum(1),
        )
        return Experience(games, window, labels), tally

    def loss(self, params: Params, batch: Examples) -> tuple[Array, tuple[Params, dict[str, Array]]]:
        """Cross-entropy to the search's policy over the legal moves + value_weight * (v - target)^2.

        In a game of territory, ownership_weight * the cross-entropy to each point's final owner is added.
        """
        settings = self.training_settings
        logits, values, ownership, params = predict(
            self.env, self.network, params, batch.observation, training=True
        )
        log_policy = jnp.where(batch.legal, jax.nn.log_softmax(mask(logits, batch.legal)), 0)
        losses = {
            "policy_loss": weighted_mean(-(batch.policy * log_policy).sum(-1), batch.policy_weight),
            "value_loss": weighted_mean(optax.squared_error(values, batch.value), batch.value_weight),
        }
        loss = losses["policy_loss"] + settings.value_weight * losses["value_loss"]
        if ownership is not None and batch.ownership is not None:
            errors = optax.sigmoid_binary_cross_entropy(ownership.astype(float), (batch.ownership + 1) / 2)
            losses["ownership_loss"] = weighted_mean(errors.mean(-1), batch.value_weight)
            loss += settings.ownership_weight * losses["ownership_loss"]
        return loss, (params, {"loss": loss} | losses)

    def update(self, state: LearnerState, key: Array) -> tuple[LearnerState, dict[str, Array]]:
        batch = self.draw_batch(replay.sample, key, state.experience.window, state.experience.labels)
        return self.descend(state, self.loss, batch)

    def agent(self, params: Params, search: SearchSettings) -> Agent:
        return NetworkAgent(env=self.env, network=self.network, params=params, search=search)

    def _label(self, window: Position) -> Labels:
        return jax.vmap(replay.label, (0, None))(window, self.training_settings.td_lambda)
