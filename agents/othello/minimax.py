"""The `minimax` agent: alpha-beta to a fixed depth, with the heuristic at the leaves."""

import functools
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array

from agents.agent import Agent, unsearched
from agents.othello.heuristic import heuristic
from agents.search import Analysis
from agents.search.loop import mask
from agents.settings import changed, setting, settings
from envs import Env
from envs.base import choose
from envs.boards.squares import Squares
from envs.othello import bits
from envs.othello.rules import Othello, OthelloState

_BEYOND = 3.0  # More than any value.


@settings
class MinimaxSettings:
    depth: int = setting(3, "plies searched; a pass is one", low=1, high=120)


class _Frame(NamedTuple):
    own: Squares
    other: Squares
    untried: Squares
    due: Array  # the moves still to try, a forced pass included; 0 at a leaf
    alpha: Array  # the best so far; at a leaf, its value
    beta: Array


def negamax(own: Squares, other: Squares, player: Array, depth: int) -> Array:
    """The mover's value. A finished game is worth its sign + margin / 64, beyond the heuristic's range."""

    def enter(own: Squares, other: Squares, level: Array, alpha: Array, beta: Array) -> _Frame:
        legal, replies = bits.legal_moves(own, other), bits.legal_moves(other, own)
        over, margin = ~(legal | replies).any(), bits.margin(own, other)
        guess = heuristic(own, other, legal, replies, (player + level) % 2)
        leaf, value = over | (level == depth), jnp.where(over, jnp.sign(margin) + margin / 64, guess)
        due = jnp.where(leaf, 0, jnp.maximum(legal.size(), 1))
        return _Frame(own, other, legal, due, jnp.where(leaf, value, alpha), beta)

    def step(carry: tuple[_Frame, _Frame, Array]) -> tuple[_Frame, _Frame, Array]:
        """Goes one ply down, or back up. The stack holds the frames above the present one."""
        frame, stack, level = carry
        move = bits.nth(frame.untried, jnp.int32(0))
        child = enter(*bits.play(frame.own, frame.other, move), level + 1, -frame.beta, -frame.alpha)
        parent = jax.tree.map(lambda x: x[level - 1], stack)
        parent = parent._replace(alpha=jnp.maximum(parent.alpha, -frame.alpha))
        waiting = frame._replace(untried=frame.untried ^ move, due=frame.due - 1)
        stack = jax.tree.map(lambda x, new: jnp.where(jnp.arange(depth + 1) == level, new, x), stack, waiting)
        down = unfinished(frame)
        return choose(down, child, parent), stack, jnp.where(down, level + 1, level - 1)

    def unfinished(frame: _Frame) -> Array:
        return (frame.due > 0) & (frame.alpha < frame.beta)

    root = enter(own, other, jnp.int32(0), jnp.float32(-_BEYOND), jnp.float32(_BEYOND))
    start = (root, jax.tree.map(lambda x: jnp.repeat(x, depth + 1), root), jnp.int32(0))
    return jax.lax.while_loop(lambda carry: (carry[2] > 0) | unfinished(carry[0]), step, start)[0].alpha


class MinimaxAgent(Agent, kw_only=True):
    """Plays the first move with the best value. Its policy is even over all such moves."""

    search: MinimaxSettings

    only_game: ClassVar[Env | None] = Othello()
    expects_rewards: ClassVar[bool] = False

    @classmethod
    def from_options(cls, env: Env, options: Mapping[str, Any]) -> Self:
        return cls(env=env, search=changed(MinimaxSettings(), **options))

    def decide(self, keys: Array, states: OthelloState, moves: Array) -> Analysis:
        values = jax.lax.map(functools.partial(_move_values, self.search.depth), states)
        legal = jax.vmap(self.env.legal_action_mask)(states)
        best = mask(values, legal).max(-1, keepdims=True)
        chosen = legal & (values == best)
        policy = jax.nn.softmax(mask(jnp.zeros_like(values), chosen))
        analysis = unsearched(chosen.argmax(-1), policy, jnp.clip(best[:, 0], -1, 1) * legal.any(-1))
        return analysis._replace(values=jnp.where(legal, jnp.clip(values, -1, 1), jnp.nan))


def _move_values(depth: int, state: OthelloState) -> Array:
    """float[65], which means nothing for an illegal move."""

    def one(n: Array, values: Array) -> Array:
        move = bits.nth(state.legal, n)
        value = -negamax(*bits.play(state.own, state.other, move), 1 - state.player, depth - 1)
        return values.at[bits.action_of(move)].set(value)

    return jax.lax.fori_loop(0, jnp.maximum(state.legal.size(), 1), one, jnp.zeros(65))
