"""JAX's typed random keys, which NumPy and files take only as their data."""

from typing import Any

import jax


def is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def untyped(leaf: Any) -> Any:
    """A typed key's data, and any other array as it is."""
    return jax.random.key_data(leaf) if is_key(leaf) else leaf
