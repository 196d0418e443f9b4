"""AlphaZero: search makes the targets, and the network learns them. https://arxiv.org/abs/1712.01815"""

import dataclasses
import functools
from typing import ClassVar, NamedTuple, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from agents.agent import Agent, NetworkAgent, evaluator, unsearched
from agents.cache import choice
from agents.cache.evaluation import Cached, store_for
from agents.games import Game, advance
from agents.learning import held_out, optimiser, replay, resigning
from agents.learning.heads import Head, head_losses, ownership
from agents.learning.lanes import fresh_games, play_lanes
from agents.learning.learner import BATCH_AXIS, Learner, LearnerState, Tally
from agents.learning.network import Params, forward
from agents.learning.replay import Examples, Labels, Position, weighted_mean
from agents.search import Analysis, Evaluate, SearchSettings, blank_memory, fold_in, mask, search, search_on
from agents.settings import SettingError
from envs.base import choose
from envs.compiler.platforms import accelerated

_OWNERS = 2**30  # Folded into a key, and far from any number that `move` would fold in.


class Experience(NamedTuple):
    """Every leaf starts with the lanes. Those of `window` and `labels` go on with its slots, oldest first."""

    games: Game
    window: Position
    labels: Labels


@dataclasses.dataclass(frozen=True, eq=False)
class _Cache:
    """One generation's cache, and whose answers it holds. A subclass may search with other weights too."""

    network: nn.Module
    params: Params
    evaluate: Cached

    def serves(self, learner: Learner, params: Params) -> bool:
        return params is self.params and learner.network is self.network and learner.env is self.evaluate.env


