"""The hybrid search's tree: one game's nodes in fixed-size arrays, and the pure functions that grow it.

A node's children lie side by side, after it, in the order of their squares; a forced pass is an only
child. Values and bounds are for a node's own mover. K is the number of imaginary playouts.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.othello.heuristic import heuristic
from agents.othello.playouts import draw, final_margins
from envs.base import choose
from envs.boards.squares import Squares
from envs.othello import bits
from envs.othello.bits import MOST_MOVES
from envs.othello.rules import OthelloState

_LANES = 16  # Children are made this many at a time, which is one vector register.
_SCRATCH = 3 * _LANES  # Slots past the last node that an expansion may write to.
_LEAF = 0  # A leaf's `first`: no child lies in slot 0.
_CHANGING = ("first", "total", "trials", "weight", "visits", "value", "lower", "upper")
_WIDEST = 64  # The bound on a margin of which nothing is known.


class Parts(NamedTuple):
    """The settings that the tree reads. All are traced, so that every variant shares one compilation."""

    prior_playouts: float
    minimax: float
    exploration: float
    solver: bool
    host_playouts: bool


class Nodes(NamedTuple):
    own: Squares
    other: Squares
    parent: Array
    first: Array  # its first child, or _LEAF
    moves: Array  # its children, made or not; 0 once the game is over
    total: Array  # wins - losses of its own playouts, + K h
    trials: Array  # its own playouts + K
    weight: Array  # the trials of its whole subtree, N + K D
    visits: Array  # the subtree's playouts; a node with none counts one
    value: Array
    lower: Array  # proven bounds on the final margin
    upper: Array


class Tree(NamedTuple):
    nodes: Nodes
    root: Array
    player: Array  # the root's
    size: Array  # slots in use

    @property
    def capacity(self) -> int:
        return len(self.nodes.parent) - _SCRATCH


def at(nodes: Any, index: Array) -> Any:
    return jax.tree.map(
        lambda x: jax.lax.dynamic_index_in_dim(x, index, keepdims=False, allow_negative_indices=False), nodes
    )


def children_of(nodes: Nodes, node: Nodes) -> tuple[Nodes, Array]:
    """MOST_MOVES slots, and which of them are the node's children."""
    slots = jax.tree.map(
        lambda x: jax.lax.dynamic_slice_in_dim(x, node.first, MOST_MOVES, allow_negative_indices=False), nodes
    )
    return slots, jnp.arange(MOST_MOVES) < jnp.where(node.first == _LEAF, 0, node.moves)


def _write(nodes: Nodes, index: Array, **fields: Any) -> Nodes:
    """Sets fields of one slot, or of several from `index` on."""

    def put(column: Array, new: Array) -> Array:
        new = jnp.atleast_1d(new).astype(column.dtype)
        return jax.lax.dynamic_update_slice(column, new, (index,), allow_negative_indices=False)

    return nodes._replace(
        **{name: jax.tree.map(put, getattr(nodes, name), new) for name, new in fields.items()}
    )


def _leaves(
    parts: Parts, own: Squares, other: Squares, player: Array, parent: Array, results: Array
) -> Nodes:
    """New nodes. `results` are their first playouts', if the host plays any."""
    legal, replies = jax.lax.optimization_barrier(
        (bits.legal_moves(own, other), bits.legal_moves(other, own))
    )
    over, margin = ~(legal | replies).any(), bits.margin(own, other)
    guess = jnp.where(over, jnp.sign(margin), heuristic(own, other, legal, replies, player))
    ones, proven = jnp.ones_like(guess), over & parts.solver
    total = parts.prior_playouts * guess + results
    trials = (parts.prior_playouts + parts.host_playouts) * ones
    return Nodes(
        own=own,
        other=other,
        parent=jnp.full_like(margin, parent),
        first=jnp.full_like(margin, _LEAF),
        moves=jnp.where(over, 0, jnp.maximum(legal.size(), 1)),
        total=total,
        trials=trials,
        weight=trials,
        visits=ones,
        value=jnp.where(over, guess, _ratio(total, trials)),
        lower=jnp.where(proven, margin, -_WIDEST),
        upper=jnp.where(proven, margin, _WIDEST),
    )


def _ratio(total: Array, weight: Array) -> Array:
    return total / jnp.maximum(weight, 1e-9)


def _root_node(parts: Parts, state: OthelloState) -> Nodes:
    return _leaves(
        parts._replace(host_playouts=False), state.own, state.other, state.player, jnp.int32(0), jnp.int32(0)
    )


