"""Search-free self-play, replay and labels included, beside the network's forward pass alone.

The forward pass gets the same batch of ready-made views, and as many calls in one compiled loop.
"""

import jax
import jax.numpy as jnp
from jax import Array
from timing import median_seconds, print_header, print_row

import gibbszero as gz
from agents import generation
from agents.learner import Learner
from agents.network import Params
from gibbszero.assembly import build_learner
from gibbszero.grading.examiner import Examiner

# On a CPU, a generation of hex11-value at its own size takes minutes.
PRESETS = {"hex5-value": {}, "hex7-value": {}, "hex11-value": {"self_play": {"games": 64, "moves": 16}}}


@jax.jit
def forward(learner: Learner, params: Params, views: Array) -> Array:
    return jax.lax.map(lambda batch: learner.network.apply(params, batch, False), views)


def compare(name: str, changes: dict) -> None:
    config, key = gz.preset(name, changes), jax.random.key(0)
    learner = build_learner(config).replace(held_out=Examiner(config).held_out())
    params, _, experience = generation.initialise(learner, key)
    experience, tally = generation.self_play(learner, params, experience, key)
    evaluations, moves = int(tally.evaluations.sum()), config.self_play.moves
    shape = (moves, evaluations // moves, *config.game.observation_shape)
    views, latest = jax.random.bernoulli(key, jnp.float32(0.3), shape), [experience]

    def play() -> object:
        latest[0], tally = generation.self_play(learner, params, latest[0], key)
        return latest[0], tally

    ours, alone = (
        evaluations / time for time in median_seconds([play, lambda: forward(learner, params, views)])
    )
    print_row(name, str(config.self_play.games), f"{ours:,.0f}", f"{alone:,.0f}", f"{ours / alone:.0%}")


if __name__ == "__main__":
    print_header("Preset", "Games", "Self-play, evaluations a second", "Forward pass alone", "Ratio")
    for name, changes in PRESETS.items():
        compare(name, changes)
