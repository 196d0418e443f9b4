"""The same searches by mctx's stock policies, as a reference and a peer."""

import jax
import mctx
from jax import Array

from agents.search.loop import ILLEGAL, SCOPE, Evaluate, transition
from agents.settings import built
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

    return built(settings, "search.", env=env, settings=settings)._by_mctx(
        noise,
        params=None,
        rng_key=key,
        root=root,
        recurrent_fn=recurrent_fn,
        num_simulations=settings.simulations,
        invalid_actions=root.prior_logits == ILLEGAL,
    )
