"""What a search keeps for each game, in `Tree.extra_data`."""

from typing import Any, NamedTuple

from jax import Array


class Extras(NamedTuple):
    """A field is None unless its piece of the search is on. B is the batch and A the actions."""

    root_gumbel: Array | None = None  # [B, A]; mctx's own trees have it by this name too
    losses: Array | None = None  # [B, A]: each root move's simulations that ended in a lost game
    forced: Array | None = None  # [B, n]: the stack of forced root moves, top first
    winning: Array | None = None  # [B]: a root move that wins at once
    outpaced: Array | None = None  # [B]: whether the opponent has been seen to win at depth 2
    granted: Array | None = None  # [B]: the simulations allowed so far
    extensible: Array | None = None  # [B]: whether the game is far enough on to get more
    exploration: Array | None = None  # [B]: what c_puct is multiplied by
    own: Any = None  # a user's policy's: any pytree whose leaves start with B
