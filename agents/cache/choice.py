"""Whether a search gets a cache, and how large. Shapes and the platform decide it, and never a timing."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
from jax import Array

from agents.cache import table
from agents.learning.network import Params, call, shown
from agents.search import Ismcts, SearchPolicy, SearchSettings
from agents.settings.registry import find
from envs import Env, State
from envs.compiler.tracing import count_flops

USUAL_REPEATS = 40
"""The generations of a run, or the matches of a rating, over which the added compilation must be repaid.

It is not their real number, so that a run which is made longer goes on as if it had been so from the start.
"""
_LEAST_BYTES, _LEAST_MOVES = 2**25, 2
_CPU_POSITION_FLOPS, _CPU_TOTAL_FLOPS = 4e5, 4e12
_ACCELERATOR_CALL_FLOPS, _ACCELERATOR_TOTAL_FLOPS = 3e11, 5e16


def rows_for(env: Env, search: SearchSettings, games: int, moves: int) -> int:
    """Room for all that these moves can ask, up to two moves' worth or 32 MiB, whichever is more."""
    each_move = games * (search.most_simulations + 1)
    room = max(_LEAST_MOVES * each_move, _LEAST_BYTES // table.row_bytes(env.num_actions))
    return min(moves * each_move, room, table.MOST_ROWS)


def pays(search: SearchSettings, games: int, moves: int, flops: int, accelerated: bool) -> bool:
    """What `auto` chooses for so many moves in each of a device's games, at these FLOPs a position.

    The network must dwarf a lookup on a CPU, and a wait for the host on an accelerator. Its work in all must
    dwarf compiling it at more sizes. A policy with its own `decide` gets no cache, since it may call the
    network under `vmap`, where none works.
    """
    if not search.simulations or find("search", search.kind).decide not in (
        SearchPolicy.decide,
        Ismcts.decide,
    ):
        return False
    total = games * moves * (search.most_simulations + 1) * flops
    if accelerated:
        return games * flops >= _ACCELERATOR_CALL_FLOPS and total >= _ACCELERATOR_TOTAL_FLOPS
    return flops >= _CPU_POSITION_FLOPS and total >= _CPU_TOTAL_FLOPS


def position_flops(env: Env, evaluate: Callable[[Any, Array, State], Any], weights: Any) -> int:
    """Those of `evaluate(weights, keys, states)` for one position. The weights' shapes are enough."""
    keys = jax.eval_shape(lambda: jax.random.split(jax.random.key(0), 1))
    return count_flops(evaluate, weights, keys, jax.eval_shape(jax.vmap(env.init), keys))


def network_flops(env: Env, network: nn.Module, params: Params) -> int:
    """The same for one pass of a network, without the game's work on what it is shown."""
    views = jax.eval_shape(lambda: shown(env, network, env.observe(env.init(jax.random.key(0)))[None])[0])
    return count_flops(lambda params, views: call(network, params, views, False, None)[0], params, views)
