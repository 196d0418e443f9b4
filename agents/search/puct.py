"""PUCT as SAI has it: Q + c P sqrt(N) / (1 + n), with Q in [0, 1].

https://github.com/sai-dev/sai
"""

import functools
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from mctx import Tree

from agents.search.extras import Extras
from agents.search.loop import ILLEGAL, mask
from agents.search.nodes import at_node
from agents.search.policy import Root, SearchPolicy
from agents.search.rows import first_best, softmax
from agents.search.visits import most_visited, visit_shares
from agents.settings.search import SearchSettings, check_puct
from envs import BoardEnv, Env

unit_values = functools.partial(mctx.qtransform_by_min_max, min_value=-1.0, max_value=1.0)
"""Q in [0, 1], and 0 for an unvisited move."""

_GO_CONCENTRATION, _CHESS_ALPHA = 0.03 * 361, 0.3
"""AlphaZero's: its alpha summed over a Go board, and its alpha in chess."""


def usual_alpha(settings: SearchSettings, env: Env, legal: Array) -> Array | float:
    """The noise's alpha for roots with these `legal` moves [B, A]: one for all, or [B].

    SAI shares Go's concentration among a board's points. Other actions may be nearly all illegal, as chess's
    4,672 are, and so small an alpha would put the noise on one move. There the legal moves share it.
    """
    if settings.noise_alpha_by == "legal" and alpha_goes_by_legal_moves(env):
        return jnp.minimum(_GO_CONCENTRATION / legal.sum(-1).clip(1), _CHESS_ALPHA)
    return _GO_CONCENTRATION / (env.grid.area if isinstance(env, BoardEnv) else env.num_actions)


def alpha_goes_by_legal_moves(env: Env) -> bool:
    """Whether the game has many actions, and they are not the points of a board."""
    view = env.observation_shape
    are_points = isinstance(env, BoardEnv) or (len(view) == 3 and env.num_actions <= view[0] * view[1] + 1)
    return not are_points and _GO_CONCENTRATION / env.num_actions < _CHESS_ALPHA


def add_noise(settings: SearchSettings, keys: Array, logits: Array, env: Env) -> Array:
    """Mixes Dirichlet noise over the legal moves into the root's prior."""
    legal = logits > ILLEGAL
    alpha = jnp.where(settings.noise_alpha > 0, settings.noise_alpha, usual_alpha(settings, env, legal))
    # Gammas of a small alpha underflow, so they are drawn and normalised as logarithms.
    draw = functools.partial(jax.random.loggamma, shape=logits.shape[1:])
    log_gammas = jax.vmap(draw, (0, 0 if alpha.ndim else None))(keys, alpha)
    noise = jax.nn.softmax(mask(jnp.maximum(log_gammas, -1e30), legal))
    prior = (1 - settings.noise_weight) * jax.nn.softmax(logits) + settings.noise_weight * noise
    return mask(jnp.log(jnp.maximum(prior, jnp.finfo(prior.dtype).tiny)), legal)


def best(
    settings: SearchSettings,
    c: Array | float,
    reduction: Array | float,
    logits: Array,
    visits: Array,
    q: Array,
    mean: Array,
    node_visits: Array,
) -> Array:
    """An unvisited move is worth the parent's mean value - reduction * sqrt(prior already visited).

    mctx's own selection draws random numbers at every level to break ties; this takes the first.
    """
    prior = softmax(logits)
    if settings.first_play == "parent":
        visited = jnp.where(visits > 0, prior, 0).sum()
        q = jnp.where(visits > 0, q, mean - reduction * jnp.sqrt(visited))
    return first_best(mask(q + c * jnp.sqrt(node_visits) * prior / (1 + visits), logits > ILLEGAL))


def select(settings: SearchSettings, reduction: Array | float, node: Tree) -> Array:
    c = settings.c_puct * node.extra_data.exploration if settings.extensions else settings.c_puct
    edges = node.children_prior_logits[0], node.children_visits[0], unit_values(node, 0)
    return best(settings, c, reduction, *edges, (node.node_values[0] + 1) / 2, node.node_visits[0])


class Puct(SearchPolicy):
    """AlphaZero's search with SAI's first-play urgency: Dirichlet noise at the root, and visits as target."""

    check: ClassVar[Any] = staticmethod(check_puct)
    ignores: ClassVar[tuple[str, ...]] = ("considered_moves", "value_scale", "visit_offset", "rescale_values")

    def prepare(self, keys: Array, root: Root) -> tuple[Array, Extras]:
        return add_noise(self.settings, keys, root.logits, self.env), Extras()

    def select_root(self, tree: Tree) -> Array:
        """A noisy root has no first-play reduction."""
        reduction = jnp.where(self.settings.noise_weight > 0, 0.0, self.settings.first_play_reduction)
        return at_node(functools.partial(select, self.settings, reduction), tree)

    def select_inside(self, node: Tree) -> Array:
        return select(self.settings, self.settings.first_play_reduction, node)

    def _by_mctx(self, noise: Array, **arguments: Any) -> mctx.PolicyOutput:
        """muzero_policy without a second draw of noise. So large a base keeps c_puct fixed."""
        select = functools.partial(
            mctx.muzero_action_selection,
            qtransform=unit_values,
            pb_c_init=self.settings.c_puct,
            pb_c_base=1e30,
        )
        tree = mctx.search(
            **arguments,
            root_action_selection_fn=functools.partial(select, depth=0),
            interior_action_selection_fn=select,
        )
        return mctx.PolicyOutput(
            action=most_visited(tree), action_weights=visit_shares(tree), search_tree=tree
        )
