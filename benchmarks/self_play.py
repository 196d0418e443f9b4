"""Self-play, replay and labels included, beside the network's forward pass alone, which is its limit.

The forward pass gets ready-made batches of the same size, in one loop with the same compiler options.
Self-play has no evaluation cache here, which cache.py measures.
Our Go has a trained model and positions of up to 40 moves, so that its trees are as deep as real ones.
"""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
from baseline import Baseline, PgxGo
from jax import Array
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from measuring import Program, Row, emit, take_turns

import gibbszero as gz
from agents.learning import generation
from agents.learning.network import Params
from gibbszero.assembly import build_learner
from gibbszero.evaluation.grading.examiner import Examiner
from gibbszero.runs.model_files import read_model
from gibbszero.training.programs import compiler_options

if __name__ == "__main__":
    jax.config.update("jax_num_cpu_devices", 2)  # So that the search uses a second core too.

KEY = jax.random.key(0)
GO_MODEL = Path(__file__).with_name("go7-plain")
"""Trained, so that its trees are as deep as a real run's, and without planes that the peer lacks."""


class SelfPlay(Program):
    """Each call goes on with the games of the last."""

    def run(self) -> Any:
        learner, params, experience, key = self.arguments
        experience, tally = self.compiled(*self.arguments)
        self.arguments = learner, params, experience, key
        return experience, tally


def forward(network: nn.Module, params: Params, views: Array) -> Any:
    return jax.lax.map(lambda batch: network.apply(params, batch, False), views)


def forward_pass(
    network: nn.Module,
    params: Params,
    shape: tuple[int, ...],
    options: Any = None,
    devices: Sequence[jax.Device] = (),
) -> Program:
    """`shape` is [calls, batch, ...], and the batch is split over the devices as self-play's is."""
    mesh, lanes = Mesh(devices or jax.devices(), ("lanes",)), PartitionSpec(None, "lanes")
    everywhere = jax.device_put(params, NamedSharding(mesh, PartitionSpec()))
    views = jax.device_put(jax.random.bernoulli(KEY, 0.3, shape), NamedSharding(mesh, lanes))
    split = jax.shard_map(
        functools.partial(forward, network),
        mesh=mesh,
        in_specs=(PartitionSpec(), lanes),
        out_specs=lanes,
        check_vma=False,
    )
    return Program(split, everywhere, views, options=options)


def self_play_and_limit(
    config: gz.Config, devices: Sequence[jax.Device], model: Path | None = None
) -> tuple[Program, Program, int]:
    """Self-play, the forward passes in it, and the evaluations that each of the two makes in a call."""
    learner, options = build_learner(config, devices), compiler_options(devices[0].platform)
    learner = learner.replace(held_out=Examiner(config).held_out())
    trained = read_model(model)[1] if model else None
    begun = build_learner(config.replace({"self_play.random_opening": 40}), devices) if model else learner
    params, _, experience = generation.initialise(begun, KEY, trained)
    play = SelfPlay(generation.self_play, learner, params, experience, KEY, options=options)
    calls = config.self_play.moves * (learner.search_to_win().simulations + 1)
    evaluations = int(play.run()[1].evaluations.sum())
    shape = (calls, evaluations // calls, *config.game.observation_shape)
    return play, forward_pass(learner.network, params, shape, options, devices), evaluations


def ours(name: str, config: gz.Config, repeats: int, model: Path | None = None) -> Row:
    *programs, evaluations = self_play_and_limit(config, jax.devices(), model)
    playing, alone = (figure.rate(evaluations) for figure in take_turns(programs, repeats))
    return Row(f"Self-play, {name}", "evaluations/s", playing, "Forward pass", alone)


def go_config() -> gz.Config:
    return gz.load_config(GO_MODEL / "config.toml")


def baseline(simulations: int, games: int, moves: int, repeats: int) -> Row:
    recipe = Baseline(PgxGo(), go_config().network, simulations, games, moves)
    params, shape = (
        recipe.fresh_params(KEY),
        (moves * (simulations + 1), games, *recipe.env.observation_shape),
    )
    programs = [Program(jax.jit(recipe.self_play), params, KEY), forward_pass(recipe.network, params, shape)]
    playing, alone = (figure.rate(shape[0] * games) for figure in take_turns(programs, repeats))
    name = f"The baseline's self-play, Go 7x7, {simulations} simulations"
    return Row(name, "evaluations/s", playing, "Its forward pass", alone)


def rows() -> Iterator[Row]:
    for simulations, games, moves in ((32, 256, 2), (400, 64, 1)):
        changes = {
            "search": {"simulations": simulations, "considered_moves": 16},
            "self_play": {"games": games, "moves": moves, "cache": "off"},
        }
        name = f"Go 7x7, {simulations} simulations, batch {games}"
        yield ours(name, go_config().replace(changes), 15, GO_MODEL)
        yield baseline(simulations, games, moves, repeats=5)
    for name in ("hex5-value", "hex7-value"):
        yield ours(f"`{name}`", gz.preset(name, {"self_play.moves": 8}), repeats=15)


if __name__ == "__main__":
    emit(rows)