def plant(parts: Parts, state: OthelloState, capacity: int) -> Tree:
    nodes = jax.tree.map(lambda x: jnp.full(capacity + _SCRATCH, x, x.dtype), _root_node(parts, state))
    return Tree(nodes, jnp.int32(0), state.player, jnp.int32(1))


def move_root(parts: Parts, tree: Tree, state: OthelloState, reuse: Array) -> Tree:
    """Makes `state` the root. With `reuse`, a child of the old root in that position keeps its subtree."""
    root = at(tree.nodes, tree.root)
    children, real = children_of(tree.nodes, root)
    same = real & ~(children.own ^ state.own | children.other ^ state.other).any()
    found = reuse & same.any() & (state.player != tree.player)
    index = jnp.where(found, root.first + same.argmax(), 0)
    node = choose(found, at(tree.nodes, index), _root_node(parts, state))
    return Tree(
        _write(tree.nodes, index, **node._asdict()), index, state.player, jnp.where(found, tree.size, 1)
    )


def prune(tree: Tree) -> Tree:
    """Frees every slot outside the root's subtree, and moves the rest to the front, in order."""
    slots = jnp.arange(len(tree.nodes.parent))
    # Each pass doubles the steps climbed, a climb stops at the root or before it, and no game has 128 plies.
    above = jnp.where((slots > tree.root) & (slots < tree.size), tree.nodes.parent, slots)
    kept = jax.lax.fori_loop(0, 7, lambda _, above: above[above], above) == tree.root
    moved_to = jnp.cumsum(kept) - 1
    source = jnp.zeros_like(slots).at[jnp.where(kept, moved_to, len(slots))].set(slots, mode="drop")
    nodes = jax.tree.map(lambda x: x[source], tree.nodes)
    first = jnp.where(nodes.first == _LEAF, _LEAF, moved_to[nodes.first])
    nodes = nodes._replace(parent=moved_to[nodes.parent], first=first)
    return Tree(nodes, jnp.int32(0), tree.player, moved_to[-1] + 1)


def result_known(node: Nodes) -> Array:
    return jnp.sign(node.lower) == jnp.sign(node.upper)


