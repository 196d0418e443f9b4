"""Longer search for the games whose best move is in doubt."""

import math

import jax.numpy as jnp
from jax import Array
from mctx import Tree

from agents.search.backups import Local, chained
from agents.search.extras import Extras
from agents.search.loop import ILLEGAL, Seams
from agents.settings.search import SearchSettings


def start(extras: Extras, settings: SearchSettings, stones: Array) -> Extras:
    return extras._replace(
        granted=jnp.full(len(stones), settings.simulations, jnp.int32),
        extensible=stones >= settings.extension_stones,
        exploration=jnp.ones(len(stones)),
    )


def extending(settings: SearchSettings, seams: Seams) -> Seams:
    """When a game has used its budget, it gets half as much again if its most visited move loses too often,
    in which case it also explores a third as much, or leads by too little."""

    def grant(tree: Tree, *_: object) -> Tree:
        extras, visits = tree.extra_data, tree.children_visits[:, Tree.ROOT_INDEX]
        used = visits.sum(-1)
        visits *= tree.children_prior_logits[:, Tree.ROOT_INDEX] > ILLEGAL  # Proofs may have ruled some out.
        top = jnp.arange(tree.num_actions) == visits.argmax(-1, keepdims=True)
        most, second = visits.max(-1), jnp.where(top, 0, visits).max(-1)
        risky = (top * extras.losses).sum(-1) > settings.extension_losses * most
        close = most - second <= settings.extension_lead * settings.simulations
        due = extras.extensible & (used == extras.granted) & (extras.granted < settings.most_simulations)
        extras = extras._replace(
            granted=extras.granted + (due & (risky | close)) * (settings.simulations // 2),
            exploration=jnp.where(due & risky, extras.exploration / 3, extras.exploration),
        )
        return tree.replace(extra_data=extras)

    def budget(tree: Tree, simulation: Array) -> Array:
        return seams.budget(tree, simulation) & (simulation < tree.extra_data.granted)

    period = math.gcd(settings.simulations, settings.simulations // 2)
    return seams._replace(back_up=chained(seams.back_up, Local(grant, grant, period=period)), budget=budget)
