"""The cards, as data."""

import numbers
import re
from collections.abc import Sequence
from typing import NamedTuple

from envs.base import GameError

KINDS = ("minion", "spell", "secret")
EFFECTS = ("draw", "burn", "heal")
"""For the owner: draw a card; 2 damage to the opposing hero; 2 health to the own hero."""
TRIGGERS = ("attack", "minion", "spell")
"""The opponent attacks, plays a minion, or casts a spell."""
TARGETS = ("friend", "enemy", "random", "all")

MOST_MANA, MOST_POINTS, MOST_STACKED, MOST_COPIES, MOST_KINDS, LARGEST_DECK = 8, 15, 3, 4, 63, 100


class Card(NamedTuple):
    """One kind of card. Both players' decks hold `copies` of it.

    Attributes:
      attack, health, taunt, on_attack, on_death: a minion's own, or what a spell gives a `friend`.
      effects: happen when it is played, or for a secret when it is sprung.
      target: a spell's. A `friend` is an own minion. An `enemy` is an opposing minion or the hero, and
        `random` is one of those by chance. `all` is every opposing minion.
      damage: to a spell's target, or to the minion that springs a secret; for a spell, to its caster.
      trigger: what springs a secret.
      cancels: the attack or spell that springs this secret does nothing.
    """

    name: str
    kind: str
    cost: int
    copies: int = 1
    attack: int = 0
    health: int = 0
    taunt: bool = False
    on_attack: tuple[str, ...] = ()
    on_death: tuple[str, ...] = ()
    effects: tuple[str, ...] = ()
    target: str | None = None
    damage: int = 0
    trigger: str | None = None
    cancels: bool = False


TABLE = (
    Card("Moth", "minion", 1, copies=2, attack=1, health=1, on_death=("burn",)),
    Card("Scout", "minion", 1, copies=2, attack=1, health=1, on_death=("draw",)),
    Card("Hound", "minion", 2, copies=2, attack=3, health=2),
    Card("Warden", "minion", 3, copies=2, attack=2, health=4, taunt=True),
    Card("Herbalist", "minion", 3, copies=2, attack=3, health=3, effects=("heal",)),
    Card("Lancer", "minion", 4, copies=2, attack=5, health=3),
    Card("Colossus", "minion", 6, attack=6, health=7, taunt=True),
    Card("Dart", "spell", 1, copies=2, target="enemy", damage=2),
    Card("Spark", "spell", 1, target="random", damage=3),
    Card("Hail", "spell", 4, target="all", damage=2),
    Card("Ironbark", "spell", 2, target="friend", attack=2, health=2, taunt=True),
    Card("Bequest", "spell", 1, target="friend", on_death=("draw", "burn")),
    Card("Spyglass", "spell", 1, target="friend", on_attack=("draw",)),
    Card("Leech", "spell", 1, target="friend", on_attack=("heal",)),
    Card("Pitfall", "secret", 2, trigger="attack", damage=4),
    Card("Snare", "secret", 2, trigger="minion", damage=3),
    Card("Hush", "secret", 2, trigger="spell", cancels=True, effects=("draw",)),
)

_RANGES = {
    "cost": (0, MOST_MANA),
    "copies": (1, MOST_COPIES),
    "attack": (0, MOST_POINTS),
    "health": (0, MOST_POINTS),
    "damage": (0, MOST_POINTS),
}
_TAKEN = ("end", "exit", "help", "hint", "moves", "quit", "resign", "save", "undo")
_BODY = {"attack", "health", "taunt", "on_attack", "on_death"}


def check_table(table: Sequence[Card]) -> None:
    """Refuses a table that the rules cannot play."""
    if not isinstance(table, tuple) or not all(isinstance(card, Card) for card in table):
        raise GameError("the table must be a tuple of envs.cards.Card")
    for card in table:
        if problem := _problem(card):
            raise GameError(f"the card {card.name!r}: {problem}")
    names = [card.name.lower() for card in table]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise GameError(f"two cards are called {repeated[0]!r}")
    if len(table) > MOST_KINDS or not 5 <= sum(card.copies for card in table) <= LARGEST_DECK:
        raise GameError(f"a table has at most {MOST_KINDS} kinds of card, and 5 to {LARGEST_DECK} in all")
    if len({card.cost for card in table if card.kind == "secret"}) > 1:
        raise GameError("all secrets must cost the same, or the mana spent would give them away")


def _problem(card: Card) -> str | None:
    if not isinstance(card.name, str) or not re.fullmatch(r"[^\W\d_]{1,16}", card.name):
        return "a name is one word of at most 16 letters"
    if card.name.lower() in _TAKEN:
        return "that name is taken by a command"
    if not isinstance(card.taunt, bool) or not isinstance(card.cancels, bool):
        return "taunt and cancels must be True or False"
    if card.kind not in KINDS:
        return f"kind must be {' or '.join(KINDS)}"
    for name, (low, high) in _RANGES.items():
        if not isinstance(value := getattr(card, name), numbers.Integral) or not low <= int(value) <= high:
            return f"{name} must be a whole number from {low} to {high}"
    for name in ("effects", "on_attack", "on_death"):
        given = getattr(card, name)
        if not isinstance(given, tuple) or any(
            e not in EFFECTS or given.count(e) > MOST_STACKED for e in given
        ):
            return f"{name} must be a tuple of {', '.join(EFFECTS)}, each at most {MOST_STACKED} times"
    if card.kind == "minion" and not card.health:
        return "a minion needs health"
    if card.kind == "spell" and card.target not in (None, *TARGETS):
        return f"target must be {' or '.join(TARGETS)}"
    if card.kind == "spell" and card.target not in (None, "friend") and not card.damage:
        return "a spell on the opponent needs damage"
    if card.kind == "secret" and card.trigger not in TRIGGERS:
        return f"trigger must be {' or '.join(TRIGGERS)}"
    usable = {"copies", "effects"} | {
        "minion": _BODY,
        "spell": {"target"} | (_BODY if card.target == "friend" else {"damage"} if card.target else set()),
        "secret": {"trigger", "damage"} | (set() if card.trigger == "minion" else {"cancels"}),
    }[card.kind]
    unused = [
        k for k, default in Card._field_defaults.items() if k not in usable and getattr(card, k) != default
    ]
    return f"{unused[0]} would do nothing on this {card.kind}" if unused else None
