"""How long the devices wait between two generations, against the time that saving a 1 GB state takes.

Both come from one real run, whose generations outlast its saves. On a CPU a save also takes cores from the
next generation, which is not counted here.
"""

import itertools
import tempfile

import jax
from jax import Array
from measuring import Figure, Row, emit, timing

import gibbszero as gz
from agents.learning.alphazero import AlphaZero
from agents.learning.learner import LearnerState
from agents.learning.network import Params
from gibbszero.assembly import build_learner, state_shapes
from gibbszero.hardware.memory import size_of
from gibbszero.runs.writer import RunWriter
from gibbszero.training.programs import Programs

CONFIG = gz.preset(
    "go9",
    {
        "learner": "saving:Filled",
        "generations": 6,
        "search.simulations": 4,
        "network": {"blocks": 1, "channels": 16, "dtype": "float32", "extra_planes": False},
        "self_play": {"games": 4096, "moves": 8},
        "training": {"window": 72, "updates": 8, "updates_per_call": 1, "batch_size": 256},
    },
)


class Filled(AlphaZero):
    """The empty replay has random policies, since zeros would compress to nothing and save too quickly."""

    def initialise(self, key: Array, params: Params | None = None) -> LearnerState:
        state = super().initialise(key, params)
        window = state.experience.window
        window = window._replace(policy=jax.random.uniform(key, window.policy.shape, window.policy.dtype))
        return state._replace(experience=state.experience._replace(window=window))


def measure(config: gz.Config) -> Row:
    """A wait lasts from the end of one generation to the next one's self-play."""
    with (
        tempfile.TemporaryDirectory() as folder,
        timing(Programs, "advance") as generations,
        timing(RunWriter, "write") as saves,
    ):
        gz.train(config, folder, devices=1)
    waits = [start - end for (_, end), (start, _) in itertools.pairwise(generations)]
    size = size_of(state_shapes(build_learner(config)))
    return Row(
        f"The loop's wait between generations, with a state of {size / 1e9:.1f} GB",
        "s",
        Figure(waits),
        "Saving that state",
        Figure([end - start for start, end in saves[1:-1]]),  # Those that follow the waits.
    )


if __name__ == "__main__":
    emit(lambda: [measure(CONFIG)])
