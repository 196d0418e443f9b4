"""Black's forbidden points in Renju, by the RIF's rules.

Exactly five is never forbidden. Otherwise an overline, two fours or two threes are. A three counts only if
it can become a straight four at a point that makes no five and is not itself forbidden, which is a
recursion. Bitboards settle every point but those that look like two threes. Those go to a depth-first
search with a stack of its own, whose loop does not run at all if there are none.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from envs.base import choose
from envs.compiler.kernels import in_turn_on_cpu
from envs.renju import lines
from envs.renju.lines import DIRECTIONS, OFFSETS, REACH, Line, any_of

# A frame of the search is one word. Byte 0 has four bits for directions 0 and 1, and byte 1 for 2 and 3:
# in each, two bits for each side give the distance to a point that is yet to be tried, or 0.
_THREES, _POINT = 16, 18  # Above them: the real threes found so far, and the frame's point.
_STEPS = np.array(DIRECTIONS)


class Bans(NamedTuple):
    """Boards of empty points at which Black makes no five."""

    overline: Array
    two_fours: Array
    maybe_two_threes: Array


def plain_bans(black: Array, empty: Array) -> Bans:
    through = lines.lines_through(black, empty)
    open_points = empty & ~lines.on_any(through, Line.five)
    fours = lines.on_two(through, Line.four) | lines.on_any(through, Line.two_fours)
    patterns = lines.on_any(through, Line.overline), fours, lines.on_two(through, Line.three)
    return Bans(*(open_points & pattern for pattern in patterns))


def _examine(black: Array, empty: Array, point: Array) -> tuple[Array, Array]:
    """Whether a stone here makes a five, an overline or two fours; and the tries for its threes."""
    row, column = jnp.divmod(point, len(black))

    def cells(board: Array) -> lines.Cells:
        """Bit 4 d stands for the line in direction d."""
        rows = jax.lax.dynamic_slice_in_dim(jnp.pad(board, REACH), row, 2 * REACH + 1) >> column.astype(
            jnp.uint32
        )
        return {
            k: any_of(
                (rows[REACH + k * r] >> REACH + k * c & 1) << 4 * d for d, (r, c) in enumerate(DIRECTIONS)
            )
            for k in OFFSETS
        }

    line = Line(cells(black), cells(empty))
    stopped = (line.five() | line.overline() | line.two_fours() != 0) | (
        jax.lax.population_count(line.four()) > 1
    )
    # Only the nearest empty point on a side can make the straight four, so these never overlap.
    tries = any_of(line.three_by(side * k) * k << side + 1 for side in (-1, 1) for k in (1, 2, 3))
    return stopped, tries


def _directions(frame: Array) -> Array:
    """How many directions still have a point to try."""
    return jax.lax.population_count((frame | frame >> 1 | frame >> 2 | frame >> 3) & 0x1111)


def _next_try(frame: Array) -> Array:
    """The place of the frame's lowest pair of bits that is not 0."""
    return jax.lax.population_count((frame & -frame) - 1) & ~np.uint32(1)


def _after_try(frame: Array, playable: Array) -> Array:
    """A playable point makes its direction's three real, and the other side need not be tried."""
    place = _next_try(frame)
    real = (frame & ~(np.uint32(15) << (place & 12))) + (1 << _THREES)
    return jnp.where(playable, real, frame & ~(np.uint32(3) << place))


class _Search(NamedTuple):
    black: Array  # with a stone for each frame
    suspects: Array
    forbidden: Array
    frame: Array
    stack: Array  # the frames below the present one, the nearest first
    depth: Array  # frames in all


@in_turn_on_cpu
def real_double_threes(black: Array, white: Array, suspects: Array) -> Array:
    size = len(black)

    def descend(search: _Search) -> _Search:
        """Examines the frame's next try or, with no frame, the next suspect."""
        frame, fresh = search.frame, search.depth == 0
        place = _next_try(frame)
        distance = (frame >> place & 3).astype(jnp.int32) * jnp.where(place & 2, 1, -1)
        step = jnp.select([place // 4 == d for d in range(4)], list(_STEPS @ (size, 1)))
        bit = jax.lax.population_count((search.suspects & -search.suspects) - 1).astype(jnp.int32)
        suspect = jnp.where(search.suspects != 0, np.arange(size) * size + bit - REACH, size * size).min()
        point = jnp.where(fresh, suspect, (frame >> _POINT).astype(jnp.int32) + distance * step)

        stopped, tries = _examine(search.black, lines.full(size) & ~(search.black | white), point)
        new = lines.stone(size, point)
        deeper = _Search(
            search.black | new,
            search.suspects & ~jnp.where(fresh, new, 0),
            search.forbidden,
            tries | point.astype(jnp.uint32) << _POINT,
            jnp.append(frame, search.stack[:-1]),
            search.depth + 1,
        )
        in_doubt = fresh | ~stopped & (_directions(tries) > 1)
        return choose(in_doubt, deeper, search._replace(frame=_after_try(frame, ~stopped)))

    def decided(search: _Search) -> Array:
        threes = search.frame >> _THREES & 3
        return (search.depth > 0) & ((threes > 1) | (threes + _directions(search.frame) < 2))

    def ascend(search: _Search) -> _Search:
        banned = search.frame >> _THREES & 3 > 1
        old = lines.stone(size, (search.frame >> _POINT).astype(jnp.int32))
        return _Search(
            search.black & ~old,
            search.suspects,
            search.forbidden | jnp.where(banned & (search.depth == 1), old, 0),
            _after_try(search.stack[0], ~banned),
            jnp.roll(search.stack, -1),
            search.depth - 1,
        )

    def step(search: _Search) -> _Search:
        search = choose(decided(search), search, descend(search))
        return choose(decided(search), ascend(search), search)

    # Every frame puts a stone on an empty point, so the stack cannot overflow.
    stack = jnp.zeros(size * size, jnp.uint32)
    start = _Search(black, suspects, jnp.zeros_like(black), jnp.uint32(0), stack, jnp.int32(0))
    return jax.lax.while_loop(
        lambda search: (search.depth > 0) | search.suspects.any(), step, start
    ).forbidden


@jax.jit  # So that it is traced once for each size.
def forbidden_points(black: Array, white: Array) -> Array:
    plain = plain_bans(black, lines.full(len(black)) & ~(black | white))
    certain = plain.overline | plain.two_fours
    return certain | real_double_threes(black, white, plain.maybe_two_threes & ~certain)
