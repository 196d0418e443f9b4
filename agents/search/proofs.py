"""Proven results, backed up through the tree (MCTS-solver).

A proven move is stored as a move that ends the game is: its reward is the exact result and its discount
is 0, so no simulation goes below it. A move that need not be played, because it is proven to lose or
another is proven to win, gets the logit of an illegal one. Every node keeps at least one move.
"""

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search.loop import ILLEGAL, Seams, mask, normalised
from agents.search.nodes import read, write
from envs import Env, State


def proven_moves(tree: Tree) -> Array:
    """bool[B, nodes, A]. Such a move's exact value is in `children_rewards`."""
    return (tree.children_index != Tree.UNVISITED) & (tree.children_discounts == 0)


def worth_trying(env: Env, states: State, legal: Array) -> Array:
    """bool[B, A]: the moves that win at once where there are any, and otherwise all legal ones.

    A search can overlook such a win for good, when its prior is tiny and another move looks won too.
    """

    def wins(state: State, action: Array) -> Array:
        return env.rewards(env.step(state, action))[env.current_player(state)] >= 1

    found = legal & jax.lax.map(lambda a: jax.vmap(wins, (0, None))(states, a), jnp.arange(env.num_actions)).T
    return jnp.where(found.any(-1, keepdims=True), found, legal)


def _prove(tree: Tree, leaf: Array, active: Array) -> Tree:
    """Climbs from each finished game for as long as the nodes above it turn out to be proven."""
    nowhere = tree.num_simulations + 1

    def edge_to(node: Array) -> tuple[Array, Array]:
        parent, action = read((tree.parents, tree.action_from_parent), node)
        return jnp.maximum(parent, 0), jnp.maximum(action, 0)

    def judge(arrays: tuple[Array, ...], node: Array, going: Array) -> tuple[Array, ...]:
        """A node's new logits, whether it is proven, and its value for the player who moved into it."""
        logits, rewards, discounts = read(arrays, node)
        known = (read(tree.children_index, node) != Tree.UNVISITED) & (discounts == 0)
        wins = known & (rewards >= 1)
        needed = (logits > ILLEGAL) & jnp.where(wins.any(-1, keepdims=True), wins, ~known | (rewards > -1))
        reward, discount = read(arrays[1:], *edge_to(node))
        value = reward + discount * jnp.where(known, rewards, -1).max(-1)
        proven = ~(needed & ~known).any(-1) & (node > Tree.ROOT_INDEX)
        return node, going, mask(logits, needed | ~needed.any(-1, keepdims=True)), going & proven, value

    def climb(
        carry: tuple[tuple[Array, ...], tuple[Array, ...]],
    ) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        """Writes first and reads afterwards, which lets XLA update the tree in place."""
        (logits, rewards, discounts), (node, going, row, proven, value) = carry
        parent, action = edge_to(node)
        edge = (jnp.where(proven, parent, nowhere), action)
        arrays = (
            write(logits, row, jnp.where(going, node, nowhere)),
            write(rewards, value, *edge),
            write(discounts, jnp.zeros_like(value), *edge),
        )
        return arrays, judge(arrays, parent, proven)

    arrays: tuple[Array, ...] = (tree.children_prior_logits, tree.children_rewards, tree.children_discounts)
    parent, action = edge_to(jnp.where(active, leaf, Tree.ROOT_INDEX))
    start = judge(arrays, parent, active & (read(tree.children_discounts, parent, action) == 0))
    (logits, rewards, discounts), _ = jax.lax.while_loop(
        lambda carry: carry[1][1].any(), climb, (arrays, start)
    )
    return tree.replace(children_prior_logits=logits, children_rewards=rewards, children_discounts=discounts)


def proving(seams: Seams) -> Seams:
    def back_up(tree: Tree, leaf: Array, active: Array) -> Tree:
        return seams.back_up(_prove(tree, leaf, active), leaf, active)

    def target(tree: Tree) -> Array:
        logits = tree.children_prior_logits[:, Tree.ROOT_INDEX]
        return normalised(jnp.where(logits > ILLEGAL, seams.target(tree), 0), jax.nn.softmax(logits))

    return seams._replace(back_up=back_up, target=target)


def overrule(tree: Tree, action: Array, policy: Array) -> Array:
    """The search's own choice, unless the proofs rule it out; then the policy's best move."""
    allowed = read(tree.children_prior_logits, jnp.zeros_like(action), action) > ILLEGAL
    return jnp.where(allowed, action, policy.argmax(-1))
