"""A config's two programs, compiled for a GPU, and what they would cost there."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
from jax.sharding import Mesh

from agents.cache.choice import network_flops
from agents.learning import lanes
from agents.learning.learner import BATCH_AXIS, Learner, LearnerState
from agents.search import loop
from envs.limits import Rule, check_value
from gibbszero.assembly import build_learner, state_shapes
from gibbszero.choices import MOST_MEMBERS
from gibbszero.config.settings import Config
from gibbszero.errors import UsageError
from gibbszero.hardware import compiling, memory
from gibbszero.training.compiled.gpus import OPTIONS, absent_devices, find_gpu
from gibbszero.training.compiled.hlo import Counts, Module
from gibbszero.training.programs import lowered


@dataclasses.dataclass(frozen=True)
class Costs:
    """Memory is in bytes on each card. Counts are of one card's work.

    Attributes:
      population: the runs that train side by side, shared out over the cards.
      capacity: what the card has. JAX takes 75% of it unless told otherwise.
      memory: the most that a generation holds, by the compiler's plan.
      estimate: the same from shapes alone, by which `train` refuses a run.
      simulation: of one turn of the search's loop; None without a search.
      move: of one move in all lanes; None for a learner that does not use agents.learning.lanes.
      update: of one update, with its share of the call that holds it.
      cache_setting: `self_play.cache`.
      cache: whether self-play then has its evaluation cache on this card.
      network_flops: of one position's forward pass, in its matrix products and convolutions.
      generation_flops: the network's, in all runs' self-play and updates. An update counts as three passes.
      texts: the compiler's final text of `self_play` and `update`.
    """

    gpu: str
    devices: int
    population: int
    capacity: int
    memory: int
    estimate: int
    simulation: Counts | None
    move: Counts | None
    update: Counts
    cache_setting: str
    cache: bool
    network_flops: float
    generation_flops: float
    texts: dict[str, str] = dataclasses.field(repr=False)


def compile_for(config: Config, gpu: str = "h100", devices: int = 1, population: int = 1) -> Costs:
    """Needs JAX's CUDA build, but no card or driver, and runs nothing.

    One run is split over the cards. Each member of a larger population keeps to one card.
    """
    card, config = find_gpu(gpu), config.completed()
    config.refuse_faulty_classes()
    population = check_value("the population", population, Rule(int, 1, MOST_MEMBERS), UsageError)
    if population > 1 and population % max(devices, 1):
        raise UsageError(
            f"the population must be 1, or a multiple of the number of devices ({devices}), not {population}"
        )
    cards = absent_devices(card, devices)
    members = population // devices if population > 1 else None
    learner = build_learner(config, cards[:1] if members else cards)
    _refuse_absurd(memory.parts(config, learner), card.memory * devices)
    here = learner.replace(mesh=Mesh(jax.local_devices(backend="cpu")[:1], (BATCH_AXIS,)))
    state = state_shapes(here)
    needs = memory.parts(config, learner, state)
    _refuse_absurd(needs, card.memory * devices)

    programs = _compile(learner, state, population, cards)
    texts = {name: program.as_text() or "" for name, program in programs.items()}
    play, update = Module(texts["self_play"]), Module(texts["update"])
    calls = config.training.updates_per_call
    flops = float(network_flops(here.env, here.network, jax.eval_shape(here.fresh_params, jax.random.key(0))))
    return Costs(
        gpu=card.name,
        devices=devices,
        population=population,
        capacity=card.memory,
        memory=_peak(programs),
        estimate=sum(needs.values()) * (members or 1) // learner.mesh.size,
        simulation=play.one_turn(loop.SCOPE),
        move=play.one_turn(lanes.SCOPE),
        update=Counts(*(-(-count // calls) for count in update.whole())),
        cache_setting=config.self_play.cache,
        cache=bool(learner.cache_rows(state.params)),
        network_flops=flops,
        generation_flops=flops * population * _passes(config, learner),
        texts=texts,
    )


def _refuse_absurd(needs: dict[str, int], capacity: int) -> None:
    """What is far past the cards' memory could make the compiler itself fail."""
    if sum(needs.values()) > 4 * capacity:
        memory.require_at_most(needs, capacity)


def _compile(
    learner: Learner, state: LearnerState, population: int, cards: Sequence[Any]
) -> dict[str, jax.stages.Compiled]:
    with compiling.uncached(), ThreadPoolExecutor(2) as threads:  # No program loads without its card.
        programs = lowered(learner, state, cards, population)
        play, update = threads.map(lambda program: program.compile(OPTIONS), programs)
    return {"self_play": play, "update": update}


def _peak(programs: dict[str, jax.stages.Compiled]) -> int:
    """The state that a generation starts from stays until it is saved, which may be after the updates."""
    play, update = (programs[name].memory_analysis() for name in ("self_play", "update"))
    if play is None or update is None:
        raise UsageError("this build of JAX does not tell a program's memory")
    playing = play.output_size_in_bytes + play.temp_size_in_bytes
    updating = play.output_size_in_bytes + 2 * update.output_size_in_bytes + update.temp_size_in_bytes
    return max(play.argument_size_in_bytes, update.argument_size_in_bytes) + max(playing, updating)


def _passes(config: Config, learner: Learner) -> int:
    playing = config.self_play.games * config.self_play.moves * (learner.search_to_win().most_simulations + 1)
    return learner.views * (playing + 3 * config.training.updates * config.training.batch_size)
