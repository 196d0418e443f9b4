"""What ten times the batch, simulations, replay or generations costs in time and memory.

The network is tiny, so that nothing that grows faster than it does can hide behind it.
"""

import tempfile
import time
from collections.abc import Iterator
from typing import Any

import jax
import psutil
from measuring import Figure, Program, Row, emit, take_turns
from self_play import KEY, SelfPlay

import gibbszero as gz
from agents.learning import generation
from agents.learning.learner import LearnerState
from gibbszero.assembly import build_learner
from gibbszero.training.programs import compiler_options, update_options

BASE = gz.Config().replace(
    {
        "game": "hex:size=5",
        "search.simulations": 8,
        "network": {"blocks": 1, "channels": 8},
        "self_play": {"games": 32, "moves": 8},
        "training": {"updates": 4, "batch_size": 32, "window": 8},
        "grading.suite": "none",
    }
)
TENFOLD = {
    "batch": ("self_play.games", "training.batch_size"),
    "simulations": ("search.simulations",),
    "replay": ("training.window",),
}


class Generation(SelfPlay):
    """Self-play and its updates."""

    def __init__(self, config: gz.Config) -> None:
        learner, options = build_learner(config), compiler_options(jax.default_backend())
        self.state, self.updates = generation.initialise(learner, KEY), config.training.updates
        super().__init__(
            generation.self_play, learner, self.state.params, self.state.experience, KEY, options=options
        )
        self.update = Program(
            generation.update, learner, self.state, KEY, 0, options=update_options(jax.default_backend())
        )
        self.compile_seconds += self.update.compile_seconds
        self.peak_bytes = max(self.peak_bytes, self.update.peak_bytes)

    def run(self) -> Any:
        state = LearnerState(*self.state[:2], super().run()[0])
        return [self.update.compiled(self.arguments[0], state, KEY, call) for call in range(self.updates)]


def long_run() -> Iterator[Row]:
    """Checkpoints and all. Memory is the process's resident size over each stretch's last 50 generations."""
    seconds, memory = [], []

    def note(row: object) -> None:
        seconds.append(time.perf_counter())
        memory.append(psutil.Process().memory_info().rss / 2**20)

    with tempfile.TemporaryDirectory() as out:
        gz.train(BASE.replace({"generations": 1001}), out, note, devices=1)
    long, short = (Figure([seconds[count] - seconds[0]]) for count in (1000, 100))
    yield Row("1,000 generations: time", "s", long, "100", short)
    yield Row("1,000 generations: memory", "MiB", Figure(memory[-50:]), "100", Figure(memory[50:100]))


def rows() -> Iterator[Row]:
    larger = [BASE.replace({name: 10 * BASE.flat()[name] for name in names}) for names in TENFOLD.values()]
    base, *figures = take_turns([Generation(config) for config in (BASE, *larger)], repeats=15)
    for name, figure in zip(TENFOLD, figures, strict=True):
        yield Row(f"Ten times the {name}: time", "s", figure, "Once", base)
        large, small = (Figure([(side.peak_bytes or 0) / 2**20]) for side in (figure, base))
        yield Row(f"Ten times the {name}: memory", "MiB", large, "Once", small)
    yield from long_run()


if __name__ == "__main__":
    emit(rows)
