"""Our training for 4 minutes against the baseline's for 20, with the same network.

Our time runs from the command and includes compilation, with no cache. Both networks then play with
the same search. With --resume, the baseline is trained only if the results folder lacks its parameters.
"""

import dataclasses
import functools
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
from baseline import Baseline, PgxGo
from flax import serialization, struct
from jax import Array
from jax.typing import ArrayLike
from measuring import Figure, Row, emit, generation_seconds, gibbszero

import gibbszero as gz
from agents.agent import SearchingAgent, evaluator
from agents.learning.network import Params
from agents.search import SearchSettings
from envs import Env, Go, State

OUR_SECONDS, BASELINE_SECONDS, SEED = 240, 1200, 0
RACES = {"go7": "Go 7x7", "hex7": "Hex 7x7"}
SEARCH = SearchSettings(simulations=32, random_moves=0)
MATCHES = {
    "sampling from the empty board": ({"games": 100, "openings": "none"}, 8),
    "all openings": ({"openings": "all"}, 0),
}
"""Each match's settings, and how many first moves are sampled with Gumbel's noise."""


@dataclasses.dataclass(frozen=True)
class Paired(Env):
    """One game in two implementations, each for the network that learnt from its planes. The first judges."""

    games: tuple[Env, Env]

    @property
    def num_actions(self) -> int:
        return self.games[0].num_actions

    @property
    def max_steps(self) -> int:
        return self.games[0].max_steps

    def init(self, key: Array) -> State:
        return tuple(game.init(key) for game in self.games)

    def step(self, state: State, action: ArrayLike) -> State:
        return tuple(game.step(own, action) for game, own in zip(self.games, state, strict=True))

    def observe(self, state: State) -> Array:
        return self.games[0].observe(state[0])

    def legal_action_mask(self, state: State) -> Array:
        return self.games[0].legal_action_mask(state[0])

    def current_player(self, state: State) -> Array:
        return self.games[0].current_player(state[0])

    def is_terminal(self, state: State) -> Array:
        return self.games[0].is_terminal(state[0])

    def rewards(self, state: State) -> Array:
        return self.games[0].rewards(state[0])


class Entrant(SearchingAgent, kw_only=True):
    env: Paired = struct.field(pytree_node=False)
    side: int = struct.field(pytree_node=False)

    def evaluate(self, keys: Array, states: State) -> tuple[Array, Array]:
        return evaluator(self.env.games[self.side], self.network, self.params)(keys, states[self.side])


def baseline_params(recipe: Baseline, file: Path) -> Params:
    if not (file.exists() and "--resume" in sys.argv):
        params = recipe.train(BASELINE_SECONDS, SEED, functools.partial(print, file=sys.stderr))
        file.write_bytes(serialization.to_bytes(params))
    return serialization.msgpack_restore(file.read_bytes())


def our_params(config: Path) -> tuple[Params, int]:
    """Those of the last generation that was saved in time, and the run's peak memory."""
    with tempfile.TemporaryDirectory() as name:
        out = Path(name) / "run"
        command = gibbszero(
            "train", config, "--out", out, "--seed", SEED, "--seconds", OUR_SECONDS, cache=name
        )
        last = max(number for number, at in generation_seconds(command).items() if at <= OUR_SECONDS)
        print(f"{config.stem}: generation {last} was saved in time", file=sys.stderr)
        return gz.load_run(out).params(last), command.peak_bytes


def rows() -> Iterator[Row]:
    files = {name: Path(__file__).with_name(f"race-{name}.toml") for name in RACES}
    trained = {name: our_params(file) for name, file in files.items()}  # Before this process takes a device.
    for name, title in RACES.items():
        config, (params, peak) = gz.load_config(files[name]), trained[name]
        game = config.game
        theirs = (
            PgxGo(size=game.size, komi=game.komi, max_steps=game.max_steps) if isinstance(game, Go) else game
        )
        recipe = Baseline(theirs, config.network)
        sides = params, baseline_params(recipe, Path(sys.argv[1]) / f"baseline-{name}.msgpack")
        for how, (settings, sampled) in MATCHES.items():
            common: dict[str, Any] = {
                "env": Paired((game, theirs)),
                "network": recipe.network,
                "search": dataclasses.replace(SEARCH, random_moves=sampled),
            }
            ours, other = (Entrant(side=side, params=own, **common) for side, own in enumerate(sides))
            found = gz.match(ours, other, **settings).summary()
            score = (found["wins"] + found["draws"] / 2) / found["games"]
            measure = f"{title}, 4 minutes against 20, {how} ({found['distinct_games']} distinct games)"
            yield Row(measure, "score", Figure([score], None, peak), "The baseline", at_least=0.5)


if __name__ == "__main__":
    # On a CPU the baseline is much faster on two devices than on one.
    jax.config.update("jax_num_cpu_devices", 2)
    emit(rows)
