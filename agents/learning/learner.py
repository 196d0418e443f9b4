"""What the generation loop asks of a way of learning."""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, ClassVar, NamedTuple, Self

import flax.linen as nn
import jax
from flax import struct
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from agents.agent import Agent
from agents.component import Component
from agents.games import Game
from agents.learning import optimiser, schedules
from agents.learning.lanes import Holes, Tally, fresh_games
from agents.learning.network import Params, shown
from agents.search import SearchSettings
from agents.search.loop import fold_in
from agents.settings import changed
from agents.settings.learning import SearchFreeSettings, SelfPlaySettings, TrainingSettings
from agents.settings.records import ruled_fields
from envs import Env

BATCH_AXIS = "batch"
"""The name of the mesh's one axis."""
_HOLES = 2**30  # Folded into a key, and far from any number that `start_games` would fold in.

jax.tree_util.register_dataclass(SelfPlaySettings)
jax.tree_util.register_dataclass(SearchFreeSettings)


class LearnerState(NamedTuple):
    """All that a run needs to go on.

    Attributes:
      params: what plays. Every generation's are kept.
      training: the optimiser's side; the same on every device.
      experience: games in flight and replay. Every leaf starts with the lane axis, which is sharded.
    """

    params: Params
    training: Any
    experience: Any


class Learner(Component, kw_only=True):
    """Four pure functions and the settings that they read. A subclass's own fields are settings too.

    Attributes:
      env: the game.
      network: a Flax module.
      search: the settings of the table `search`, and likewise the next two.
      held_out: the fingerprints of positions that must not be learnt from; see `agents.learning.held_out`.
      holes: where the last attack found mistakes, for `self_play.exploit_starts`.
      schedules: by a setting's dotted name, float[2, points]: generations, and its value in each.
      mesh: the devices, along the one axis BATCH_AXIS.
      agent_options: those of its settings that may be changed when its agent is loaded.
      ignores: how the dotted names begin of the settings that have no effect on it.
      labels_by: the settings that its replay's labels were made with for good, if it labels a game only once.
    """

    env: Env = struct.field(pytree_node=False)
    network: nn.Module = struct.field(pytree_node=False)
    search: SearchSettings
    self_play_settings: SelfPlaySettings
    training_settings: TrainingSettings
    held_out: Array | None = None
    holes: Holes | None = None
    schedules: dict[str, Array] | None = None
    mesh: Mesh = struct.field(pytree_node=False)

    agent_options: ClassVar[tuple[str, ...]] = ()
    ignores: ClassVar[tuple[str, ...]] = ()
    labels_by: ClassVar[tuple[str, ...]] = ()

    def initialise(self, key: Array, params: Params | None = None) -> LearnerState:
        """A fresh state, around these parameters if a fork brings them."""
        raise NotImplementedError

    def self_play(self, params: Params, experience: Any, keys: Array) -> tuple[Any, Tally]:
        """One generation of play in one device's lanes, with keys [lanes]."""
        raise NotImplementedError

    def update(self, state: LearnerState, key: Array) -> tuple[LearnerState, dict[str, Array]]:
        """One step of learning, and its losses by name, `loss` among them. Experience stays as it is."""
        raise NotImplementedError

    def agent(self, params: Params, search: SearchSettings) -> Agent:
        """What acts with these parameters."""
        raise NotImplementedError

    def start_games(self, experience: Any, keys: Array) -> Game:
        """The game with which each lane would restart, [lanes], given the last generation's experience.

        None may be over. Its moves so far count as an opening, and are not learnt from.
        """
        return fresh_games(self.env, self.self_play_settings, keys)

    def restart_games(self, experience: Any, keys: Array) -> Game:
        """`start_games`, with the share `self_play.exploit_starts` of them taken from `holes` instead."""
        games = self.start_games(experience, keys)
        if self.holes is None:
            return games
        return self.holes.mixed_into(games, self.self_play_settings.exploit_starts, fold_in(keys, _HOLES))

    def at(self, generation: Array | int) -> Self:
        """With each scheduled setting at its value in this generation, which may be traced."""
        return schedules.applied(self, generation)

    def for_agent(self, **options: Any) -> Self:
        """With these of its `agent_options` changed, each in the record of settings that has it."""
        changes = {}
        for name, record in vars(self).items():
            if is_dataclass(record) and (own := options.keys() & ruled_fields(record)):
                changes[name] = changed(record, **{option: options[option] for option in own})
        return self.replace(**changes)

    def search_to_win(self) -> SearchSettings:
        """What its agent searches with, unless told otherwise."""
        return self.search.to_win()

    def idle_settings(self) -> dict[str, str]:
        """Why each of these settings has no effect on it, by dotted name, where `ignores` cannot tell."""
        return {}

    def fresh_params(self, key: Array) -> Params:
        """The network's untrained Flax variables."""
        views, _ = shown(self.env, self.network, self.env.observe(self.env.init(key))[None])
        return self.network.init(key, views, False)

    def cache_rows(self, params: Params) -> int:
        """The answers that each device's cache keeps in self-play, or 0. `params` may be mere shapes."""
        return 0

    @property
    def views(self) -> int:
        """How many times the network sees each position that it plays or learns from."""
        return 1

    @property
    def window_length(self) -> int:
        """However short the window, it holds the whole of any game that ends in the newest generation."""
        moves = self.self_play_settings.moves
        return max(self.training_settings.window * moves, moves + self.env.max_steps)

    def draw_batch(self, sample: Callable[..., Any], key: Array, window: Any, labels: Any) -> Any:
        """A batch by `sample(env, key, window, labels, size, augment)`, such as `replay.sample`.

        With `training.sampling` at `device`, each device draws its share from its own lanes, so that no
        position travels. One device has nothing to share out, and draws the same batch either way.
        """
        settings, devices = self.training_settings, self.mesh.size
        if settings.sampling == "global" or devices == 1:
            return sample(self.env, key, window, labels, settings.batch_size, settings.symmetries)

        def share(key: Array, window: Any, labels: Any) -> Any:
            key = jax.random.fold_in(key, jax.lax.axis_index(BATCH_AXIS))
            return sample(self.env, key, window, labels, settings.batch_size // devices, settings.symmetries)

        lanes = PartitionSpec(BATCH_AXIS)
        return jax.shard_map(
            share, mesh=self.mesh, in_specs=(PartitionSpec(), lanes, lanes), out_specs=lanes, check_vma=False
        )(key, window, labels)

    def descend(
        self, state: LearnerState, loss: Callable[[Params, Any], Any], batch: Any
    ) -> tuple[LearnerState, dict[str, Array]]:
        """One step down `loss(params, batch)`, which gives (loss, (params, losses by name))."""
        settings, (averaged, training, experience) = self.training_settings, state
        gradient, (params, losses) = jax.grad(
            lambda weights: loss({**training.params, "params": weights}, self.spread(batch)), has_aux=True
        )(training.params["params"])
        training = optimiser.step(settings, training._replace(params=params), gradient)
        return LearnerState(optimiser.average(settings, averaged, training), training, experience), losses

    def spread(self, batch: Any) -> Any:
        """Splits a batch over the devices by its first axis."""
        if self.mesh.size == 1:  # So a population may place its members as it likes.
            return batch
        return jax.lax.with_sharding_constraint(batch, NamedSharding(self.mesh, PartitionSpec(BATCH_AXIS)))
