"""Go with area scoring, positional superko and no suicide.

`step` has no loop, gather or hash. Each stone carries the bitboard of the points next to its chain, so
liberties are a popcount; and the past is kept as whole boards, so superko is exact. Arrays over all points
or all moves are chosen between with masks of `ones`, since a `where` there does not vectorise on a CPU.
"""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from envs.base import GameError, Symmetry, choose
from envs.boards.base import BoardEnv
from envs.boards.bitboard import count, is_empty, ones, union
from envs.compiler.kernels import stored
from envs.go.tools import TOOLS
from envs.options import LIMITS, SIZES

_NOBODY = -1
_BLACK_PLANE = 6


class GoState(NamedTuple):
    """`own` is the mover's, in the past too."""

    own: Array  # uint32[words]
    other: Array
    borders: Array  # uint32[words, area]: the points next to each stone's chain; stale on empty points
    past_own: Array  # uint32[words, max_steps]: the board before each move; empty where not yet played
    past_other: Array
    legal: Array  # uint32[words]
    player: Array
    steps: Array
    passes: Array  # in a row
    offender: Array  # who lost by an illegal action


@dataclasses.dataclass(frozen=True)
class Go(BoardEnv):
    """Two passes or `max_steps` moves end the game, and the board is scored as it stands (Tromp-Taylor).

    `max_steps` of 0 stands for the default, 2 * size * size.

    Observation planes: own stones, opposing stones, stones with one, two and three liberties, legal
    points, Black to move, White to move, a pass is pending.
    """

    size: int = 9
    komi: float = 7.5
    max_steps: int = 0

    tools = TOOLS

    sizes = SIZES["go"]
    limits = LIMITS["go"]
    directions = ((-1, 0), (1, 0), (0, -1), (0, 1))
    columns = "ABCDEFGHJKLMNOPQRST"
    rows_from_top = False
    off_board_move = "pass"
    on_lines = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "max_steps", self.max_steps or 2 * self.grid.area)

    @property
    def num_actions(self) -> int:
        return self.grid.area + 1

    @property
    def symmetries(self) -> tuple[Symmetry, ...]:
        return self._rotations(range(4)) + self._rotations(range(4), mirrored=True)

    def init(self, key: Array) -> GoState:
        nothing = jnp.zeros(self.grid.words, jnp.uint32)
        borders = jnp.zeros((self.grid.words, self.grid.area), jnp.uint32)
        past = jnp.zeros((self.grid.words, self.max_steps), jnp.uint32)
        zero = jnp.int32(0)
        everywhere = self.grid.everywhere()
        return GoState(
            nothing, nothing, borders, past, past, everywhere, zero, zero, zero, jnp.int32(_NOBODY)
        )

    def step(self, state: GoState, action: ArrayLike) -> GoState:
        grid, action = self.grid, jnp.asarray(action, jnp.int32)
        stone = stored(grid.bit(action) & state.legal)
        passing, placing = action == grid.area, ~is_empty(stone)

        joined = stored(-grid.spread(state.own) & ones(~is_empty(state.borders & stone[:, None])))
        border = stored(union(joined & state.borders) | grid.neighbours(stone))
        joined |= -grid.spread(stone)
        borders = stored(joined & border[:, None] | ~joined & state.borders)

        own = state.own | stone
        other = state.other & grid.pack(~is_empty(borders & ~(own | state.other)[:, None]))

        # A finished game has no legal point, so its borders are as they were.
        over = self.is_terminal(state)
        kept, now = ones(over), ones((np.arange(self.max_steps) == state.steps) & ~over)
        past_own, past_other = (
            kept & past | ~kept & ~now & opposite | now & board[:, None]
            for past, opposite, board in (
                (state.past_own, state.past_other, state.other),
                (state.past_other, state.past_own, state.own),
            )
        )
        after = GoState(
            own=other,
            other=own,
            borders=borders,
            past_own=past_own,
            past_other=past_other,
            legal=state.legal,
            player=1 - state.player,
            steps=state.steps + 1,
            passes=jnp.where(passing, state.passes + 1, 0),
            offender=jnp.where(passing | placing, _NOBODY, state.player),
        )
        after = choose(over, state, after)._replace(borders=borders, past_own=past_own, past_other=past_other)
        return self._with_legal_points(after._replace(own=stored(after.own), other=stored(after.other)))

    def _with_legal_points(self, state: GoState) -> GoState:
        legal = self._breathing_points(state) & ~self._repeating_points(state)
        return state._replace(legal=stored(legal & self.grid.everywhere(~self.is_terminal(state))))

    def _empty(self, state: GoState) -> Array:
        return self.grid.everywhere() & ~(state.own | state.other)

    def _liberties(self, state: GoState) -> Array:
        """int[area]: the liberties of each stone's chain."""
        return stored(count(state.borders & stored(self._empty(state))[:, None]))

    def _breathing_points(self, state: GoState) -> Array:
        """Empty points next to another, to an own chain with a spare liberty, or to a chain in atari."""
        empty, in_atari = self._empty(state), ones(self._liberties(state) == 1)
        helping = stored(in_atari & -self.grid.spread(state.other) | ~in_atari & -self.grid.spread(state.own))
        return empty & (self.grid.neighbours(empty) | union(helping & state.borders))

    def _repeating_points(self, state: GoState) -> Array:
        """The points where a stone would bring back an earlier board."""
        words = list(zip(state.own, state.other, state.past_own, state.past_other, strict=True))
        added = [past_own & ~own for own, _, past_own, _ in words]
        removed = [other & ~past_other for _, other, _, past_other in words]
        impossible = [own & ~past_own | past_other & ~other for own, other, past_own, past_other in words]
        # A move adds one own stone and removes whole chains that own stones enclose. It removes no
        # more than these, because on the earlier board every chain had a liberty.
        near = zip(self.grid.neighbour_words(removed), removed, state.past_own, strict=True)
        leaks = [border & ~(gone | past_own) for border, gone, past_own in near]
        repeats = stored(ones(is_empty(impossible + leaks) & (count(added) == 1)))
        return union(repeats & state.past_own) & ~state.own

    def observe(self, state: GoState) -> Array:
        grid, liberties, stones = self.grid, self._liberties(state), state.own | state.other
        short = (grid.pack(liberties == n) & stones for n in (1, 2, 3))
        flags = (grid.everywhere(flag) for flag in (state.player == 0, state.player == 1, state.passes > 0))
        return grid.planes(state.own, state.other, *short, state.legal, *flags)

    def extra_planes(self, views: Array) -> Array:
        """Each point's owner if the game ended now (1 for the mover), that margin, and whether it wins."""

        def counted(view: Array) -> Array:
            stones = jax.vmap(self.grid.pack, 1, 1)(view[..., :2].reshape(-1, 2))
            areas = self.grid.flood(stones, stones | (self.grid.everywhere() & ~union(stones))[:, None])
            owners = jnp.subtract(*jax.vmap(self.grid.unpack, 1)(areas).astype(jnp.float32))
            margin = owners.sum() + jnp.where(view[0, 0, _BLACK_PLANE], -self.komi, self.komi)
            planes = jnp.broadcast_arrays(owners, jnp.tanh(margin / self.size), jnp.sign(margin))
            return jnp.stack(planes, -1).reshape(self.size, self.size, -1)

        return jax.vmap(counted)(views)

    def legal_action_mask(self, state: GoState) -> Array:
        return self.grid.unpack(state.legal, ~self.is_terminal(state))

    def current_player(self, state: GoState) -> Array:
        return state.player

    def is_terminal(self, state: GoState) -> Array:
        return (state.passes >= 2) | (state.steps >= self.max_steps) | (state.offender != _NOBODY)

    def score(self, state: GoState) -> Array:
        """Each player's margin on the board as it stands, komi included."""
        return self._margins(state, self._empty(state))

    def ownership(self, state: GoState) -> Array:
        own, other = jax.vmap(self.grid.unpack, 1)(self._areas(state, self._empty(state))).astype(jnp.int8)
        return jnp.where(state.player == 0, own - other, other - own)

    def _areas(self, state: GoState, empty: Array) -> Array:
        """uint32[words, 2], the mover's first. A region that both sides reach is in both, and cancels."""
        stones = jnp.stack([state.own, state.other], 1)
        return self.grid.flood(stones, stones | empty[:, None])

    def _margins(self, state: GoState, empty: Array) -> Array:
        own, other = count(self._areas(state, empty))
        black = jnp.where(state.player == 0, own - other, other - own) - jnp.float32(self.komi)
        return jnp.stack([black, 0 - black])

    def rewards(self, state: GoState) -> Array:
        over = self.is_terminal(state)
        # Unfinished games flood nothing, so that a batch loops only as long as its finished ones need.
        counted = jnp.sign(self._margins(state, self._empty(state) & self.grid.everywhere(over)))
        forfeited = jnp.where(np.arange(2) == state.offender, -1, 1)
        return jnp.where(state.offender != _NOBODY, forfeited, jnp.where(over, counted, 0))

    def stones(self, state: GoState) -> Array:
        boards = choose(state.player == 0, (state.own, state.other), (state.other, state.own))
        return jnp.moveaxis(self.grid.planes(*boards), -1, 0)

    def _position(self, black: Array, white: Array, to_play: int) -> GoState:
        state = self.arrange(*((white, black) if to_play else (black, white)), to_play)
        smothered = self.grid.unpack(black | white) & (self._liberties(state) == 0)
        if smothered.any():
            raise GameError(f"the chain at {self.format_move(int(smothered.argmax()))} has no liberty")
        return state

    @functools.partial(jax.jit, static_argnums=0)
    def arrange(self, own: Array, other: Array, player: int) -> GoState:
        """The state with these bitboards and no past. Unlike `setup` it is pure, and checks nothing."""
        grid = self.grid
        points = jax.vmap(grid.bit, out_axes=1)(jnp.arange(grid.area))
        chains = grid.flood(points, jnp.where(grid.unpack(own), own[:, None], other[:, None]))
        state = self.init(jax.random.key(0))._replace(
            own=own, other=other, borders=grid.neighbours(chains), player=jnp.int32(player)
        )
        # Without the barrier, XLA spends seconds folding the empty past of a large batch.
        return self._with_legal_points(jax.lax.optimization_barrier(state))

    @functools.partial(jax.jit, static_argnums=0)
    def resumed(self, state: GoState) -> GoState:
        """A finished game, opened again. From the move limit on, the oldest boards make room for new ones."""
        return self._with_legal_points(
            state._replace(steps=state.steps % self.max_steps, passes=jnp.int32(0))
        )

    def why_illegal(self, state: GoState, action: int) -> str:
        if not self.grid.unpack(self._empty(state))[action]:
            return super().why_illegal(state, action)
        if self.grid.unpack(self._breathing_points(state))[action]:
            return "it repeats an earlier position (ko or superko)"
        return "it is suicide"

    def status(self, state: GoState) -> str:
        text = super().status(state)
        if not self.is_terminal(state):
            return text + (", after a pass" if state.passes else "")
        if state.offender != _NOBODY:
            return f"{text} by an illegal move"
        margin = abs(float(self.score(state)[0]))
        return f"{text} by {margin:g}" if margin else text
