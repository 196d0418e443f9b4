"""The same searches by mctx's stock policies, as a reference and a peer."""

import functools

import jax
import mctx
from jax import Array

from agents.search import puct
from agents.search.loop import ILLEGAL, SCOPE, Evaluate, transition
from agents.settings.search import SearchSettings
from envs import Env, State


@jax.named_scope(SCOPE)
def run(
    env: Env, evaluate: Evaluate, settings: SearchSettings, key: Array, root: mctx.RootFnOutput, noise: Array
) -> mctx.PolicyOutput:
    """`noise` [B] scales Gumbel's. PUCT's is already in the root: mctx would waste it on illegal moves.

    mctx does add nodes below a finished game, but a discount of 0 keeps them from counting.
    """

    def recurrent_fn(
        _: None, key: Array, actions: Array, states: State
    ) -> tuple[mctx.RecurrentFnOutput, State]:
        return transition(env, evaluate, jax.random.split(key, len(actions)), actions, states)

    common = {"params": None, "rng_key": key, "root": root, "recurrent_fn": recurrent_fn}
    common |= {"num_simulations": settings.simulations, "invalid_actions": root.prior_logits == ILLEGAL}
    if settings.kind == "gumbel":
        return mctx.gumbel_muzero_policy(
            **common,
            qtransform=functools.partial(
                mctx.qtransform_completed_by_mix_value,
                value_scale=settings.value_scale,
                maxvisit_init=settings.visit_offset,
                rescale_values=settings.rescale_values,
            ),
            max_num_considered_actions=settings.considered_moves,
            gumbel_scale=noise[:, None],
        )
    # muzero_policy without a second draw of noise. So large a base keeps the exploration weight fixed.
    select = functools.partial(
        mctx.muzero_action_selection, qtransform=puct.unit_values, pb_c_init=settings.c_puct, pb_c_base=1e30
    )
    tree = mctx.search(
        **common,
        root_action_selection_fn=functools.partial(select, depth=0),
        interior_action_selection_fn=select,
    )
    return mctx.PolicyOutput(
        action=puct.most_visited(tree), action_weights=puct.visit_shares(tree), search_tree=tree
    )
