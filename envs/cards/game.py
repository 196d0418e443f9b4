"""The card game behind the common contract."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.base import Drawing, Env, GameError, choose
from envs.cards import hidden, picture, rules, text
from envs.cards.minions import SLOTS
from envs.cards.moves import Book, Move, book_of
from envs.cards.state import NOTHING, SECRET_SLOTS, Duel
from envs.cards.table import TABLE, Card, check_table
from envs.compiler.kernels import in_turn_on_cpu
from envs.hashing import scramble
from envs.limits import Rule, check_value
from envs.options import LIMITS, settle

_FIRST_HANDS = np.array([4, 4])  # Black's includes the first turn's draw, so White has one card more.


@dataclasses.dataclass(frozen=True)
class Cards(Env):
    """For other cards, subclass it and give a `table` of your own."""

    health: int = 20
    max_steps: int = 200

    perfect_information: ClassVar[bool] = False
    table: ClassVar[tuple[Card, ...]] = TABLE

    def __post_init__(self) -> None:
        settle(self, LIMITS["cards"])
        check_table(self.table)

    @property
    def book(self) -> Book:
        return book_of(self.table)

    @property
    def num_actions(self) -> int:
        return len(self.book.names)

    def init(self, key: Array) -> Duel:
        return rules.draw(self._dealt(key, np.zeros((2, len(self.table)), int)), jnp.asarray(_FIRST_HANDS))[0]

    def _dealt(self, key: Array, hands: np.ndarray) -> Duel:
        shuffle_key, chance_key = jax.random.split(key)
        return Duel(
            deck=hidden.shuffle(self.book, shuffle_key, jnp.asarray(self.book.copies - hands)).astype(
                jnp.int8
            ),
            hand=jnp.asarray(hands, jnp.int8),
            spent=jnp.zeros(hands.shape, jnp.int8),
            minions=jnp.zeros((2, SLOTS), jnp.uint32),
            secrets=jnp.full((2, SECRET_SLOTS), NOTHING, jnp.int8),
            survived=jnp.zeros((2, SECRET_SLOTS), jnp.int8),
            health=jnp.full(2, self.health, jnp.int16),
            fatigue=jnp.zeros(2, jnp.int16),
            mana=jnp.int32(1),
            turn=jnp.int32(0),
            steps=jnp.int32(0),
            key=jax.random.bits(chance_key, (), jnp.uint32),
        )

    def setup(
        self, black: Iterable[str] = (), white: Iterable[str] = (), mana: int = 1, key: Array | None = None
    ) -> Duel:
        """Black's first turn with this much mana, and these cards in the hands. The rest are shuffled."""
        mana = check_value("mana", mana, Rule(int, 1, rules.MOST_MANA), GameError)
        names, hands = [card.name.lower() for card in self.table], np.zeros((2, len(self.table)), int)
        for hand, cards in zip(hands, (black, white), strict=True):
            for name in cards.split() if isinstance(cards, str) else cards:
                if str(name).lower() not in names:
                    raise GameError(f"there is no card {name!r}: choose from {', '.join(names)}")
                hand[kind := names.index(name.lower())] += 1
                if hand[kind] > self.table[kind].copies:
                    raise GameError(f"a deck has only {self.table[kind].copies} of {self.table[kind].name}")
        state = self._dealt(jax.random.key(0) if key is None else key, hands)
        return state._replace(mana=jnp.int32(mana), turn=jnp.int32(2 * (mana - 1)))

    def step(self, state: Duel, action: ArrayLike) -> Duel:
        move = self._move(action := jnp.asarray(action, jnp.int32))
        legal = (action >= 0) & (action < self.num_actions) & rules.allowed(state, move)
        forfeited = state._replace(health=state.health * np.array([0, 1], np.int16))
        after = choose(legal, rules.act(self.book, state, move, self.health), forfeited)
        return choose(self.is_terminal(state), state, after)

    def observe(self, state: Duel) -> Array:
        return hidden.observe(self.book, state)

    def canonical(self, observation: Array) -> tuple[Array, None]:
        return observation / _scales(self), None

    def determinize(self, state: Duel, key: Array) -> Duel:
        return hidden.redraw(self.book, state, key)

    def playout(self, state: Duel, key: Array) -> Array:
        def to_the_end(seed: Array, *fields: Array) -> Duel:
            def move(state: Duel) -> Duel:
                # Each action draws a lot, whose low nine bits are its own number. The highest legal one wins.
                actions = np.arange(self.num_actions, dtype=np.uint32)
                lots = scramble(seed + (state.steps.astype(jnp.uint32) << 9) + actions) >> 9 << 9 | actions
                action = jnp.where(rules.allowed(state, self.book.moves), lots, 0).max() & 511
                return rules.act(self.book, state, self._move(action), self.health)

            return jax.lax.while_loop(lambda state: ~self.is_terminal(state), move, Duel(*fields))

        return self.rewards(in_turn_on_cpu(to_the_end)(jax.random.bits(key, (), jnp.uint32), *state))

    def _move(self, action: Array) -> Move:
        return Move(*(jnp.asarray(column)[action] for column in self.book.moves))

    def legal_action_mask(self, state: Duel) -> Array:
        return rules.allowed(state, self.book.moves) & ~self.is_terminal(state)

    def current_player(self, state: Duel) -> Array:
        return state.turn % 2

    def is_terminal(self, state: Duel) -> Array:
        return (state.health <= 0).any() | (state.steps >= self.max_steps)

    def rewards(self, state: Duel) -> Array:
        standing = (state.health > 0).astype(jnp.float32)
        return (standing[0] - standing[1]) * jnp.where(np.arange(2) == state.turn % 2, 1, -1)

    def format_move(self, action: int) -> str:
        return self.book.names[self.check_action(action)]

    def describe_move(self, state: Duel, action: int, public: bool = False) -> str:
        self.play([action], start=state)
        return text.describe(self.table, state, action, public)

    def why_illegal(self, state: Duel, action: int) -> str:
        return text.why_illegal(self.table, state, action)

    def render(  # type: ignore[override]
        self,
        state: Duel,
        marks: Mapping[int, str] | None = None,
        *,
        last: int | None = None,
        viewer: int | None = None,
        reveal: bool = False,
        **overlay: ArrayLike,
    ) -> Drawing:
        """The table as one player sees it, by default the mover. `reveal` turns every card face up."""
        if viewer not in (None, 0, 1):
            raise GameError(f"viewer must be 0 (Black) or 1 (White), not {viewer!r}")
        far, near = text.sides(self.table, state, viewer, reveal)
        lines = self._annotations(state, marks, overlay)[1]
        return Drawing("\n".join([text.position(far, near), *lines]), lambda: picture.draw(far, near, lines))

    def render_for(self, player: int, state: Duel, **options: Any) -> Drawing:
        return self.render(state, viewer=player, **options)


@functools.cache
def _scales(env: Cards) -> np.ndarray:
    return hidden.scales(env.book, jax.eval_shape(lambda: env.init(jax.random.key(0))))
