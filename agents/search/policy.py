"""A search policy: what makes the one simulation loop a particular search.

B is the batch and A the actions. Temperatures, blunders, tactics and subtree reuse wrap any policy.
"""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import mctx
from flax import struct
from jax import Array
from mctx import Tree

from agents.component import Component
from agents.search import forcing, proofs, reuse, stock, tactics, visits
from agents.search.analysis import Analysis, analyse_tree
from agents.search.extras import Extras
from agents.search.loop import ILLEGAL, Evaluate, Seams, fold_in, grow, normalised, whole_budget
from agents.search.nodes import at_node
from agents.search.walks import back_up_mean
from agents.settings import SettingError
from agents.settings.registry import is_users
from agents.settings.search import SearchSettings, check_tree_search
from envs import Env, State


class Root(NamedTuple):
    """The positions that a search starts from.

    Attributes:
      states: [B].
      logits: [B, A], after the softmax temperature, and ILLEGAL for moves that may not be tried.
      values: [B], the network's.
      prior: [B, A], the network's policy as it came.
      moves: int[B], made so far.
      temperature: [B], by which the move is to be sampled; 0 for the best move.
      memory: what `remember` gave after the game's last move, or else `blank_memory`.
      subtree: the tree below the last move, with `search.reuse`.
    """

    states: State
    logits: Array
    values: Array
    prior: Array
    moves: Array
    temperature: Array
    memory: Any = None
    subtree: Tree | None = None


class SearchPolicy(Component, kw_only=True):
    """Extend it, or `Gumbel` or `Puct`, and name the class as `search.kind`. Only `select_inside` is a must.

    Values are in [-1, 1], for the player to move. A tree is an `mctx.Tree`, whose root is node 0.

    Attributes:
      env: the game.
      settings: our own search settings. A subclass's fields are its own.
      check: (settings), raises SettingError for those that the policy cannot honour.
      back_up: (tree, leaves [B], active [B]) to the tree; by default the running mean. See `Seams`.
      budget: (tree, simulation) to bool[B], whether each game takes this simulation.
      ignores: how the names begin of those of `settings` that have no effect on it.
    """

    env: Env = struct.field(pytree_node=False)
    settings: SearchSettings

    check: ClassVar[Any] = staticmethod(check_tree_search)
    back_up: ClassVar[Any] = staticmethod(back_up_mean)
    budget: ClassVar[Any] = staticmethod(whole_budget)
    ignores: ClassVar[tuple[str, ...]] = ()

    def prepare(self, keys: Array, root: Root) -> tuple[Array, Extras]:
        """The root's logits [B, A], with any noise, and what rides in `tree.extra_data`. `keys` is [B].

        Scale noise by `settings.noise_weight` or `root.temperature`, which are 0 when an agent plays to win.
        """
        return root.logits, Extras()

    def select_root(self, tree: Tree) -> Array:
        """int[B]: the move with which each game's next simulation starts."""
        return at_node(self.select_inside, tree)

    def select_inside(self, node: Tree) -> Array:
        """The move to try at one node of one game, which comes as node 0 of an unbatched tree.

        Its legal moves are `node.children_prior_logits[0] > ILLEGAL`.
        """
        raise SettingError(f"the search policy {type(self).__name__} lacks select_inside")

    def target(self, tree: Tree) -> Array:
        """[B, A]: the policy to learn from a finished tree; by default the shares of the visits."""
        return visits.visit_shares(tree)

    def choose(self, keys: Array, tree: Tree, temperature: Array) -> Array:
        """int[B]: the move to play; by default in proportion to visits^(1 / temperature [B])."""
        counts = tree.children_visits[:, Tree.ROOT_INDEX]
        return visits.choose(self.settings, counts, visits.most_visited(tree), keys, temperature)

    def blank_memory(self, states: State) -> Any:
        """The `root.memory` of games that have just begun: None, or a pytree whose leaves start with B."""
        return None

    def remember(self, root: Root, tree: Tree, action: Array) -> Any:
        """The `root.memory` of each game's next search in self-play, whichever player makes it."""
        return root.memory

    def decide(self, evaluate: Evaluate, keys: Array, root: Root) -> tuple[Analysis, Any]:
        """The whole search, and its tree. Only a policy that does not use mctx's tree overrides this."""
        env, settings = self.env, self.settings
        noise_keys, tree_keys, move_keys = (fold_in(keys, use) for use in (1, 2, 3))
        logits, extras = self.prepare(noise_keys, root)
        seams = Seams(evaluate, self.select_root, self.select_inside, self.target, self.back_up, self.budget)
        seams = _lawful(seams) if is_users(settings.kind) else seams
        seams, extras = tactics.fitted(env, settings, seams, extras, root.states, root.moves)
        start = mctx.RootFnOutput(prior_logits=logits, value=root.values, embedding=root.states)

        if settings.backend == "mctx":
            tree = stock.run(env, evaluate, settings, tree_keys[0], start, root.temperature).search_tree
        else:
            kept = None if root.subtree is None else reuse.rerooted(root.subtree, start)
            tree = grow(env, seams, tree_keys, start, settings.most_simulations, extras, kept)

        action, policy = self.choose(move_keys, tree, root.temperature), seams.target(tree)
        action = _or_first(action, ~tree.root_invalid_actions) if is_users(settings.kind) else action
        if settings.forcing == "both":
            action = forcing.overrule(tree, action)
        if settings.proofs:
            action = proofs.overrule(tree, action, policy)
        return analyse_tree(tree, action, root.prior, policy), tree


def _or_first(action: Array, legal: Array) -> Array:
    """The action [...], or else the first that is legal [..., A]."""
    allowed = (legal & (jnp.arange(legal.shape[-1]) == action[..., None])).any(-1)
    return jnp.where(allowed, action, legal.argmax(-1)).astype(jnp.int32)


def _lawful(seams: Seams) -> Seams:
    """Keeps illegal moves out of the tree and the target, whatever a user's policy does."""

    def target(tree: Tree) -> Array:
        legal = ~tree.root_invalid_actions
        return normalised(seams.target(tree) * legal, normalised(legal, legal))

    return seams._replace(
        select_root=lambda tree: _or_first(seams.select_root(tree), ~tree.root_invalid_actions),
        select_inside=lambda node: _or_first(
            seams.select_inside(node), node.children_prior_logits[0] > ILLEGAL
        ),
        target=target,
    )
