"""A user's own components, some of them faulty."""

import dataclasses
from collections.abc import Callable
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import toys

import envs
from agents import Agent, AlphaZero, Head, setting, unsearched
from agents.search import Gumbel
from agents.settings.learning import SearchFreeSettings
from agents.solvers import Solver


class Scaled(AlphaZero):
    alpha: float = 1
    rounds: int = 2
    loud: bool = False
    note: str = "7"
    how: Literal["Sum", "Mean"] = "Sum"
    limit: "int | None" = None
    warm: int = setting(3, "updates", traced=True, high=10)

    def loss(self, params, batch):
        loss, (params, losses) = super().loss(params, batch)
        figures = {"alpha": self.alpha, "rounds": len(range(self.rounds)), "warm": self.warm}
        figures["temp"] = self.search.softmax_temp
        return self.alpha * loss, (params, losses | jax.tree.map(jnp.float32, figures))


class Net(nn.Module):
    num_actions: int
    settings: object
    hidden: tuple[int, ...] = (8,)
    dropRate: float = 0.25

    @nn.compact
    def __call__(self, views, training):
        x = views.reshape(len(views), -1).astype(float)
        for width in self.hidden:
            x = nn.Dropout(self.dropRate, deterministic=not training)(nn.relu(nn.Dense(width)(x)))
        return nn.Dense(self.num_actions)(x), jnp.tanh(nn.Dense(1)(x)[:, 0])


class Favouring(Gumbel):
    """Plays the legal move that is nearest to its favourite."""

    favourite: float = 0.0

    def choose(self, keys, tree, temperature):
        return (abs(jnp.arange(tree.num_actions) - self.favourite) + 99 * tree.root_invalid_actions).argmin(1)


class Nth(Agent):
    n: int = 0

    def decide(self, keys, states, moves):
        legal = jax.vmap(self.env.legal_action_mask)(states)
        action = jnp.argsort(~legal)[:, self.n]
        return unsearched(action, jax.nn.one_hot(action, self.env.num_actions), jnp.zeros(len(keys)))


class Unsavable(AlphaZero):
    table: dict = dataclasses.field(default_factory=dict)


class Bolder(Scaled):
    alpha = 0.9
    drift: float = setting(-1, "a fraction")
    ends: tuple[int, ...] = setting((1, 2), "some")
    cap: float = float("inf")
    order: Literal[1, 2] = 1
    temperature: float = 0.5


class Annealed(Net):
    rate: float = setting(0.1, "of dropout", high=1)


class Headless(AlphaZero):
    def heads(self):
        return {"score": Head(lambda batch: batch.result, lambda output, target: output - target)}


class Final(AlphaZero):
    def heads(self):
        last = Head(lambda batch: batch.finals["last"], jnp.subtract, final=self.env.current_player)
        return {"last": last._replace(optional=True)}


class Activated(Net):
    activation: Callable = nn.relu


class Wide(Net):
    channels: int = 4


class Shadowing(AlphaZero):
    loss: float = 1.0


class Searching(AlphaZero):
    search: int = 3


class Eager(Gumbel):
    simulations: int = 3


class Needy(AlphaZero, kw_only=True):
    depth: int


class Borrowing(AlphaZero, kw_only=True):
    search_free: SearchFreeSettings


class NimSolver(Solver):
    def scores(self, state):
        return {
            take: 1.0 if (state.stones - take - 1) % 3 == 0 else -1.0 for take in range(min(state.stones, 2))
        }


class KnownNim(toys.Nim):
    """Nim from a fixed pile, with tools."""

    tools = envs.Tools(
        solver=NimSolver,
        opening_values=lambda env: np.array([1.0, -1.0]),
        record_suffix=".nim",
        write_moves=lambda env, moves: "".join("|" * (move + 1) + "\n" for move in moves),
        read_moves=lambda env, text: [len(line) - 1 for line in text.split()],
    )

    def init(self, key):
        return toys.Pile(jnp.int32(self.most - 1), jnp.int32(0), jax.random.key(0))


class Squares(envs.Hex):
    tools = envs.Tools(sgf_game="77", sgf_root=lambda env: {"GM": "77", "SZ": str(env.size)})
