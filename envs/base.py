"""The contract that every game keeps."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.compiler.tracing import reads_keys
from envs.drawing import svg
from envs.drawing.overlays import Note, Notes, notes_of
from envs.drawing.svg import Drawing
from envs.errors import GameError
from envs.notation import Notation

State = Any
"""A pytree of fixed-shape arrays. Each game has its own."""


class Symmetry(NamedTuple):
    """A relabelling of the game that `step` commutes with.

    Attributes:
      actions: int[num_actions], the image of each action.
      observation: rearranges the entries of one observation likewise.
    """

    actions: np.ndarray
    observation: Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Env(abc.ABC):
    """The rules of a two-player zero-sum game. Its dataclass fields are the game's options.

    Methods down to `bordered` are pure, and unbatched unless they say so; the rest run on the host.
    Besides the abstract methods, a game gives `num_actions` and `max_steps` (no game is longer),
    each as a field, class attribute or property. A class attribute `tools` may bring a solver, known
    openings and record formats: see `Tools`.
    """

    perfect_information: ClassVar[bool] = True

    if TYPE_CHECKING:  # At run time these would stand in the way of a subclass's field.

        @property
        def num_actions(self) -> int: ...

        @property
        def max_steps(self) -> int: ...

    @property
    def observation_shape(self) -> tuple[int, ...]:
        return jax.eval_shape(lambda: self.observe(self.init(jax.random.key(0)))).shape

    @property
    def symmetries(self) -> tuple[Symmetry, ...]:
        """The whole group, identity first; empty for a game that declares none."""
        return ()

    @property
    def has_swap(self) -> bool:
        """Whether the last action is the pie rule's swap, which hands the opponent the mover's position."""
        return False

    @property
    def has_chance(self) -> bool:
        """Whether `init` makes any use of its key."""
        return _uses_key(self)

    @abc.abstractmethod
    def init(self, key: Array) -> State:
        """The starting position. Chance to come is a key inside the state, which `determinize` replaces."""

    @abc.abstractmethod
    def step(self, state: State, action: ArrayLike) -> State:
        """The next state. An illegal action loses; a finished state stays as it is."""

    @abc.abstractmethod
    def observe(self, state: State) -> Array:
        """What the player to move may see."""

    @abc.abstractmethod
    def legal_action_mask(self, state: State) -> Array:
        """bool[num_actions]. At least one action is legal until the game ends."""

    @abc.abstractmethod
    def current_player(self, state: State) -> Array:
        """0 (Black, who starts) or 1. Players need not alternate."""

    @abc.abstractmethod
    def is_terminal(self, state: State) -> Array: ...

    @abc.abstractmethod
    def rewards(self, state: State) -> Array:
        """float[2] by player, in [-1, 1]; zero until the end."""

    def score(self, state: State) -> Array:
        """float[2] by player: the margin, in the game's own points."""
        return self.rewards(state)

    def ownership(self, state: State) -> Array | None:
        """For a game of territory, int8[points]: 1 where Black owns the point, -1 where White does."""
        return None

    def determinize(self, state: State, key: Array) -> State:
        """Redraws what the player to move cannot see, dice included. Set `perfect_information` False too."""
        return state

    def playout(self, state: State, key: Array) -> Array | None:
        """The rewards after uniformly random moves to the end, if the game has a fast way to play them."""
        return None

    def canonical(self, observation: Array) -> tuple[Array, Array | None]:
        """The view that a network learns from, and each action's index in it (None if unchanged)."""
        return observation, None

    def extra_planes(self, views: Array) -> Array | None:
        """More planes for canonical views [B, ...], which follow from them. See `network.extra_planes`."""
        return None

    def bordered(self, views: Array) -> Array | None:
        """Canonical views, batched or not, with a border of one cell, in a game whose edges matter."""
        return None

    def parse_move(self, text: str) -> int:
        """The action that `text` names, in any letter case."""
        if (action := _actions_by_name(self).get(str(text).strip().lower())) is not None:
            return action
        first, last = self.format_move(0), self.format_move(self.num_actions - 1)
        raise GameError(f"{str(text)[:40]!r} is not a move of {self} (moves look like {first!r} or {last!r})")

    def format_move(self, action: int) -> str:
        return str(self.check_action(action))

    def split_moves(self, text: str) -> list[str]:
        """The names of the moves in a line."""
        return text.split()

    def notation_at(self, state: State = None) -> Notation:
        """The moves' names in this position, or at the start. Override it if they depend on the position."""
        return Notation(self)

    def check_action(self, action: Any) -> int:
        """`action` as an int, if this game has it."""
        whole = not isinstance(action, list | tuple) and np.asarray(action).dtype.kind in "iu"
        if not whole or np.ndim(action) or not 0 <= action < self.num_actions:
            raise GameError(f"{action!r} is not an action of {self}: they are 0 to {self.num_actions - 1}")
        return int(action)

    def describe_move(self, state: State, action: int, public: bool = False) -> str:
        """A legal move for people to read. In `public`, it says no more than the opponent sees."""
        return self.notation_at(state).format(action)

    def why_illegal(self, state: State, action: int) -> str:
        """The rule that an illegal action breaks."""
        return "the rules forbid it"

    def play(
        self,
        moves: str | Iterable[str | int],
        key: Array | None = None,
        start: State = None,
        first_number: int = 1,
    ) -> State:
        """The state after these moves, from `start` or the beginning. Refuses an illegal move."""
        state = self.init(jax.random.key(0) if key is None else key) if start is None else start
        names = self.split_moves(moves) if isinstance(moves, str) else moves
        for number, move in enumerate(names, first_number):
            notation = self.notation_at(state)
            action = notation.parse(move)
            after, over, legal = _try_move(self, state, action)
            if over or not legal:
                reason = "the game is over" if over else self.why_illegal(state, action)
                raise GameError(f"move {number}, {notation.format(action)}, is illegal: {reason}")
            state = after
        return state

    def render(
        self,
        state: State,
        marks: Mapping[int, str] | None = None,
        *,
        last: int | None = None,
        **overlay: ArrayLike,
    ) -> Drawing:
        """Prints as text, and shows as a picture in a notebook.

        Args:
          marks: a short text for some actions.
          last: the action that led here, to be marked.
          overlay: one of `policy`, `visits`, `values`, `chances` and `exact`, with a number for each action.
        """
        notes, lines = self._annotations(state, marks, overlay)
        text = "\n".join([self.draw_text(state, notes), *lines])
        return Drawing(text, lambda: self.draw_svg(state, notes, last, lines))

    def render_for(self, player: int, state: State, **options: Any) -> Drawing:
        """`render`, with no more than this player may see, whoever is to move."""
        return self.render(state, **options)

    def _annotations(
        self, state: State, marks: Mapping[int, str] | None, overlay: Mapping[str, ArrayLike]
    ) -> tuple[Notes, list[str]]:
        """The notes by action, and the lines that go beneath a drawing."""
        try:
            caption, notes = notes_of(overlay, self.num_actions)
        except ValueError as error:
            raise GameError(str(error)) from None
        notes |= {self.check_action(action): Note(str(mark)) for action, mark in (marks or {}).items()}
        notation = self.notation_at(state)
        listed = [
            f"{notation.format(a)}: {note.label}" for a, note in notes.items() if a >= self._drawn_actions
        ]
        more = ["..."] if len(listed) > _MOST_LISTED else []
        lines = [
            self.status(state) + (f" ({caption})" if caption else ""),
            ", ".join(listed[:_MOST_LISTED] + more),
        ]
        return notes, list(filter(None, lines))

    @property
    def _drawn_actions(self) -> int:
        """Notes on the actions below this are part of the drawing. The rest are listed."""
        return 0

    def draw_text(self, state: State, notes: Notes) -> str:
        """The position, for `render`."""
        return str(state)

    def draw_svg(self, state: State, notes: Notes, last: int | None, lines: Sequence[str]) -> str:
        """The position with these lines beneath it, for `render`."""
        return svg.typed("\n".join([self.draw_text(state, notes), *lines]))

    def status(self, state: State) -> str:
        """Whose turn it is, or the result."""
        if not self.is_terminal(state):
            return f"{PLAYERS[int(self.current_player(state))]} to play"
        black = float(self.rewards(state)[0])
        return "Draw" if black == 0 else f"{PLAYERS[black < 0]} wins"


PLAYERS = ("Black", "White")
_MOST_LISTED = 10


@functools.cache
def _uses_key(env: Env) -> bool:
    """The answer shapes a run's saved state, so it must never change for a game."""
    return reads_keys(env.init, jax.eval_shape(lambda: jax.random.key(0)), inside_jit=False)


@functools.cache
def _actions_by_name(env: Env) -> dict[str, int]:
    return {env.format_move(action).lower(): action for action in range(env.num_actions)}


@functools.partial(jax.jit, static_argnums=0)
def _try_move(env: Env, state: State, action: Array) -> tuple[State, Array, Array]:
    return env.step(state, action), env.is_terminal(state), env.legal_action_mask(state)[action]


def choose(condition: ArrayLike, if_true: State, if_false: State) -> State:
    """One of two unbatched pytrees, by a scalar condition."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
