"""How far each cell is from joining a player's edges, with bridges counted as joined."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

_RING = ((-1, 0), (-1, 1), (0, 1), (1, 0), (1, -1), (0, -1))
"""A cell's neighbours in turn. Each two in a row are the empty cells of a bridge, which ends at their sum."""
_FAR = np.uint8(100)


def _moved(cells: Array, by: tuple[int, int]) -> Array:
    """From [rows + 4, columns + 4, ...], what lies this far from each cell of the board within."""
    return cells[2 + by[0] : len(cells) - 2 + by[0], 2 + by[1] : cells.shape[1] - 2 + by[1]]


def _framed(cells: Array, outside: np.generic, above: np.generic) -> Array:
    """With a margin of two cells, of which the row that touches the top edge holds `above`."""
    rest = [(0, 0)] * (cells.ndim - 2)
    topped = jnp.pad(cells, [(1, 0), (0, 0), *rest], constant_values=above)
    return jnp.pad(topped, [(1, 2), (2, 2), *rest], constant_values=outside)


def distances(own: Array, empty: Array) -> Array:
    """uint8[rows, columns, ...]: the fewest stones that a player needs to join each cell to the top edge.

    The cell's own stone counts, and a bridge over two empty cells costs nothing. Only paths of up to
    twice the board's size in steps are found, which keeps the loop's length fixed.
    """
    free, blocked = _framed(empty, np.False_, np.False_), jnp.where(own | empty, np.uint8(0), _FAR)
    steps = [(one, blocked) for one in _RING]
    for one, two in zip(_RING, _RING[1:] + _RING[:1], strict=True):
        toll = jnp.where(_moved(free, one) & _moved(free, two), blocked, _FAR)
        steps.append(((one[0] + two[0], one[1] + two[1]), toll))

    def relax(_: Array, found: Array) -> Array:
        around = _framed(found, _FAR, np.uint8(0))
        for by, toll in steps:
            found = jnp.minimum(found, _moved(around, by) + toll + empty)
        return found

    return jax.lax.fori_loop(0, 2 * len(own), relax, jnp.full(own.shape, _FAR))


def planes(views: Array) -> Array:
    """float[B, size, size, 8] for canonical views. The mover's four come first, and each is 1 / (1 + n).

    n is the stones needed to join the cell to the player's first edge; to the second; to both; and how many
    more that is than by the best cell.
    """
    own, other = (jnp.moveaxis(views[..., side], 0, -1) for side in (0, 1))  # The batch last, to vectorise.

    def turned(mine: Array, theirs: Array) -> Array:
        """[rows, columns, 2 edges, 2 players, B], each with the edge in question at the top."""
        players = jnp.stack([mine, theirs.swapaxes(0, 1)], 2)
        return jnp.stack([players, players[::-1, ::-1]], 2)

    empty = turned(~(own | other), ~(own | other))
    found = distances(turned(own, other), empty).astype(jnp.float32)
    first, second = found[:, :, 0], found[::-1, ::-1, 1]
    both = first + second - empty[:, :, 0]
    needed = jnp.stack([first, second, both, both - both.min((0, 1))], -1)
    return jnp.moveaxis(
        1 / (1 + jnp.concatenate([needed[:, :, 0], needed[:, :, 1].swapaxes(0, 1)], -1)), 2, 0
    )