def _descend(parts: Parts, tree: Tree) -> tuple[Array, Nodes, Array]:
    """A leaf that matters to the open question: its slot, itself and its player.

    The question is a window on the margin, as in alpha-beta: first (-1, 1), win, draw or loss; then
    whether the root can do better than it is sure of. Invariant: a node whose bounds leave the window open
    has a child that does, so settled children are skipped.
    """
    root = at(tree.nodes, tree.root)
    raising = result_known(root)

    def deeper(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        _, node, player, alpha, beta = carry
        children, real = children_of(tree.nodes, node)
        alpha, beta = jnp.maximum(alpha, node.lower), jnp.minimum(beta, node.upper)
        unsettled = real & (-children.lower > alpha) & (-children.upper < beta)
        bonus = parts.exploration * jnp.sqrt(2 * jnp.log(node.visits) / children.visits)
        # Win rates say little about margins. Leaving the fewest replies gives the smallest proofs.
        score = jnp.where(raising, -children.moves - 4 * children.value, (1 - children.value) / 2 + bonus)
        index = node.first + jnp.where(unsettled, score, -jnp.inf).argmax()
        return index, at(tree.nodes, index), 1 - player, -beta, -alpha

    window = jnp.where(raising, root.lower, -1), jnp.where(raising, root.lower + 1, 1)
    start = (tree.root, root, tree.player, *window)
    return jax.lax.while_loop(lambda carry: carry[1].first != _LEAF, deeper, start)[:3]


def _expand(
    parts: Parts, tree: Tree, index: Array, leaf: Nodes, player: Array, seed: Array
) -> tuple[Tree, Nodes]:
    """Adds all of a leaf's children, each with one playout, and gives the leaf as it should then be.

    If the game is over there, or the tree is full, the playouts count as the leaf's own.
    """
    legal, moves = bits.legal_moves(leaf.own, leaf.other), jnp.maximum(leaf.moves, 1)

    def make(carry: tuple[Nodes, Array, Array]) -> tuple[Nodes, Array, Array]:
        nodes, made, gained = carry
        numbers = made + np.arange(_LANES, dtype=np.int32)
        # Spare lanes repeat the last move, so that their playouts take no longer than the others.
        own, other = bits.play(leaf.own, leaf.other, bits.nth(legal, jnp.minimum(numbers, moves - 1)))
        margins = final_margins(own, other, draw(seed, numbers), parts.host_playouts)
        results = jnp.sign(margins) * parts.host_playouts
        children = _leaves(parts, own, other, 1 - player, index, results)
        gained -= jnp.where(numbers < moves, results, 0).sum()
        return _write(nodes, tree.size + made, **children._asdict()), made + _LANES, gained

    start = (tree.nodes, jnp.int32(0), jnp.int32(0))
    nodes, _, gained = jax.lax.while_loop(lambda carry: carry[1] < moves, make, start)
    grows = (leaf.moves > 0) & (tree.size + moves <= tree.capacity)
    leaf = leaf._replace(
        first=jnp.where(grows, tree.size, _LEAF),
        total=leaf.total + jnp.where(grows, 0, gained),
        trials=leaf.trials + jnp.where(grows, 0, moves * parts.host_playouts),
    )
    return tree._replace(nodes=nodes, size=tree.size + jnp.where(grows, moves, 0)), leaf


def _refreshed(parts: Parts, nodes: Nodes, node: Nodes) -> Nodes:
    """A node worked out afresh from its own playouts and its children.

    value = (W_own + K h + (N_children + K (D - 1)) m) / (N + K D), where m is the best negated value of
    a child. With `minimax` at 0, m is their weighted mean, which makes the value the mean of all trials.
    """
    children, real = children_of(nodes, node)

    def added(x: Array) -> Array:
        return jnp.where(real, x, 0).sum()

    def best(x: Array, at_leaf: Array | float) -> Array:
        return jnp.where(node.first == _LEAF, at_leaf, jnp.where(real, -x, -_WIDEST).max())

    below = added(children.weight)
    mean = _ratio(added(-children.value * children.weight), below)
    blend = parts.minimax * best(children.value, 0.0) + (1 - parts.minimax) * mean
    lower, upper = best(children.upper, node.lower), best(children.lower, node.upper)
    value = _ratio(node.total + below * blend, node.trials + below)
    return node._replace(
        weight=node.trials + below,
        visits=jnp.maximum(node.trials - parts.prior_playouts, 1) + added(children.visits),
        value=jnp.clip(value, jnp.sign(lower), jnp.sign(upper)),
        lower=lower,
        upper=upper,
    )


def _back_up(parts: Parts, tree: Tree, index: Array, changed: Nodes) -> Tree:
    """Stores a changed node, and refreshes it and all above it.

    Each step writes first and reads afterwards. In the other order XLA would copy whole arrays.
    """

    def climb(carry: tuple[Nodes, Array, Nodes]) -> tuple[Nodes, Array, Nodes]:
        nodes, index, node = carry
        nodes = _write(nodes, index, **{name: getattr(node, name) for name in _CHANGING})
        return (
            nodes,
            jnp.where(index == tree.root, -1, node.parent),
            _refreshed(parts, nodes, at(nodes, node.parent)),
        )

    start = (tree.nodes, index, _refreshed(parts, tree.nodes, changed))
    return tree._replace(nodes=jax.lax.while_loop(lambda carry: carry[1] >= 0, climb, start)[0])


class Growth(NamedTuple):
    """What one call of `grow` did. `leaves` are the last that it reached, which are the promising ones."""

    iterations: Array
    playouts: Array
    leaves: Array


def grow(parts: Parts, tree: Tree, seed: Array, iterations: Array, leaves: int) -> tuple[Tree, Growth]:
    """Descends, expands and backs up this many times, or until the root's margin is exact."""

    def going(carry: tuple[Tree, Growth]) -> Array:
        root = at(carry[0].nodes, carry[0].root)
        return (carry[1].iterations < iterations) & (root.lower < root.upper)

    def iterate(carry: tuple[Tree, Growth]) -> tuple[Tree, Growth]:
        tree, (number, playouts, reached) = carry
        index, leaf, player = _descend(parts, tree)
        tree, leaf = _expand(parts, tree, index, leaf, player, draw(seed, number))
        playouts += jnp.maximum(leaf.moves, 1) * parts.host_playouts
        reached = jnp.where(np.arange(leaves) == number % leaves, index, reached)
        return _back_up(parts, tree, index, leaf), Growth(number + 1, playouts, reached)

    return jax.lax.while_loop(
        going, iterate, (tree, Growth(jnp.int32(0), jnp.int32(0), jnp.full(leaves, tree.root)))
    )


def merge(parts: Parts, tree: Tree, indices: Array, gains: Array, games: Array) -> Tree:
    """Gives each of these nodes `games` more playouts of its own, with `gains` more wins than losses."""

    def one(n: Array, tree: Tree) -> Tree:
        node = at(tree.nodes, indices[n])
        return _back_up(
            parts, tree, indices[n], node._replace(total=node.total + gains[n], trials=node.trials + games)
        )

    return jax.lax.fori_loop(0, len(indices), one, tree)
