"""What follows from a Connect Four board and is hard for a small network to see."""

import jax.numpy as jnp
import numpy as np
from jax import Array

ROWS, COLUMNS = 6, 7


def _lines() -> np.ndarray:
    """[69, ROWS * COLUMNS]: 1 for each cell of each line of four."""
    lines = []
    for row, column in np.ndindex(ROWS, COLUMNS):
        for down, right in (0, 1), (1, 0), (1, 1), (1, -1):
            if row + 3 * down < ROWS and 0 <= column + 3 * right < COLUMNS:
                lines.append([(row + n * down) * COLUMNS + column + n * right for n in range(4)])
    return np.eye(ROWS * COLUMNS, dtype=np.float32)[np.array(lines)].sum(1)


_LINES = _lines()


def planes(views: Array) -> Array:
    """[B, ROWS, COLUMNS, 6], from observations [B, ROWS, COLUMNS, 2].

    They are the cells that a disc can drop into; whether Black is to move; and for each side, the empty cells
    that would give it four, and half the count of unblocked lines in which an empty cell would give it three.
    """
    own, other = (views[..., side].reshape(len(views), -1).astype(jnp.float32) for side in (0, 1))
    filled = own + other
    empty = 1 - filled
    below = jnp.pad(filled[:, COLUMNS:], ((0, 0), (0, COLUMNS)), constant_values=1)
    found = [empty * below, jnp.broadcast_to(1 - filled.sum(1, keepdims=True) % 2, empty.shape)]
    counts = own @ _LINES.T, other @ _LINES.T
    for mine, theirs in counts, counts[::-1]:
        unblocked = jnp.where(theirs == 0, mine, 0)
        fours, threes = ((unblocked == discs).astype(jnp.float32) @ _LINES for discs in (3, 2))
        found += [empty * jnp.minimum(fours, 1), empty * threes / 2]
    return jnp.stack(found, -1).reshape(*views.shape[:3], -1)
