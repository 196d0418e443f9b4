"""UCT (Kocsis and Szepesvári, 2006) with one random playout at each new leaf."""

import functools

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.games import random_action
from agents.search.loop import ILLEGAL, Evaluate, Seams, mask
from agents.search.nodes import at_node
from agents.search.puct import unit_values, visit_shares
from envs import Env, State


def playout(env: Env, key: Array, state: State) -> Array:
    """The mover's reward after uniformly random moves to the end."""
    if (rewards := env.playout(state, key)) is not None:
        return rewards[env.current_player(state)]

    def move(carry: tuple[State, Array]) -> tuple[State, Array]:
        state, number = carry
        return env.step(state, random_action(env, jax.random.fold_in(key, number), state)), number + 1

    def going(carry: tuple[State, Array]) -> Array:
        return ~env.is_terminal(carry[0]) & (carry[1] < env.max_steps)

    return env.rewards(jax.lax.while_loop(going, move, (state, jnp.int32(0)))[0])[env.current_player(state)]


def best(exploration: float, logits: Array, visits: Array, q: Array, node_visits: Array) -> Array:
    """Each move once, in the order of its logit; then the highest Q + c sqrt(ln N / n), with Q in [0, 1]."""
    bound = q + exploration * jnp.sqrt(jnp.log(node_visits) / jnp.maximum(visits, 1))
    untried = (visits == 0) & (logits > ILLEGAL)
    return jnp.argmax(jnp.where(untried.any(), mask(logits, untried), mask(bound, visits > 0)))


def select(exploration: float, node: Tree) -> Array:
    logits, visits = node.children_prior_logits[0], node.children_visits[0]
    return best(exploration, logits, visits, unit_values(node, 0), node.node_visits[0])


def by_playout(env: Env) -> Evaluate:
    """A random order of the moves as logits, and one playout's result as the value."""

    def evaluate(key: Array, state: State) -> tuple[Array, Array]:
        order_key, playout_key = jax.random.split(key)
        value = playout(env, playout_key, state).astype(jnp.float32)
        return jax.random.uniform(order_key, (env.num_actions,)), value

    return jax.vmap(evaluate)


def seams(env: Env, exploration: float) -> Seams:
    choose = functools.partial(select, exploration)
    return Seams(by_playout(env), functools.partial(at_node, choose), choose, visit_shares)
