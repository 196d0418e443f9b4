"""pgx's two-player games of perfect information, behind our contract."""

import dataclasses
import functools
import importlib.util
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.base import Env, GameError, choose
from envs.drawing import svg
from envs.drawing.overlays import Notes
from envs.notation import Notation
from envs.options import LIMITS, PGX_GAMES, settle
from envs.uci import Uci

_SIDE = 400
_DICE = ("backgammon",)
_CHESS_SIZES = {"chess": 8, "gardner_chess": 5}


class PgxState(NamedTuple):
    inner: Any  # pgx's own
    first: Array  # pgx's number for the player who began
    steps: Array
    result: Array  # Black's reward
    over: Array
    key: Array | None  # uint32[2], for dice


@dataclasses.dataclass(frozen=True)
class Pgx(Env):
    """Moves are pgx's action numbers, which in chess have UCI's names too.

    A game that reaches `max_steps` is drawn; 0 stands for the default.
    A search must not know future dice, so backgammon counts as hiding them. A gammon is a plain win.
    """

    game: str
    max_steps: int = 0

    def __post_init__(self) -> None:
        settle(self, LIMITS["pgx"])
        object.__setattr__(self, "max_steps", self.max_steps or PGX_GAMES[self.game])
        if not importlib.util.find_spec("pgx"):  # Importing it would start JAX, and so take the devices.
            raise GameError("pgx is not installed: in the checkout, run pip install '.[pgx]'")

    @property
    def perfect_information(self) -> bool:  # type: ignore[override]
        return self.game not in _DICE

    @property
    def rules(self) -> Any:
        """pgx's own environment."""
        return _rules(self.game)

    @property
    def num_actions(self) -> int:
        return _count_actions(self)

    def init(self, key: Array) -> PgxState:
        # Without dice, pgx uses its key only to number the players.
        start_key, dice_key = jax.random.split(jax.random.key(0) if self.perfect_information else key)
        inner = jax.tree.map(jnp.asarray, self.rules.init(start_key))
        dice = None if self.perfect_information else jax.random.key_data(dice_key)
        return PgxState(inner, inner.current_player, jnp.int32(0), jnp.float32(0), jnp.bool(False), dice)

    def step(self, state: PgxState, action: ArrayLike) -> PgxState:
        action = jnp.asarray(action, jnp.int32)
        legal = (action >= 0) & (action < self.num_actions) & state.inner.legal_action_mask[action]
        key = (
            None
            if state.key is None
            else jax.random.fold_in(jax.random.wrap_key_data(state.key), state.steps)
        )
        inner = self.rules.step(state.inner, action, key)
        after = state._replace(
            inner=jax.tree.map(lambda new, old: new.astype(old.dtype), inner, state.inner),
            steps=state.steps + 1,
            result=jnp.where(legal, jnp.sign(inner.rewards[state.first]), 2 * self.current_player(state) - 1),
            over=~legal | inner.terminated | (state.steps + 1 >= self.max_steps),
        )
        return choose(state.over, state, after)

    def observe(self, state: PgxState) -> Array:
        return state.inner.observation

    def legal_action_mask(self, state: PgxState) -> Array:
        return state.inner.legal_action_mask & ~state.over

    def current_player(self, state: PgxState) -> Array:
        return (state.inner.current_player != state.first).astype(jnp.int32)

    def is_terminal(self, state: PgxState) -> Array:
        return state.over

    def rewards(self, state: PgxState) -> Array:
        return state.result * np.array([1, -1], np.float32)

    def determinize(self, state: PgxState, key: Array) -> PgxState:
        return state if state.key is None else state._replace(key=jax.random.bits(key, (2,), jnp.uint32))

    def notation_at(self, state: PgxState | None = None) -> Notation:
        return Uci.at(self, _CHESS_SIZES[self.game], state) if self.game in _CHESS_SIZES else Notation(self)

    def parse_move(self, text: str) -> int:
        if self.game in _CHESS_SIZES and not str(text).strip().isdecimal():
            raise GameError(
                f"{str(text)[:40]!r} is no action number, and a move in UCI needs its position: "
                "use notation_at(state).parse, or play"
            )
        return super().parse_move(text)

    def draw_text(self, state: PgxState, notes: Notes) -> str:
        """pgx has no text. In its games of stones, the first two planes are the mover's and the other's."""
        seen = np.asarray(self.observe(state))
        if seen.ndim != 3 or "chess" in self.game or "shogi" in self.game:
            return f"{self.game} after {state.steps} moves (only a notebook shows the board)"
        own, other = ("X", "O")[:: 1 - 2 * int(self.current_player(state))]
        return "\n".join(map(" ".join, np.where(seen[..., 0], own, np.where(seen[..., 1], other, "."))))

    def draw_svg(self, state: PgxState, notes: Notes, last: int | None, lines: Sequence[str]) -> str:
        board = svg.data_url(jax.tree.map(jnp.asarray, state.inner).to_svg())
        texts = (svg.label(_SIDE / 2, _SIDE + 12 + 20 * number, line) for number, line in enumerate(lines))
        return svg.picture(
            _SIDE,
            _SIDE + 4 + 20 * len(lines),
            svg.tag("image", href=board, width=_SIDE, height=_SIDE),
            *texts,
        )


@functools.cache
def _count_actions(env: Pgx) -> int:
    """pgx's own property starts a game each time that it is read."""
    return jax.eval_shape(lambda: env.rules.init(jax.random.key(0))).legal_action_mask.shape[0]


@functools.cache
def _rules(game: str) -> Any:
    """pgx makes arrays as it is imported. A thread of its own is outside whatever JAX is tracing here."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(lambda: importlib.import_module("pgx").make(game)).result()
