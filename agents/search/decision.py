"""From a batch of positions to moves and training targets, by any policy. B is the batch."""

from typing import Any, NamedTuple

import chex
import jax
from jax import Array
from mctx import Tree

from agents.search import proofs, reuse, temperatures
from agents.search.analysis import Analysis
from agents.search.information_sets import Forest
from agents.search.loop import Evaluate, fold_in, mask
from agents.search.policy import Root, SearchPolicy
from agents.settings import built
from agents.settings.search import SearchSettings
from envs import Env, State
from envs.chance import refuse_foresight


class Decision(NamedTuple):
    """A search's result.

    Attributes:
      analysis: the move, the target and what lies behind them.
      blunder: bool[B], whether a sampled move was far worse than the best.
      tree: as the search left it.
    """

    analysis: Analysis
    blunder: Array
    tree: Tree | Forest


class Memory(NamedTuple):
    """What a search hands to the same game's next: its policy's own state, and with `reuse` a subtree."""

    own: Any = None
    subtree: Tree | None = None


def policy_of(env: Env, settings: SearchSettings) -> SearchPolicy:
    """The policy that `settings.kind` names."""
    settings.check()
    return built(settings, "search.", env=env, settings=settings)


def search(
    env: Env, evaluate: Evaluate, settings: SearchSettings, keys: Array, states: State, moves: Array
) -> Decision:
    """Searches each game afresh.

    Args:
      env: the game.
      evaluate: (keys [B], states [B]) to (logits [B, A], values [B]), such as `agents.evaluator` makes.
      settings: the policy, and all that steers it.
      keys: [B], one for each game.
      states: [B].
      moves: int[B], made so far, for the temperatures that go by move number.
    """
    memory = Memory(policy_of(env, settings).blank_memory(states))
    return search_on(env, evaluate, settings, keys, states, moves, memory)[0]


def blank_memory(env: Env, settings: SearchSettings, states: State) -> Memory:
    """What `search_on` starts from in games [B] that have just begun."""
    subtree = reuse.nothing(env, states, settings.most_visits) if settings.reuse else None
    return Memory(policy_of(env, settings).blank_memory(states), subtree)


def search_on(
    env: Env,
    evaluate: Evaluate,
    settings: SearchSettings,
    keys: Array,
    states: State,
    moves: Array,
    memory: Memory,
) -> tuple[Decision, Memory]:
    """`search`, with what each game's last search left. It also gives what this one leaves for the next.

    A subtree is used only if it is of the position that is searched.
    """
    chex.assert_equal_shape_prefix([keys, moves, *jax.tree.leaves(states)], 1)
    policy, states = policy_of(env, settings), unknowing(env, fold_in(keys, 4), states)
    softmax_temp = temperatures.softmax_temperature(settings, moves)

    def evaluate_leaf(keys: Array, states: State) -> tuple[Array, Array]:
        logits, values = evaluate(keys, states)
        return logits / softmax_temp if settings.softmax_nodes == "all" else logits, values

    logits, values = evaluate(fold_in(keys, 0), states)
    legal = jax.vmap(env.legal_action_mask)(states)
    tried = proofs.worth_trying(env, states, legal) if settings.proofs else legal
    root = Root(
        states=states,
        logits=mask(logits / softmax_temp, tried),
        values=values,
        prior=jax.nn.softmax(mask(logits, legal)),
        moves=moves,
        temperature=temperatures.move_temperature(settings, moves),
        memory=memory.own,
        subtree=memory.subtree,
    )
    found, tree = policy.decide(evaluate_leaf, keys, root)
    chex.assert_shape(found.action, legal.shape[:1])
    chex.assert_shape(found.policy, legal.shape)

    blunder = temperatures.is_blunder(settings, moves, found.policy, found.action)
    found = found._replace(policy=temperatures.policy_target(settings, found.policy))
    subtree = (
        None if memory.subtree is None else reuse.subtree(tree, found.action, memory.subtree.num_simulations)
    )
    return Decision(found, blunder, tree), Memory(policy.remember(root, tree, found.action), subtree)


def unknowing(env: Env, keys: Array, states: State) -> State:
    """The states with whatever their movers cannot see redrawn, so that no search reads it."""
    refuse_foresight(env)
    return states if env.perfect_information else jax.vmap(env.determinize)(states, keys)