class AlphaZero(Learner):
    """Self-play with search, a window of replay, and a loss on the policy, the value and any further heads.

    Attributes:
      keeps_states: whether replay keeps each position's `Game`, as `experience.window.game`, for reanalysis
        or to start games from.
      keeps_actions: whether it keeps the move that was played, which is then `batch.action`.
    """

    _cache: _Cache | None = struct.field(pytree_node=False, default=None, repr=False, kw_only=True)

    keeps_states: ClassVar[bool] = False
    keeps_actions: ClassVar[bool] = False
    ignores: ClassVar[tuple[str, ...]] = ("search_free.",)

    def initialise(self, key: Array, params: Params | None = None) -> LearnerState:
        if getattr(getattr(self.network, "settings", None), "moves_left", False):
            raise SettingError("network.moves_left is for the learner search_free")
        network_key, games_key = jax.random.split(key)
        keys = jax.random.split(games_key, self.self_play_settings.games)
        games = self._with_memory(fresh_games(self.env, self.self_play_settings, keys))
        if params is None:
            params = self.fresh_params(network_key)
        length = self.window_length

        def first_move() -> Position:
            """Only its shapes count, so our own is spared the second that tracing a search takes."""
            if type(self).move is not AlphaZero.move:
                return self.move(params, games, keys)[1]
            logits, values = evaluator(self.env, self.network, params)(keys, games.state)
            return self._play(games, unsearched(logits.argmax(-1), logits, values), values < -1)[1]

        position = jax.eval_shape(first_move)
        window = jax.tree.map(lambda x: jnp.zeros((len(keys), length, *x.shape[1:]), x.dtype), position)
        experience = Experience(games, window, self._label(window))
        if type(self).start_games is not Learner.start_games:
            experience = experience._replace(games=self._restart(experience, keys))
        return LearnerState(params, optimiser.start(self.training_settings, params), experience)

    def move(self, params: Params, games: Game, keys: Array) -> tuple[Game, Position]:
        """The self-play step: search every game, play the move, and note what there is to learn.

        `games` and `keys` are [lanes], as is what it returns.
        """
        given = self.env, self.cached_evaluator(params), self.search, keys, games.state, games.moves
        decision, memory = (search(*given), None) if games.memory is None else search_on(*given, games.memory)
        return self._play(games._replace(memory=memory), decision.analysis, decision.blunder)

    def cached_evaluator(self, params: Params) -> Evaluate:
        """`agents.evaluator`, which goes through self-play's cache if that is on and has these parameters."""
        if self._cache and self._cache.serves(self, params):
            return self._cache.evaluate
        return evaluator(self.env, self.network, params)

    def cache_rows(self, params: Params) -> int:
        settings = self.self_play_settings
        lanes = settings.games // self.mesh.size
        if settings.cache == "on" or (settings.cache == "auto" and self._cache_pays(params, lanes)):
            return choice.rows_for(self.env, self.search, lanes, settings.moves)
        return 0

    def _cache_pays(self, params: Params, lanes: int) -> bool:
        """A subclass's own `move` may search under `vmap`, where no cache works."""
        if type(self).move is not AlphaZero.move:
            return False
        flops = choice.network_flops(self.env, self.network, params)
        moves = choice.USUAL_REPEATS * self.self_play_settings.moves
        return choice.pays(self.search, lanes, moves, flops, self._accelerated)

    @property
    def _accelerated(self) -> bool:
        return accelerated(self.mesh.devices.flat[0])

    def _with_cache(self, params: Params, lanes: int) -> Self:
        if not (rows := self.cache_rows(params)):
            return self
        evaluate, store = evaluator(self.env, self.network, params), store_for(self.env, rows, lanes)
        cached = Cached(self.env, evaluate, store, self._accelerated)
        return self.replace(_cache=_Cache(self.network, params, cached))

    def heads(self) -> dict[str, Head]:
        """What is learnt besides the policy and the value, by the name of the network's output.

        Each loss becomes the metric NAME_loss.
        """
        owners = jax.eval_shape(lambda: self.env.ownership(self.env.init(jax.random.key(0))))
        return {} if owners is None else {"ownership": ownership(self.training_settings.ownership_weight)}

    def archived_games(self, experience: Experience, keys: Array) -> Game:
        """[lanes]: a position drawn from each lane's own replay, or a new game while that is empty."""
        if experience.window.game is None:
            raise SettingError(
                f"{type(self).__name__} needs keeps_states = True, to draw positions from replay"
            )
        filled = experience.window.legal.any(-1)
        slots = jax.vmap(jax.random.categorical)(keys, mask(jnp.zeros(filled.shape), filled))
        drawn = jax.tree.map(lambda x: x[jnp.arange(len(keys)), slots], experience.window.game)
        return jax.vmap(choose)(filled.any(1), drawn, fresh_games(self.env, self.self_play_settings, keys))

    def _with_memory(self, games: Game) -> Game:
        memory = blank_memory(self.env, self.search, games.state)
        return games._replace(memory=memory if jax.tree.leaves(memory) else None)

    def _restart(self, experience: Experience, keys: Array) -> Game:
        games = self.restart_games(experience, keys)
        return self._with_memory(games._replace(opening=games.moves))

    def _play(self, games: Game, found: Analysis, blunder: Array) -> tuple[Game, Position]:
        env, states, before = self.env, games.state, games._replace(memory=None)
        games = jax.vmap(functools.partial(advance, env))(games, found.action)
        player = jax.vmap(env.current_player)(states)
        observations = jax.vmap(env.observe)(states)
        finals = {
            name: jax.vmap(head.final)(games.state) for name, head in self.heads().items() if head.final
        }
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
            finals=finals or None,
            game=before if self.keeps_states else None,
            action=found.action if self.keeps_actions else None,
        )

    def idle_settings(self) -> dict[str, str]:
        if not (finals := self._final_heads()):
            return {}
        why = f"the head {finals[0]!r} learns from a game's last state"
        return {f"self_play.{name}": why for name in ("resign", "resign_threshold", "played_out_share")}

    def _final_heads(self) -> list[str]:
        return [name for name, head in self.heads().items() if head.final]

    def _resigns(self) -> bool:
        return self.self_play_settings.resign and not self._final_heads()

    def _plays_out(self, lanes: int) -> Array:
        """bool[lanes], for this device's."""
        first = 0 if self.mesh.size == 1 else jax.lax.axis_index(BATCH_AXIS) * lanes
        return resigning.plays_out(first + jnp.arange(lanes), self.self_play_settings.played_out_share)

    def _move_or_resign(self, params: Params, games: Game, keys: Array) -> tuple[Game, Position]:
        settings = self.self_play_settings
        after, position = self.move(params, games, keys)
        to_the_end = self._plays_out(len(keys))
        owners, keys = None, fold_in(keys, _OWNERS)
        if "ownership" in self.heads():
            observations = jax.vmap(self.env.observe)(games.state)
            owners = forward(self.env, self.network, params, observations, True, keys).heads.get("ownership")
        worst = jnp.where(to_the_end, -jnp.inf, -settings.resign_threshold)
        return after, resigning.resigned(position, worst, owners, keys)

    def self_play(self, params: Params, experience: Experience, keys: Array) -> tuple[Experience, Tally]:
        settings, moves = self.self_play_settings, self.self_play_settings.moves
        player = self._with_cache(params, len(keys))
        move = functools.partial(player._move_or_resign if self._resigns() else player.move, params)
        start = functools.partial(self._restart, experience)
        games, latest, tally = play_lanes(self.env, settings, move, experience.games, keys, start)
        window = replay.append(experience.window, latest)
        labels = self._label(window)

        just_ended = window.legal.any(-1) & (labels.end >= labels.end.shape[1] - moves)
        evaluations = tally.positions * (self.search.most_simulations + 1)
        tally = tally._replace(
            evaluations=evaluations,
            labelled=just_ended.sum(1),
            dropped=(just_ended & labels.dropped).sum(1),
            cache_hits=player._cache.evaluate.store.hits[...].clip(0, evaluations) if player._cache else None,
        )
        if self._resigns():
            ends = jnp.where(just_ended & self._plays_out(len(keys))[:, None], labels.end, -1)
            would, wrongly = jax.vmap(resigning.would_resign, (0, 0, None))(
                window, ends, -settings.resign_threshold
            )
            tally = tally._replace(would_resign=would, would_resign_wrongly=wrongly)
        return Experience(games, window, labels), tally

    def loss(self, params: Params, batch: Examples) -> tuple[Array, tuple[Params, dict[str, Array]]]:
        """Cross-entropy to the search's policy over the legal moves + value_weight * (v - target)^2.

        Each of the `heads` adds its weight * its loss. Returns the loss, and (params, losses by name).
        """
        logits, values, outputs, params = forward(
            self.env, self.network, params, batch.observation, True, batch.keys, _by_point(self.heads())
        )
        return self._total(logits, optax.squared_error(values, batch.value), outputs, params, batch)

    def _total(
        self, logits: Array, value_errors: Array, outputs: dict[str, Array], params: Params, batch: Examples
    ) -> tuple[Array, tuple[Params, dict[str, Array]]]:
        settings, heads = self.training_settings, self.heads()
        log_policy = jnp.where(batch.legal, jax.nn.log_softmax(mask(logits, batch.legal)), 0)
        losses = {
            "policy_loss": weighted_mean(-(batch.policy * log_policy).sum(-1), batch.policy_weight),
            "value_loss": weighted_mean(value_errors, batch.value_weight),
        }
        loss = losses["policy_loss"] + settings.value_weight * losses["value_loss"]
        for name, head_loss in head_losses(heads, outputs, batch).items():
            losses[f"{name}_loss"] = head_loss
            loss += heads[name].weight * head_loss
        return loss, (params, {"loss": loss} | losses)

    def update(self, state: LearnerState, key: Array) -> tuple[LearnerState, dict[str, Array]]:
        sample = functools.partial(replay.sample, by_point=_by_point(self.heads()))
        batch = self.draw_batch(sample, key, state.experience.window, state.experience.labels)
        return self.descend(state, self.loss, batch)

    def agent(self, params: Params, search: SearchSettings) -> Agent:
        return NetworkAgent(env=self.env, network=self.network, params=params, search=search)

    def _label(self, window: Position) -> Labels:
        settings = self.training_settings
        return jax.vmap(replay.label, (0, None, None))(window, settings.td_lambda, settings.discount)


def _by_point(heads: dict[str, Head]) -> list[str]:
    return [name for name, head in heads.items() if head.by_point]
