"""Each colour's strength against a fixed set of opponents, as SAI measured it."""

import os
from collections.abc import Iterable

import jax
import numpy as np

from agents import arena
from agents.agent import Agent
from envs import Env, spec_of
from envs.limits import Rule, check_value
from gibbszero.errors import UsageError, as_usage_error
from gibbszero.evaluation.arena.settings import MOST_GAMES
from gibbszero.players.loading import generation_agent, is_trained, load_agent, split_options
from gibbszero.runs.run import Run, load_run

Named = Agent | str | os.PathLike[str]


class Panel:
    """Opponents that never change, so that a fall in a score against them is the agent's own.

    An agent plays each of them from each opening, once as Black and once as White.

    Args:
      agents: names, as for `load_agent`, or agents. Take them from other runs than those to be measured.
      env: the game, if the names do not give it.
      openings: how many random openings. By default there is one for each first move.
      simulations: a move, for networks whose names give none, on both sides. 0 is the network alone.
    """

    def __init__(
        self,
        agents: Iterable[Named],
        env: Env | str | None = None,
        openings: int | None = None,
        simulations: int = 0,
    ) -> None:
        self.simulations = check_value("simulations", simulations, Rule(int, 0), UsageError)
        given = list(agents) if isinstance(agents, Iterable) and not isinstance(agents, str) else [agents]
        if not given:
            raise UsageError("a panel needs at least one agent")
        first = self._load(given[0], env)
        self.env = first.env
        alike: dict[object, list[Agent]] = {}
        for member in [first, *(self._own_game(self._load(name, env, self.env)) for name in given[1:])]:
            shapes = tuple(map(np.shape, jax.tree.leaves(member)))
            alike.setdefault((jax.tree.structure(member), shapes), []).append(member)

        if openings is None and self.env.has_chance:
            raise UsageError(f"{spec_of(self.env)} has chance, so give a number of `openings`")
        key = jax.random.key(0)
        with as_usage_error():
            if openings is None:
                starts = arena.all_openings(self.env, key, 1, MOST_GAMES)
            else:
                count = check_value("openings", openings, Rule(int, 1, MOST_GAMES), UsageError)
                starts = arena.random_openings(self.env, key, count)
        each = np.arange(len(starts.moves))
        self._teams = [
            (arena.Team.of(members), arena.take(starts, np.tile(each, len(members))))
            for members in alike.values()
        ]

    def scores(self, agent: Named) -> dict[str, float]:
        """`black_strength` and `white_strength`: the agent's share of the games, with a draw as half."""
        agent, key = self._own_game(self._load(agent, None, self.env)), jax.random.key(0)
        as_black = [arena.black_rewards(agent, team, games, key) for team, games in self._teams]
        as_white = [-arena.black_rewards(team, agent, games, key) for team, games in self._teams]
        return {"black_strength": share_won(as_black), "white_strength": share_won(as_white)}

    def strength(self, run: Run | str | os.PathLike[str], generation: int) -> dict[str, float]:
        """The same for a run's generation. Give this method to `measure` or `measure_sweep`."""
        return self.scores(generation_agent(load_run(run), generation, simulations=self.simulations))

    def _load(self, name: Named, env: Env | str | None, default: Env | None = None) -> Agent:
        """`default` is the game of an agent that has none of its own."""
        if isinstance(name, Agent):
            return name
        if not isinstance(name, str | os.PathLike):
            raise UsageError(f"a panel takes an Agent or a name, not {type(name).__name__}")
        if not is_trained(name):
            return load_agent(name, env or default)
        return load_agent(name, env, **{"simulations": self.simulations} | split_options(name)[1])

    def _own_game(self, agent: Agent) -> Agent:
        if agent.env != self.env:
            raise UsageError(f"the panel plays {spec_of(self.env)}, and not {spec_of(agent.env)}")
        return agent


def share_won(rewards: list[jax.Array]) -> float:
    return float(np.mean((1 + np.sign(np.concatenate(rewards), dtype=float)) / 2))
