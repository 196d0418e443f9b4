"""A simulation without loops, for accelerators, where each level of a walk would make the host wait.

Every node keeps its path from the root, and its end: the edge at which a descent from it would stop. So
a descent is one read and a backup one scatter. A node's choice of move depends only on its own statistics,
and those change only on the last path, so only the ends along that path have to be found again.

B is the batch, N the nodes and D the most edges in a path. An edge is node * actions + action.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search.nodes import at_nodes, gather, write
from agents.search.walks import Edges, Onward, by_discount

_NO_STEP = -1


class Paths(NamedTuple):
    """What is kept of every node. A step is 2 * edge, and 1 more if the root's mover does not take it."""

    steps: Array  # int32[B, N, D], the last one first, and _NO_STEP above the root
    ends: Array  # int32[B, N]


class Path(NamedTuple):
    """One simulation's edges in each game, from the leaf up to the root. All but `leaf` are [B, D]."""

    leaf: Array
    nodes: Array  # that each edge leaves; 0 above the root
    actions: Array
    signs: Array  # 1 where the root's mover moves, and -1 where the other player does
    taken: Array  # false above the root, and throughout a game that is not active

    @property
    def active(self) -> Array:
        """bool[B]."""
        return self.taken[:, 0]

    @property
    def levels(self) -> Array:
        """[D]: how far each edge is above the last."""
        return jnp.arange(self.nodes.shape[1])


def from_below(first: Array, values: Array) -> Array:
    """[B, D]: each level gets the value of the level below it, and the lowest gets `first` [B]."""
    return jnp.concatenate([first[:, None].astype(values.dtype), values[:, :-1]], 1)


def only(wanted: Array, nodes: Array, tree: Tree) -> Array:
    """The nodes, with those that are not wanted put past the last, where `write` drops them."""
    return jnp.where(wanted, nodes, tree.num_simulations + 1 + jnp.arange(nodes.shape[1]))


def start(tree: Tree, depth: int) -> Paths:
    nodes = tree.node_visits.shape
    return Paths(jnp.full((*nodes, depth), _NO_STEP, jnp.int32), jnp.zeros(nodes, jnp.int32))


def trace(paths: Paths, tree: Tree, movers: Array) -> Paths:
    """Finds the path of every node of a grown tree. `movers` [B, N] is the player to move at each."""
    above = tree.parents.clip(0)
    steps = 2 * (above * tree.num_actions + tree.action_from_parent) + (
        gather(movers, above) != movers[:, :1]
    )
    steps = jnp.where(tree.parents >= 0, steps, _NO_STEP)[..., None]
    while steps.shape[2] < paths.steps.shape[2]:
        steps, above = jnp.concatenate([steps, gather(steps, above)], 2), gather(above, above)
    return paths._replace(steps=steps[..., : paths.steps.shape[2]])


def _end_of(paths: Paths, tree: Tree, node: Array, action: Array, onward: Onward) -> Array:
    """Where a descent that takes this edge stops."""
    child, going = gather(tree.children_index, node, action), onward(tree, lambda x: gather(x, node, action))
    return jnp.where(going, gather(paths.ends, child.clip(0)), node * tree.num_actions + action)


def descend(paths: Paths, tree: Tree, first: Array, onward: Onward = by_discount) -> Edges:
    """After its `first` move, each game's first edge that does not lead `onward`."""
    end = _end_of(paths, tree, jnp.full_like(first, Tree.ROOT_INDEX), first, onward).astype(first.dtype)
    return _split(end, tree.num_actions)


def _split(numbers: Array, by: int) -> tuple[Array, Array]:
    """`divmod` of numbers that are not negative, which is cheaper."""
    divisor = jnp.asarray(by, numbers.dtype)
    return jax.lax.div(numbers, divisor), jax.lax.rem(numbers, divisor)


