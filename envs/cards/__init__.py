"""A small duel of cards, with hidden hands and secrets. docs/cards.md has the rules."""

from envs.cards.game import Cards
from envs.cards.state import Duel
from envs.cards.table import Card
