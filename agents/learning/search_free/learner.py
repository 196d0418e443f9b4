"""Self-play by softmax over the ratings, and a loss on the move that was played."""

import dataclasses
import functools
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from agents.agent import Agent
from agents.games import Game, advance, random_action
from agents.learning import held_out, optimiser
from agents.learning.lanes import fresh_games, play_lanes
from agents.learning.learner import Learner, LearnerState, Tally
from agents.learning.network import Params
from agents.learning.replay import append, store, weighted_mean
from agents.learning.search_free import replay
from agents.learning.search_free.agent import RatingAgent, best_move, half_turn, rate
from agents.learning.search_free.replay import Examples, Labels, Move
from agents.search import SearchSettings
from agents.search.loop import fold_in, mask
from agents.settings import SettingError
from agents.settings.learning import SearchFreeSettings


class Experience(NamedTuple):
    games: Game
    window: Move
    labels: Labels


class SearchFree(Learner, kw_only=True):
    """HexHex's learner: the network rates each move, and self-play samples from those ratings.

    https://github.com/harbecke/HexHex

    Attributes:
      search_free: its settings.
    """

    search_free: SearchFreeSettings = struct.field(default_factory=SearchFreeSettings)

    agent_options: ClassVar[tuple[str, ...]] = ("certainty", "rotation")
    ignores: ClassVar[tuple[str, ...]] = (
        "search.",
        "self_play.cache",
        "self_play.resign",
        "self_play.played_out_share",
        "training.value_weight",
        "training.ownership_weight",
        "training.discount",
    )
    labels_by: ClassVar[tuple[str, ...]] = (
        "search_free.length_penalty",
        "search_free.opening_label",
        "training.td_lambda",
    )

    def initialise(self, key: Array, params: Params | None = None) -> LearnerState:
        """The window starts full of random play, and its last games carry on into the first generation."""
        env, settings = self.env, self.self_play_settings
        network_key, games_key = jax.random.split(key)
        params = self.fresh_params(network_key) if params is None else params

        def random_move(games: Game, keys: Array) -> tuple[Game, Move]:
            nothing = jnp.zeros(len(keys))
            actions = jax.vmap(functools.partial(random_action, env))(keys, games.state)
            return self._play(games, actions, nothing, nothing)

        keys = jax.random.split(games_key, settings.games)
        games = fresh_games(env, settings, keys)
        whole = dataclasses.replace(settings, moves=self.window_length)
        jax.eval_shape(self.move, params, games, keys)  # Refuses an unsuitable network now.
        games, window, _ = play_lanes(env, whole, random_move, games, fold_in(keys, 1))
        experience = Experience(games, window, self._label(window, td_lambda=1.0))
        return LearnerState(params, optimiser.start(self.training_settings, params), experience)

    def move(self, params: Params, games: Game, keys: Array) -> tuple[Game, Move]:
        """The self-play step: draw from softmax(logits / T), where T = temperature * decay^(moves made)."""
        env, settings = self.env, self.search_free
        legal = jax.vmap(env.legal_action_mask)(games.state)
        ratings = rate(env, self.network, params, jax.vmap(env.observe)(games.state), self._rotates)
        temperature = settings.temperature * settings.temperature_decay**games.moves
        logits = jnp.where((settings.uniform_first_move & (games.moves == 0))[:, None], 0, ratings.logits)
        logits = mask(logits, legal)
        # Inverting the cumulative weights takes one random number a game, not one a move.
        gaps = logits - logits.max(-1, keepdims=True)
        weights = jnp.cumsum(legal * jnp.exp(gaps / jnp.maximum(temperature, 1e-20)[:, None]), -1)
        drawn = jax.vmap(jax.random.uniform)(keys) * weights[:, -1]
        actions = jnp.argmax((weights > drawn[:, None]) | (weights == weights[:, -1:]), -1)

        valued = legal.at[:, -1].set(False) if env.has_swap and self._by_reply else legal
        value, moves_left = jnp.tanh(mask(ratings.logits, valued).max(-1) / 2), jnp.zeros(len(keys))
        if ratings.moves_left is not None:  # A winner is taken to hurry, and a loser to hold out.
            hurried = best_move(ratings, legal, settings.certainty)[:, None]
            shortest = jnp.take_along_axis(ratings.moves_left, hurried, -1)[:, 0]
            moves_left = jnp.exp(jnp.where(value > 0, shortest, mask(ratings.moves_left, legal).max(-1)))
        return self._play(games, actions, value, jnp.minimum(moves_left, env.max_steps))

    def self_play(self, params: Params, experience: Experience, keys: Array) -> tuple[Experience, Tally]:
        settings, move = self.self_play_settings, functools.partial(self.move, params)
        start = functools.partial(self.restart_games, experience)
        games, latest, tally = play_lanes(self.env, settings, move, experience.games, keys, start)
        window = append(experience.window, latest)
        # Only the games that were in flight, and the new ones, need labels.
        first = experience.games.opening - experience.games.moves
        waiting = jnp.arange(-self.env.max_steps, settings.moves) >= first[:, None]
        tail = jax.tree.map(lambda x: x[:, -waiting.shape[1] :], window)
        fresh = self._label(tail, self.training_settings.td_lambda)

        def relabel(old: Array, new: Array) -> Array:
            shifted, start = jnp.roll(old, -settings.moves, 1), -new.shape[1]
            return shifted.at[:, start:].set(jnp.where(waiting, new, shifted[:, start:]))

        labels = jax.tree.map(relabel, experience.labels, fresh)
        evaluations = tally.positions * self.views
        tally = tally._replace(evaluations=evaluations, labelled=(waiting & fresh.usable).sum(1))
        return Experience(games, window, labels), tally

    def loss(self, params: Params, batch: Examples) -> tuple[Array, tuple[Params, dict[str, Array]]]:
        """l1_weight * |p - label| + cross_entropy_weight * H(label, p), where p is the played move's chance.

        If moves left are predicted, moves_left_weight * the absolute error of their logarithm is added.
        """
        settings, labels = self.search_free, batch.labels
        ratings = rate(self.env, self.network, params, batch.observation, self._rotates, True, batch.keys)

        def played(output: Array) -> Array:
            return jnp.take_along_axis(output, batch.action[:, None], -1)[:, 0]

        logit = played(ratings.logits)
        errors = {
            "l1_loss": abs(jax.nn.sigmoid(logit) - labels.chance),
            "cross_entropy_loss": optax.sigmoid_binary_cross_entropy(logit, labels.chance),
        }
        loss = errors["value_loss"] = (
            settings.l1_weight * errors["l1_loss"]
            + settings.cross_entropy_weight * errors["cross_entropy_loss"]
        )
        if ratings.moves_left is not None:
            errors["moves_left_loss"] = abs(played(ratings.moves_left) - jnp.log(labels.moves_left))
            loss += settings.moves_left_weight * errors["moves_left_loss"]
        losses = {
            name: weighted_mean(each, labels.usable) for name, each in ({"loss": loss} | errors).items()
        }
        return losses["loss"], (ratings.params, losses)

    def update(self, state: LearnerState, key: Array) -> tuple[LearnerState, dict[str, Array]]:
        batch = self.draw_batch(replay.sample, key, state.experience.window, state.experience.labels)
        return self.descend(state, self.loss, batch)

    def search_to_win(self) -> SearchSettings:
        return dataclasses.replace(self.search.to_win(), simulations=0)

    def agent(self, params: Params, search: SearchSettings) -> Agent:
        settings = self.search_free
        return RatingAgent(
            env=self.env,
            network=self.network,
            params=params,
            search=search,
            rotate=settings.rotation != "never",
            certainty=settings.certainty,
            opens_evenly=self._by_reply,
        )

    def for_agent(self, **options: Any) -> Self:
        if "certainty" in options and not self.network.settings.moves_left:
            raise SettingError("certainty needs a network that was trained with network.moves_left")
        return super().for_agent(**options)

    @property
    def views(self) -> int:
        return 2 if self._rotates and half_turn(self.env) else 1

    @property
    def _rotates(self) -> bool:
        return self.search_free.rotation == "always"

    @property
    def _by_reply(self) -> bool:
        return self.search_free.opening_label == "reply"

    def _play(self, games: Game, actions: Array, value: Array, moves_left: Array) -> tuple[Game, Move]:
        env = self.env
        observations, player = jax.vmap(env.observe)(games.state), jax.vmap(env.current_player)(games.state)
        games = jax.vmap(functools.partial(advance, env))(games, actions)
        return games, Move(
            observation=jax.vmap(store)(observations),
            action=actions,
            player=player.astype(jnp.int8),
            value=jnp.where(player == 0, value, -value).astype(jnp.float16),
            moves_left=moves_left.astype(jnp.float16),
            learnable=~held_out.contains(env, self.held_out, observations),
            ended=jax.vmap(env.is_terminal)(games.state),
            result=jax.vmap(env.rewards)(games.state)[:, 0].astype(jnp.float16),
        )

    def _label(self, moves: Move, td_lambda: float) -> Labels:
        labels = jax.vmap(replay.label, (0, None, None))(moves, self.search_free.length_penalty, td_lambda)
        if not self._by_reply:
            return labels
        # A first stone learns what it is worth to its owner, whoever the swap makes that.
        start = store(self.env.observe(self.env.init(jax.random.key(0))))
        return jax.vmap(replay.by_reply)(moves, labels, (moves.observation == start).all(-1))
