"""Proven results, backed up through the tree (MCTS-solver).

A proven move is stored as a move that ends the game is: its reward is the exact result and its discount
is 0, so no simulation goes below it. A move that need not be played, because it is proven to lose or
another is proven to win, gets the logit of an illegal one. Every node keeps at least one move.
"""

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search import paths
from agents.search.backups import Local, chained
from agents.search.loop import ILLEGAL, Seams, mask, normalised
from agents.search.nodes import gather, read, write
from agents.search.paths import Path
from envs import Env, State


def worth_trying(env: Env, states: State, legal: Array) -> Array:
    """bool[B, A]: the moves that win at once where there are any, and otherwise all legal ones.

    A search can overlook such a win for good, when its prior is tiny and another move looks won too.
    """

    def wins(state: State, action: Array) -> Array:
        return env.rewards(env.step(state, action))[env.current_player(state)] >= 1

    found = legal & jax.lax.map(lambda a: jax.vmap(wins, (0, None))(states, a), jnp.arange(env.num_actions)).T
    return jnp.where(found.any(-1, keepdims=True), found, legal)


def _judged(logits: Array, rewards: Array, known: Array) -> tuple[Array, Array]:
    """A node's logits without the moves that need not be played, and whether all the rest are known."""
    wins = known & (rewards >= 1)
    needed = (logits > ILLEGAL) & jnp.where(wins.any(-1, keepdims=True), wins, ~known | (rewards > -1))
    return mask(logits, needed | ~needed.any(-1, keepdims=True)), ~(needed & ~known).any(-1)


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
        logits, settled = _judged(logits, rewards, known)
        reward, discount = read(arrays[1:], *edge_to(node))
        value = reward + discount * jnp.where(known, rewards, -1).max(-1)
        return node, going, logits, going & settled & (node > Tree.ROOT_INDEX), value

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


def _prove_along(tree: Tree, path: Path) -> Tree:
    """`_prove` at all levels at once: judges each node as if the edge below it were proven.

    A node passes on the better of that edge's value and its best other known one. For the root's mover
    that is a clip from one side, and clips compose.
    """
    logits, rewards, discounts, children = gather(
        (tree.children_prior_logits, tree.children_rewards, tree.children_discounts, tree.children_index),
        path.nodes,
    )
    taken = jnp.arange(tree.num_actions) == path.actions[..., None]
    known = (children != Tree.UNVISITED) & (discounts == 0)
    others = jnp.where(known & ~taken, rewards, -1).max(-1)
    reward, discount = gather((tree.children_rewards, tree.children_discounts), path.nodes, path.actions)

    def compose(first: tuple[Array, Array], then: tuple[Array, Array]) -> tuple[Array, Array]:
        return first[0].clip(*then), first[1].clip(*then)

    own = path.signs > 0
    clips = jnp.where(own, others, -jnp.inf), jnp.where(own, jnp.inf, -others)
    result = path.signs[:, 0] * reward[:, 0]
    passed_on = result[:, None].clip(*jax.lax.associative_scan(compose, clips, axis=1))
    values = path.signs * paths.from_below(result, passed_on)

    logits, settled = _judged(logits, jnp.where(taken, values[..., None], rewards), known | taken)
    highest = jnp.where(settled, len(path.levels), path.levels).min(1, keepdims=True)
    at = paths.only(path.taken & (discount[:, :1] == 0) & (path.levels <= highest), path.nodes, tree)
    return tree.replace(
        children_prior_logits=write(tree.children_prior_logits, logits, at),
        children_rewards=write(tree.children_rewards, values, at, path.actions),
        children_discounts=write(tree.children_discounts, jnp.zeros_like(values), at, path.actions),
    )


def proving(seams: Seams) -> Seams:
    def target(tree: Tree) -> Array:
        logits = tree.children_prior_logits[:, Tree.ROOT_INDEX]
        return normalised(jnp.where(logits > ILLEGAL, seams.target(tree), 0), jax.nn.softmax(logits))

    return seams._replace(back_up=chained(Local(_prove, _prove_along), seams.back_up), target=target)


def overrule(tree: Tree, action: Array, policy: Array) -> Array:
    """The search's own choice, unless the proofs rule it out; then the policy's best move."""
    allowed = read(tree.children_prior_logits, jnp.zeros_like(action), action) > ILLEGAL
    return jnp.where(allowed, action, policy.argmax(-1))