def extend(
    paths: Paths, tree: Tree, node: Array, edge: Edges, opposing: Array, leaf: Array, active: Array
) -> tuple[Paths, Path]:
    """Stores at `node` the path that ends with `edge`. That is `opposing` if the root's mover is not its."""
    parent, action = edge
    steps = from_below(2 * (parent * tree.num_actions + action) + opposing, gather(paths.steps, parent))
    nodes, actions = _split(steps.clip(0) >> 1, tree.num_actions)
    path = Path(leaf, nodes, actions, 1 - 2 * (steps & 1), active[:, None] & (steps != _NO_STEP))
    return paths._replace(steps=jax.lax.dynamic_update_index_in_dim(paths.steps, steps, node, 1)), path


def back_up_mean(tree: Tree, path: Path) -> Tree:
    """agents.search.walks.back_up_mean, at all levels at once.

    Rewards are 0 until a game ends, so a value changes only its sign on the way up. It starts from the
    leaf, or from the highest of the edges whose result is known.
    """
    rewards, discounts = gather((tree.children_rewards, tree.children_discounts), path.nodes, path.actions)
    own = rewards + discounts * gather(tree.raw_values, path.leaf)[:, None]
    source = jnp.where(path.taken & (discounts == 0), path.levels, 0).max(1, keepdims=True)
    return _add(
        tree, path, jnp.where(path.levels <= source, own, path.signs * gather(path.signs * own, source))
    )


def back_up_returns(tree: Tree, path: Path) -> Tree:
    """The same for any rewards and discounts. Each edge maps a value x to reward + discount * x."""

    def compose(lower: tuple[Array, Array], upper: tuple[Array, Array]) -> tuple[Array, Array]:
        return upper[0] + upper[1] * lower[0], upper[1] * lower[1]

    edges = gather((tree.children_rewards, tree.children_discounts), path.nodes, path.actions)
    rewards, discounts = jax.lax.associative_scan(compose, edges, axis=1)
    return _add(tree, path, rewards + discounts * gather(tree.raw_values, path.leaf)[:, None])


def _add(tree: Tree, path: Path, values: Array) -> Tree:
    """Adds values [B, D] to the running means of the path's nodes."""
    visits, means = gather((tree.node_visits, tree.node_values), path.nodes)
    tries = gather(tree.children_visits, path.nodes, path.actions)
    leaf_mean = gather(tree.node_values, path.leaf)
    means = (means * visits + values) / (visits + 1)

    at = only(path.taken, path.nodes, tree)
    return tree.replace(
        node_values=write(tree.node_values, means, at),
        node_visits=write(tree.node_visits, visits + 1, at),
        children_values=write(tree.children_values, from_below(leaf_mean, means), at, path.actions),
        children_visits=write(tree.children_visits, tries + 1, at, path.actions),
    )


def follow(
    select: Callable[[Tree], Array], paths: Paths, tree: Tree, path: Path, onward: Onward = by_discount
) -> Paths:
    """Finds the ends of the leaf and the nodes above it, after a backup.

    A node whose choice stays on the path shares the end of the first node below it whose choice does not.
    """
    nodes = from_below(path.leaf, path.nodes)
    choices = at_nodes(select, tree, nodes)
    taken = from_below(jnp.full_like(path.leaf, _NO_STEP), path.actions)
    stays = (choices == taken) & onward(tree, lambda edges: gather(edges, nodes, choices))
    leaving = jax.lax.cummax(jnp.where(stays, 0, path.levels), 1)
    ends = gather(_end_of(paths, tree, nodes, choices, onward), leaving)
    return paths._replace(ends=write(paths.ends, ends, only(path.taken, nodes, tree)))


def follow_all(select: Callable[[Tree], Array], paths: Paths, tree: Tree) -> Paths:
    """Finds every node's end afresh. Each jump goes twice as far down as the one before."""
    nodes = jnp.broadcast_to(jnp.arange(tree.num_simulations + 1), tree.node_visits.shape)
    choices = at_nodes(select, tree, nodes)
    children, discounts = gather((tree.children_index, tree.children_discounts), nodes, choices)
    lowest = jnp.where(discounts != 0, children, nodes)
    for _ in range(paths.steps.shape[2].bit_length()):
        lowest = gather(lowest, lowest)
    return paths._replace(ends=gather(nodes * tree.num_actions + choices, lowest).astype(jnp.int32))
