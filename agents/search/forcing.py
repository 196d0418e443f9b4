"""Forced root moves: when a simulation ends a game, coming ones start with the moves that ended it."""

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.games import NO_MOVE
from agents.search.extras import Extras
from agents.search.loop import Seams
from agents.search.losses import outcome
from agents.search.nodes import read
from envs import Env

HORIZON = 8
"""A loss further away than this many plies forces nothing."""

_STACK = 64  # When it is full, the oldest moves drop out.


def start(extras: Extras, legal: Array) -> Extras:
    none = jnp.full(len(legal), NO_MOVE, jnp.int32)
    forced = jnp.repeat(none[:, None], _STACK, 1)
    return extras._replace(forced=forced, winning=none, outpaced=jnp.zeros(len(legal), bool))


def _path(env: Env, tree: Tree, leaf: Array) -> tuple[Array, Array, Array]:
    """The last HORIZON moves and whether the root's mover made each, [HORIZON, B]; and the leaf's depth.

    The last move comes first, and NO_MOVE after the root. A greater depth is given as HORIZON + 1.
    """

    def player(node: Array) -> Array:
        return jax.vmap(env.current_player)(read(tree.embeddings, node))

    def climb(node: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        parent = jnp.maximum(read(tree.parents, node), Tree.ROOT_INDEX)
        return parent, (read(tree.action_from_parent, node), player(parent))

    above, (moves, movers) = jax.lax.scan(climb, leaf, length=HORIZON)
    return (
        moves,
        movers == player(jnp.zeros_like(leaf)),
        (moves != NO_MOVE).sum(0) + (above > Tree.ROOT_INDEX),
    )


def _push(tree: Tree, stack: Array, move: Array, times: Array) -> Array:
    """Pushes a move 0, 2 or 3 times, if it is legal at the root."""
    legal = (move != NO_MOVE) & ~jnp.take_along_axis(tree.root_invalid_actions, move[:, None], 1)[:, 0]
    for count in (2, 3):
        pushed = jnp.concatenate([jnp.repeat(move[:, None], count, 1), stack[:, :-count]], 1)
        stack = jnp.where((legal & (times == count))[:, None], pushed, stack)
    return stack


def forcing(env: Env, seams: Seams, attack: bool) -> Seams:
    """Defence: after a loss, the opponent's last move is pushed three times, over their earlier ones twice.

    Attack: a win at depth 1 takes all remaining simulations. After one at depth 3 its last move is pushed
    three times, unless the opponent has been seen to win at depth 2.
    """

    def select_root(tree: Tree) -> Array:
        extras = tree.extra_data
        move = jnp.where(extras.winning != NO_MOVE, extras.winning, extras.forced[:, 0])
        return jnp.where(move != NO_MOVE, move, seams.select_root(tree))

    def back_up(tree: Tree, leaf: Array, active: Array) -> Tree:
        extras, leaf_or_root = tree.extra_data, jnp.where(active, leaf, Tree.ROOT_INDEX)
        result = jnp.where(active, outcome(env, tree, leaf_or_root), 0)
        moves, own, depth = _path(env, tree, leaf_or_root)
        stack = jnp.concatenate([extras.forced[:, 1:], jnp.full_like(extras.forced[:, :1], NO_MOVE)], 1)

        theirs = (result < 0) & (depth <= HORIZON) & ~own & (moves != NO_MOVE)
        times = theirs * jnp.where(jnp.cumsum(theirs, 0) == 1, 3, 2)
        stack, _ = jax.lax.scan(
            lambda stack, x: (_push(tree, stack, *x), None), stack, (moves, times), reverse=True
        )
        if attack:
            won, outpaced = (result > 0) & own[0], extras.outpaced | (result < 0) & (depth == 2)
            stack = _push(tree, stack, moves[0], 3 * (won & (depth == 3) & ~outpaced))
            extras = extras._replace(
                winning=jnp.where(won & (depth == 1), moves[0], extras.winning), outpaced=outpaced
            )
        return seams.back_up(tree.replace(extra_data=extras._replace(forced=stack)), leaf, active)

    return seams._replace(select_root=select_root, back_up=back_up)


def overrule(tree: Tree, action: Array) -> Array:
    """A win at depth 1 is played, even if it was found too late to be the most visited."""
    return jnp.where(tree.extra_data.winning != NO_MOVE, tree.extra_data.winning, action)
