"""Positions, moves and broken rules in words. All of it runs on the host."""

from typing import NamedTuple

import jax
import numpy as np

from envs.base import PLAYERS
from envs.cards import minions
from envs.cards.minions import ATTACK, CARD, HEALTH, MAX_HEALTH, ON_ATTACK, ON_DEATH, READY, SLOTS, TAUNT
from envs.cards.moves import HERO, Move, book_of
from envs.cards.rules import ATTACKS, SUMMONS, mana_of, random_target
from envs.cards.state import NOTHING, SECRET_SLOTS, Duel
from envs.cards.table import EFFECTS, TRIGGERS, Card


class Minion(NamedTuple):
    name: str
    numbers: str  # attack/health
    notes: list[str]

    def __str__(self) -> str:
        return f"{self.name} {self.numbers}"


class Side(NamedTuple):
    """One player's part of the table. A hidden card is None."""

    letter: str  # Moves call the mover's minions m1, m2, ..., and the other player's e1, e2, ...
    summary: str
    hand: list[Card | None]
    secrets: list[Card | None]
    minions: list[Minion]
    past: list[str]  # lines on the used cards, and on what the secrets have survived


def sides(table: tuple[Card, ...], state: Duel, viewer: int | None, reveal: bool) -> list[Side]:
    """The viewer's opponent, and then the viewer, who by default is the mover."""
    state = jax.device_get(state)
    mover = int(state.turn) % 2
    viewer, found = mover if viewer is None else viewer, []
    for player in (1 - viewer, viewer):
        row, shown = int(player != mover), reveal or player == viewer
        facts = [f"health {state.health[row]}", f"deck {(state.deck[row] != NOTHING).sum()}"]
        if state.fatigue[row]:
            facts.append(f"fatigue {state.fatigue[row]}")
        if player == mover:
            facts.append(f"mana {state.mana} of {mana_of(state.turn)}")
        hand, secrets = (
            [table[kind] if shown else None for kind in kinds if kind != NOTHING]
            for kinds in (np.repeat(np.arange(len(table)), state.hand[row]), state.secrets[row])
        )
        summary = f"{PLAYERS[player]}: {', '.join(facts)}"
        found.append(
            Side("me"[row], summary, hand, secrets, _row(table, state, row), _past(table, state, row))
        )
    return found


def _past(table: tuple[Card, ...], state: Duel, row: int) -> list[str]:
    used = np.repeat([card.name for card in table], state.spent[row])
    lines = [f"{'used':8}{' '.join(used)}"] if len(used) else []
    for slot, bits in enumerate(state.survived[row], 1):
        triggers = [name for place, name in enumerate(TRIGGERS) if bits >> place & 1]
        if triggers:
            lines.append(f"secret {slot} waits for no {' or '.join(triggers)}")
    return lines


def _row(table: tuple[Card, ...], state: Duel, row: int) -> list[Minion]:
    found = []
    for fields in np.asarray(minions.unpack(state.minions[row])):
        if not fields[CARD]:
            continue
        notes = []
        if fields[HEALTH] < fields[MAX_HEALTH]:
            notes.append(f"full health {fields[MAX_HEALTH]}")
        if fields[TAUNT]:
            notes.append("taunt")
        for when, counts in (("attack", fields[ON_ATTACK]), ("death", fields[ON_DEATH])):
            if counts.any():
                notes.append(f"{when}: {' '.join(np.repeat(EFFECTS, counts))}")
        if fields[READY]:
            notes.append("ready")
        found.append(Minion(table[fields[CARD] - 1].name, f"{fields[ATTACK]}/{fields[HEALTH]}", notes))
    return found


def card_text(card: Card) -> str:
    """What a card does, in a few words."""
    parts = [f"on {card.trigger}"] if card.trigger else []
    if card.kind == "minion" or card.attack or card.health:
        parts.append(("{}/{}" if card.kind == "minion" else "+{}/+{}").format(card.attack, card.health))
    if card.damage:
        whom = {"random": " at random", "all": " to all"}.get(card.target or "", "")
        parts.append(f"{card.damage} damage{whom}")
    if card.taunt:
        parts.append("taunt")
    if card.cancels:
        parts.append("cancels")
    parts += card.effects
    for when, effects in (("attack", card.on_attack), ("death", card.on_death)):
        if effects:
            parts.append(f"{when}: {' '.join(effects)}")
    return ", ".join(parts)


def position(far: Side, near: Side) -> str:
    lines = []
    for side in (far, near):
        lines.append(side.summary)
        for label, cards in (("hand", side.hand), ("secrets", side.secrets)):
            if any(cards):
                lines += [
                    f"  {label if number == 0 else '':8}{card.name} ({card.cost}): {card_text(card)}"
                    for number, card in enumerate(filter(None, cards))
                ]
            elif cards:
                lines.append(f"  {label:8}{len(cards)} hidden")
        lines += [f"  {line}" for line in side.past]
        lines += [
            f"  {side.letter}{slot:<7}{', '.join([str(minion), *minion.notes])}"
            for slot, minion in enumerate(side.minions, 1)
        ]
    return "\n".join(lines)


def _move(table: tuple[Card, ...], action: int) -> Move:
    return Move(*(column[action] for column in book_of(table).moves))


def describe(table: tuple[Card, ...], state: Duel, action: int, public: bool) -> str:
    """A legal move in words, with what chance and secrets made of it. In `public`, a secret has no name."""
    move, mine, theirs = _move(table, action), _row(table, state, 0), _row(table, state, 1)
    if move.secret:
        return "a secret" if public else f"{table[move.card].name}, face down"
    if move.event == NOTHING:
        return "end of turn"
    enemy = int(random_target(state)) if move.random else move.enemy
    target = "" if enemy == NOTHING else "the hero" if enemy == HERO else str(theirs[enemy])
    if move.event == ATTACKS:
        words = f"{mine[move.friend]} attacks {target}"
    else:
        target = target if move.friend == NOTHING else str(mine[move.friend])
        words = table[move.card].name + (f" on {target}" if target else "")
    secrets = [table[kind] for kind in np.asarray(state.secrets[1]) if kind != NOTHING]
    sprung = [card.name for card in secrets if card.trigger == TRIGGERS[move.event]]
    return words + (f", which springs {' and '.join(sprung)}" if sprung else "")


def why_illegal(table: tuple[Card, ...], state: Duel, action: int) -> str:
    move, mine, theirs = _move(table, action), _row(table, state, 0), _row(table, state, 1)
    if move.card != NOTHING:
        name = table[move.card].name
        if not state.hand[0, move.card]:
            return f"there is no {name} in the hand"
        if move.cost > state.mana:
            return f"{name} costs {move.cost} mana, with {state.mana} left"
    if move.friend >= len(mine):
        return f"there is no minion m{move.friend + 1}"
    if HERO != move.enemy >= len(theirs):
        return f"there is no minion e{move.enemy + 1}"
    if move.event != ATTACKS:
        limit = f"{SLOTS} minions" if move.event == SUMMONS else f"{SECRET_SLOTS} secrets"
        return f"a player has at most {limit}"
    if "ready" not in mine[move.friend].notes:
        return f"{mine[move.friend]} came, or has attacked, in this turn"
    if mine[move.friend].numbers.startswith("0/"):
        return f"{mine[move.friend]} has no attack"
    return "a minion with taunt must be attacked first"
