"""Counting each root move's lost simulations, and the policy target that is adjusted by them."""

import jax
import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search.backups import Local, chained
from agents.search.extras import Extras
from agents.search.loop import Seams, normalised
from agents.search.nodes import read
from agents.search.paths import Path
from envs import Env


def start(extras: Extras, legal: Array) -> Extras:
    return extras._replace(losses=jnp.zeros(legal.shape, jnp.int32))


def outcome(env: Env, tree: Tree, leaf: Array) -> Array:
    """[B]: the reward of the root's mover at each leaf, which is 0 unless the game is over there."""
    player = jax.vmap(env.current_player)(jax.tree.map(lambda x: x[:, Tree.ROOT_INDEX], tree.embeddings))
    rewards = jax.vmap(env.rewards)(read(tree.embeddings, leaf))
    return jnp.where(player == 0, rewards[:, 0], rewards[:, 1])


def counting(env: Env, seams: Seams) -> Seams:
    def count(tree: Tree, lost: Array, move: Array) -> Tree:
        losses = tree.extra_data.losses + lost[:, None] * jax.nn.one_hot(move, tree.num_actions, dtype=int)
        return tree.replace(extra_data=tree.extra_data._replace(losses=losses))

    def walking(tree: Tree, leaf: Array, active: Array) -> Tree:
        lost = active & (outcome(env, tree, leaf) < 0)
        return count(tree, lost, root_move(tree, leaf, lost))

    def along(tree: Tree, path: Path) -> Tree:
        move = jnp.where(path.nodes == Tree.ROOT_INDEX, path.actions, 0).max(1)
        return count(tree, path.active & (outcome(env, tree, path.leaf) < 0), move)

    return seams._replace(back_up=chained(Local(walking, along, ("losses",)), seams.back_up))


def root_move(tree: Tree, leaf: Array, wanted: Array) -> Array:
    """[B]: the first move on the way to each wanted leaf."""
    node = jax.lax.while_loop(
        lambda node: (wanted & (read(tree.parents, node) > Tree.ROOT_INDEX)).any(),
        lambda node: jnp.where(read(tree.parents, node) > Tree.ROOT_INDEX, read(tree.parents, node), node),
        jnp.where(wanted, leaf, Tree.ROOT_INDEX),
    )
    return read(tree.action_from_parent, node)


def adjusting(seams: Seams) -> Seams:
    """Scales each move's target by 1 - losses / visits, unless nothing would be left.

    For PUCT, whose target is the visits, that gives visits - losses.
    """

    def target(tree: Tree) -> Array:
        policy, visits = seams.target(tree), tree.children_visits[:, Tree.ROOT_INDEX]
        return normalised(policy * (1 - tree.extra_data.losses / jnp.maximum(visits, 1)), policy)

    return seams._replace(target=target)
