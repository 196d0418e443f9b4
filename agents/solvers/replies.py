"""A fixed agent's answers to any number of positions, asked in batches."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.agent import Agent, SearchingAgent
from agents.search.decision import policy_of
from agents.settings.search import SearchSettings
from agents.solvers.index import Index, tagged
from agents.solvers.positions import Positions, batch_size, in_batches
from envs import State
from envs.compiler.tracing import reads_keys

_CHECKED = 512  # Positions that are asked twice, to tell an agent that draws lots.


class Replies:
    """Values are for the agent. `ply` is the number of moves made, which an agent may go by.

    Attributes:
      simulations: of the agent's search, or 0.
      batch: the most positions that it is asked at once.
      is_random: whether its settings draw lots, or it has answered differently under another key.
    """

    def __init__(self, agent: Agent, seed: int = 0) -> None:
        self.agent, self.is_random = agent, _is_set_to_draw(agent)
        self.simulations: int = getattr(getattr(agent, "search", None), "simulations", 0)
        room = (1024 if jax.default_backend() == "cpu" else 8192) // (8 if self.simulations else 1)
        self.batch = min(room, batch_size(agent.env))
        self._keys = jax.random.split(jax.random.key(np.uint32(seed)))
        self._to_check = (
            _CHECKED if isinstance(agent, SearchingAgent) else math.inf if _uses_keys(agent) else 0
        )
        self._index, self._actions, self._values = Index(), np.zeros(0, np.int32), np.zeros(0, np.float32)

    def forget(self, most: int) -> None:
        """Drops the answers that it remembers, if there are more than this."""
        if len(self._index) > most:
            self._index, self._actions, self._values = Index(), self._actions[:0], self._values[:0]

    def moves(self, positions: Positions, ply: int) -> tuple[np.ndarray, np.ndarray]:
        """Its move in each position, and the value that it gives the position."""
        numbers, fresh = self._index.add(tagged(positions.keys, np.array([ply])))
        if len(fresh):
            states = positions.take(fresh).states
            actions, values = self._ask(states, ply, self._keys[0], ("action", "value"))
            if self._to_check > 0 and not self.is_random:
                self._check(positions, fresh, ply)
            self._actions, self._values = np.append(self._actions, actions), np.append(self._values, values)
        return self._actions[numbers], self._values[numbers]

    @property
    def glance_cost(self) -> float:
        """The share of a move that `glance` costs for each position."""
        return isinstance(self.agent, SearchingAgent) / (1 + self.simulations)

    def glance(self, positions: Positions, ply: int) -> np.ndarray:
        """Its network's values, without search. They are 0 if it has no network."""
        if not isinstance(self.agent, SearchingAgent):
            return np.zeros(positions.size, np.float32)
        if not self.simulations:
            return self.moves(positions, ply)[1]
        return in_batches(lambda x: _look(self.agent, x), positions.states, 8 * self.batch)

    def policies(self, positions: Positions, ply: int) -> np.ndarray:
        """float[N, A]: the chance of each move, at the agent's temperature, or at 1 if it has none."""
        if not positions.size:
            return np.zeros(positions.legal.shape)
        policy = self._ask(positions.states, ply, self._keys[0], ("policy",))[0].astype(float)
        policy = (policy / policy.max(1, keepdims=True)) ** (1 / (float(self.agent.temperature) or 1))
        return policy / policy.sum(1, keepdims=True)

    def _check(self, positions: Positions, rows: np.ndarray, ply: int) -> None:
        """Two draws often agree, so a few positions are repeated. A network's settings tell most of it."""
        self._to_check -= len(rows)
        searching = isinstance(self.agent, SearchingAgent)
        states = positions.take(
            rows[:_CHECKED] if searching else np.resize(rows, max(len(rows), _CHECKED))
        ).states
        first, second = (self._ask(states, ply, key, ("action",))[0] for key in self._keys)
        self.is_random = not np.array_equal(first, second)

    def _ask(self, states: State, ply: int, key: Array, fields: tuple[str, ...]) -> list[np.ndarray]:
        def ask(batch: State) -> list[Array]:
            found = self.agent.analyze(batch, key, ply)
            return [getattr(found, name) for name in fields]

        return in_batches(ask, states, self.batch, max(self.batch // 16, 1))


def _is_set_to_draw(agent: Agent) -> bool:
    search = getattr(agent, "search", None)
    if not isinstance(search, SearchSettings) or not search.simulations:
        return bool(agent.temperature > 0)
    noise = 0 if "noise_weight".startswith(policy_of(agent.env, search).ignores) else search.noise_weight
    return bool(agent.temperature > 0 or search.random_moves * search.random_temp > 0 or noise > 0)


def _uses_keys(agent: Agent) -> bool:
    """An agent that does not read its keys cannot draw lots."""
    keys = jax.random.split(jax.random.key(0), 1)
    states = jax.eval_shape(jax.vmap(agent.env.init), keys)
    moves = jnp.zeros(1, int)
    return reads_keys(lambda k, s, m, a: a.decide(k, s, m), keys, states, moves, agent)


@jax.jit
def _look(agent: SearchingAgent, states: State) -> Array:
    return agent.look(jax.random.split(jax.random.key(0), len(jax.tree.leaves(states)[0])), states).value
