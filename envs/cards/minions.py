"""Minions, each packed in one word that holds all there is to know of it."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.cards.table import EFFECTS, Card

SLOTS = 5
"""Of each player's row."""

# A minion's fields. CARD is its place in the table plus one, and 0 in an empty slot.
CARD, ATTACK, MAX_HEALTH, HEALTH, TAUNT, READY = range(6)
ON_ATTACK, ON_DEATH = slice(6, 9), slice(9, 12)  # how many times it has each of EFFECTS
_BITS = np.array([6, 4, 4, 4, 1, 1, 2, 2, 2, 2, 2, 2])
_SHIFTS, LIMITS = (32 - np.cumsum(_BITS)).astype(np.uint32), (1 << _BITS) - 1
FIELDS = len(_BITS)


def unpack(words: Array) -> Array:
    """uint32[...] to int32[..., FIELDS]."""
    return (words[..., None] >> _SHIFTS).astype(jnp.int32) & LIMITS


def pack(fields: Array) -> Array:
    """The inverse, with each field cut off at its limit."""
    return (jnp.clip(fields, 0, LIMITS).astype(jnp.uint32) << _SHIFTS).sum(-1, dtype=jnp.uint32)


def in_order(words: Array) -> Array:
    """Each row's largest word first, so that a row does not show in which order its minions came."""
    mine, other, slots = words[..., :, None], words[..., None, :], np.arange(SLOTS)
    rank = ((other > mine) | ((other == mine) & (slots < slots[:, None]))).sum(-1)
    return jnp.where(rank[..., None, :] == slots[:, None], other, 0).max(-1)


def counted(effects: tuple[str, ...]) -> list[int]:
    return [effects.count(effect) for effect in EFFECTS]


def fields_of(card: Card, number: int) -> list[int]:
    """What playing this card adds to a slot: a whole minion to an empty one, or a spell's gifts."""
    occupant = number + 1 if card.kind == "minion" else 0
    own = [occupant, card.attack, card.health, card.health, card.taunt, 0]
    return [*own, *counted(card.on_attack), *counted(card.on_death)]
