"""Agents that need no training: `random`, `rollout`, `ismcts` and `perfect`."""

import functools
from collections.abc import Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from agents.agent import Agent, unsearched
from agents.games import random_action
from agents.perfect import PerfectAgent as PerfectAgent
from agents.search import Analysis, grow, ismcts, puct, uct
from agents.search.analysis import analyse_tree
from agents.search.decision import unknowing
from agents.search.information_sets import Forest
from agents.search.loop import fold_in, mask
from agents.settings import SettingError, changed, setting, settings
from agents.settings.search import TRANSPOSITIONS
from envs import Env, State


def _uniform(chosen: Array) -> Array:
    return jax.nn.softmax(mask(jnp.zeros(chosen.shape), chosen))


class RandomAgent(Agent):
    """Plays a legal move, uniformly."""

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        actions = jax.vmap(functools.partial(random_action, self.env))(keys, states)
        return unsearched(
            actions, _uniform(jax.vmap(self.env.legal_action_mask)(states)), jnp.zeros(len(keys))
        )


@settings
class RolloutSettings:
    simulations: int = setting(200, "playouts a move", low=1, high=100_000)
    exploration: float = setting(0.7, "c in Q + c sqrt(ln N / n)", high=1000)


class RolloutAgent(Agent, kw_only=True):
    """UCT with one random playout at each new leaf."""

    search: RolloutSettings

    @classmethod
    def from_options(cls, env: Env, options: Mapping[str, Any]) -> Self:
        return cls(env=env, search=changed(RolloutSettings(), **options))

    def tree(self, keys: Array, states: State) -> mctx.Tree:
        states = unknowing(self.env, fold_in(keys, 2), states)
        seams = uct.seams(self.env, self.search.exploration)
        order, values = seams.evaluate(fold_in(keys, 0), states)
        logits = mask(order, jax.vmap(self.env.legal_action_mask)(states))
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        return grow(self.env, seams, fold_in(keys, 1), root, self.search.simulations)

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        tree, prior = self.tree(keys, states), _uniform(jax.vmap(self.env.legal_action_mask)(states))
        return analyse_tree(tree, puct.most_visited(tree), prior, puct.visit_shares(tree))


@settings
class IsmctsSettings:
    iterations: int = setting(256, "a move, each with a fresh deal and one playout", low=1, high=100_000)
    exploration: float = setting(0.7, "c in Q + c sqrt(ln N / n)", high=1000)
    transpositions: str = setting("turn", "where equal views share a node", choices=TRANSPOSITIONS)
    nodes: int | None = setting(None, "the room in the tables [enough]", kind=int, low=1)

    @property
    def simulations(self) -> int:
        return self.iterations


class IsmctsAgent(Agent, kw_only=True):
    """Information-set search, with UCT and playouts."""

    search: IsmctsSettings

    @classmethod
    def from_options(cls, env: Env, options: Mapping[str, Any]) -> Self:
        if {"simulations", "iterations"} <= options.keys():
            raise SettingError("simulations is another name for iterations: give one of them")
        named = {"iterations" if key == "simulations" else key: value for key, value in options.items()}
        return cls(env=env, search=changed(IsmctsSettings(), **named))

    def tree(self, keys: Array, states: State) -> Forest:
        chosen, evaluate = self.search, uct.by_playout(self.env)
        states = unknowing(self.env, fold_in(keys, 2), states)
        select = functools.partial(ismcts.by_uct, chosen.exploration)
        root = evaluate(fold_in(keys, 0), states)
        return ismcts.grow(
            self.env,
            evaluate,
            select,
            fold_in(keys, 1),
            states,
            root,
            chosen.iterations,
            chosen.transpositions,
            chosen.nodes,
        )

    def decide(self, keys: Array, states: State, moves: Array) -> Analysis:
        return ismcts.analyse_forests(
            self.tree(keys, states), _uniform(jax.vmap(self.env.legal_action_mask)(states))
        )
