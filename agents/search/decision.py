"""From a batch of positions to moves and training targets."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from mctx import Tree

from agents.search import forcing, gumbel, ismcts, proofs, puct, stock, tactics, temperatures
from agents.search.extras import Extras
from agents.search.information_sets import Forest
from agents.search.loop import Evaluate, fold_in, grow, mask, normalised
from agents.settings.search import SearchSettings
from envs import BoardEnv, Env, State


class Analysis(NamedTuple):
    """What lies behind a move. Values are in [-1, 1], for the player to move.

    Attributes:
      action: [B], the move.
      prior: [B, A], the policy before search, noise and temperatures.
      policy: [B, A], the policy after search, which is the training target.
      visits: [B, A].
      values: [B, A], each move's value; NaN where nothing is known.
      value: [B], the position's.
    """

    action: Array
    prior: Array
    policy: Array
    visits: Array
    values: Array
    value: Array


class Decision(NamedTuple):
    analysis: Analysis
    blunder: Array  # bool[B]
    tree: Tree | Forest


def search(
    env: Env, evaluate: Evaluate, settings: SearchSettings, keys: Array, states: State, moves: Array
) -> Decision:
    """Searches each game with its own key. `moves` [B] counts the moves made so far."""
    settings.check()
    root_keys, noise_keys, tree_keys, move_keys = (fold_in(keys, use) for use in range(4))
    states = unknowing(env, fold_in(keys, 4), states)
    softmax_temp = temperatures.softmax_temperature(settings, moves)
    move_temp = temperatures.move_temperature(settings, moves)

    def evaluate_leaf(keys: Array, states: State) -> tuple[Array, Array]:
        logits, values = evaluate(keys, states)
        return logits / softmax_temp if settings.softmax_nodes == "all" else logits, values

    logits, values = evaluate(root_keys, states)
    legal = jax.vmap(env.legal_action_mask)(states)
    prior, area = (
        jax.nn.softmax(mask(logits, legal)),
        env.grid.area if isinstance(env, BoardEnv) else env.num_actions,
    )
    tried = proofs.worth_trying(env, states, legal) if settings.proofs else legal
    root_logits, extra_data = mask(logits / softmax_temp, tried), Extras()

    def decided(analysis: Analysis, tree: Tree | Forest) -> Decision:
        blunder = temperatures.is_blunder(settings, moves, analysis.policy, analysis.action)
        return Decision(
            analysis._replace(policy=temperatures.policy_target(settings, analysis.policy)), blunder, tree
        )

    if settings.kind == "ismcts":
        first = puct.add_noise(settings, noise_keys, root_logits, area), values
        select = functools.partial(ismcts.by_puct, settings)
        forests = ismcts.grow(
            env,
            evaluate_leaf,
            select,
            tree_keys,
            states,
            first,
            settings.simulations,
            settings.transpositions,
        )
        found = analyse_forests(forests, prior)
        return decided(
            found._replace(action=puct.choose(settings, found.visits, found.action, move_keys, move_temp)),
            forests,
        )

    if settings.kind == "gumbel":
        seams = gumbel.seams(settings, evaluate_leaf)
        extra_data = Extras(root_gumbel=gumbel.root_noise(noise_keys, env.num_actions, move_temp))
    else:
        seams = puct.seams(settings, evaluate_leaf)
        root_logits = puct.add_noise(settings, noise_keys, root_logits, area)
    root = mctx.RootFnOutput(prior_logits=root_logits, value=values, embedding=states)
    seams, extra_data = tactics.fitted(env, settings, seams, extra_data, states, moves)

    if settings.backend == "mctx":
        tree = stock.run(env, evaluate_leaf, settings, tree_keys[0], root, move_temp).search_tree
    else:
        tree = grow(env, seams, tree_keys, root, settings.most_simulations, extra_data)

    if settings.kind == "gumbel":
        action = gumbel.choose(settings, tree)
    else:
        visits = tree.children_visits[:, Tree.ROOT_INDEX]
        action = puct.choose(settings, visits, puct.most_visited(tree), move_keys, move_temp)
    policy = seams.target(tree)
    if settings.forcing == "both":
        action = forcing.overrule(tree, action)
    if settings.proofs:
        action = proofs.overrule(tree, action, policy)
    return decided(analyse_tree(tree, action, prior, policy), tree)


def unknowing(env: Env, keys: Array, states: State) -> State:
    """The states with whatever their movers cannot see redrawn, so that no search reads it."""
    return states if env.perfect_information else jax.vmap(env.determinize)(states, keys)


def analyse_forests(forests: Forest, prior: Array) -> Analysis:
    """The move is the most visited, and the position's value the mean over the iterations."""
    visits, values, action = ismcts.root_moves(forests)
    policy = normalised(visits, prior)
    return Analysis(action, prior, policy, visits, values, (policy * jnp.nan_to_num(values)).sum(-1))


def analyse_tree(tree: Tree, action: Array, prior: Array, policy: Array) -> Analysis:
    """The position's value is the policy's mean over the moves; unvisited ones take the root's own."""
    visits, values = tree.children_visits[:, Tree.ROOT_INDEX], tree.summary().qvalues
    value = (policy * jnp.where(visits > 0, values, tree.raw_values[:, Tree.ROOT_INDEX, None])).sum(-1)
    return Analysis(action, prior, policy, visits, jnp.where(visits > 0, values, jnp.nan), value)
