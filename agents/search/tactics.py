"""Fitting the tactical pieces that the settings ask for to a search's seams."""

import jax
from jax import Array

from agents.search import extension, forcing, losses, proofs
from agents.search.extras import Extras
from agents.search.loop import Seams
from agents.settings.search import SearchSettings
from envs import BoardEnv, Env, State


def fitted(
    env: Env, settings: SearchSettings, seams: Seams, extras: Extras, states: State, moves: Array
) -> tuple[Seams, Extras]:
    """With none of them on, the seams and extras come back as they are."""
    legal = jax.vmap(env.legal_action_mask)(states)
    if settings.loss_adjusted or settings.extensions:
        seams, extras = losses.counting(env, seams), losses.start(extras, legal)
    if settings.loss_adjusted:
        seams = losses.adjusting(seams)
    if settings.forcing != "none":
        seams, extras = forcing.forcing(env, seams, settings.forcing == "both"), forcing.start(extras, legal)
    if settings.extensions:
        stones = jax.vmap(env.stones)(states).sum((1, 2, 3)) if isinstance(env, BoardEnv) else moves
        seams, extras = extension.extending(settings, seams), extension.start(extras, settings, stones)
    if settings.proofs:
        seams = proofs.proving(seams)
    return seams, extras
