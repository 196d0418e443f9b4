"""Forced root moves: when a simulation ends a game, coming ones start with the moves that ended it."""

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.games import NO_MOVE
from agents.search.backups import Local, chained
from agents.search.extras import Extras
from agents.search.loop import Seams
from agents.search.losses import outcome
from agents.search.nodes import gather, read
from agents.search.paths import Path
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


def _from_path(path: Path) -> tuple[Array, Array, Array]:
    """The same, without a climb."""

    def last(x: Array, fill: int) -> Array:
        return jnp.pad(x, ((0, 0), (0, HORIZON)), constant_values=fill)[:, :HORIZON].T

    moves = last(jnp.where(path.taken, path.actions, NO_MOVE), NO_MOVE)
    return moves, last(path.signs, 0) > 0, jnp.minimum(path.taken.sum(1), HORIZON + 1)


def _push(tree: Tree, stack: Array, moves: Array, times: Array) -> Array:
    """Pushes each of the moves [n, B] that is legal at the root so many times. The first ends on top."""
    legal = (moves != NO_MOVE) & ~gather(tree.root_invalid_actions, moves.T.clip(0)).T
    below = jnp.cumsum(times * legal, 0).T  # The place just below each move's copies.
    places = jnp.arange(_STACK)
    which = (below[:, None] <= places[:, None]).sum(-1)
    old = gather(stack, (places - below[:, -1:]).clip(0))
    return jnp.where(which < len(moves), gather(moves.T, which.clip(max=len(moves) - 1)), old)


def forcing(env: Env, seams: Seams, attack: bool) -> Seams:
    """Defence: after a loss, the opponent's last move is pushed three times, over their earlier ones twice.

    Attack: a win at depth 1 takes all remaining simulations. After one at depth 3 its last move is pushed
    three times, unless the opponent has been seen to win at depth 2.
    """

    def select_root(tree: Tree) -> Array:
        extras = tree.extra_data
        move = jnp.where(extras.winning != NO_MOVE, extras.winning, extras.forced[:, 0])
        return jnp.where(move != NO_MOVE, move, seams.select_root(tree))

    def note(tree: Tree, leaf: Array, active: Array, moves: Array, own: Array, depth: Array) -> Tree:
        extras, result = tree.extra_data, jnp.where(active, outcome(env, tree, leaf), 0)
        stack = jnp.concatenate([extras.forced[:, 1:], jnp.full_like(extras.forced[:, :1], NO_MOVE)], 1)

        theirs = (result < 0) & (depth <= HORIZON) & ~own & (moves != NO_MOVE)
        times = theirs * jnp.where(jnp.cumsum(theirs, 0) == 1, 3, 2)
        if attack:
            won, outpaced = (result > 0) & own[0], extras.outpaced | (result < 0) & (depth == 2)
            times = times.at[0].add(3 * (won & (depth == 3) & ~outpaced))
            extras = extras._replace(
                winning=jnp.where(won & (depth == 1), moves[0], extras.winning), outpaced=outpaced
            )
        return tree.replace(extra_data=extras._replace(forced=_push(tree, stack, moves, times)))

    def walking(tree: Tree, leaf: Array, active: Array) -> Tree:
        leaf = jnp.where(active, leaf, Tree.ROOT_INDEX)
        return note(tree, leaf, active, *_path(env, tree, leaf))

    def along(tree: Tree, path: Path) -> Tree:
        return note(tree, path.leaf, path.active, *_from_path(path))

    noting = Local(walking, along, ("forced", "winning", "outpaced"))
    return seams._replace(select_root=select_root, back_up=chained(noting, seams.back_up))


def overrule(tree: Tree, action: Array) -> Array:
    """A win at depth 1 is played, even if it was found too late to be the most visited."""
    return jnp.where(tree.extra_data.winning != NO_MOVE, tree.extra_data.winning, action)
