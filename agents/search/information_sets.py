"""One game's trees of information sets, and the tables by which a view finds its node.

Each player has a tree that holds only that player's decisions, with the statistics on its edges. A node
is known by its player's view and by a scope, which is the table that the view is looked up in:

    transpositions   within a run of one player's actions   as the run begins
    none             the edge just taken                    that player's last edge
    turn             the node at which the run began        that player's last edge
    global           the player                             the player

All tables share one array, with the scope hashed into each entry. N counts nodes, and A actions.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.settings import SettingError
from agents.settings.search import TRANSPOSITIONS
from envs import Env, State
from envs.hashing import scramble

NO_NODE = -1
_PROBES, _ROOM = 8, 4  # An entry lies within this many places of its home, and a node has this many places.


class Forest(NamedTuple):
    """Node 0 is the searcher's present decision."""

    entries: Array  # uint32[places, 3]: an address, and its node + 1
    logits: Array  # [N, A]
    raw_values: Array  # [N], for the node's player, as are the totals
    visits: Array  # int32[N, A]
    totals: Array  # [N, A]
    views: Array  # uint32[N]: a hash of each node's view alone
    size: Array  # the nodes in use
    steps: Array  # the edges followed by all iterations
    deepest: Array  # the most by one


class Cursor(NamedTuple):
    """Where an iteration stands in the two trees."""

    edges: Array  # int32[2]: each player's last, as node * A + action; -1 and -2 before the first
    actor: Array  # who acted last
    owner: Array  # the node at which that player's run of actions began


def start() -> Cursor:
    return Cursor(jnp.array([-1, -2]), jnp.int32(-1), jnp.int32(NO_NODE))


def follow(cursor: Cursor, player: Array, node: Array, edge: Array) -> Cursor:
    owner = jnp.where(cursor.actor == player, cursor.owner, node)
    return Cursor(jnp.where(np.arange(2) == player, edge, cursor.edges), player.astype(jnp.int32), owner)


def hash_view(observation: Array) -> Array:
    """uint32[2]: a random linear hash of the entries' bits."""
    flat = observation.ravel()
    if jnp.issubdtype(flat.dtype, jnp.floating):  # Round numbers have no low bits, which products need.
        flat = scramble(jax.lax.bitcast_convert_type(flat.astype(jnp.float32), jnp.uint32))
    weights = np.random.RandomState(0).randint(0, 2**32, (2, flat.size), np.uint32) | np.uint32(1)
    return (flat.astype(jnp.uint32) * weights).sum(-1, dtype=jnp.uint32)


def address(mode: str, cursor: Cursor, player: Array, view: Array) -> Array:
    """uint32[2], from the hash of the mover's view."""
    scope = -1 - player if mode == "global" else jnp.where(player == 0, cursor.edges[0], cursor.edges[1])
    if mode == "turn":
        scope = jnp.where(cursor.actor == player, -3 - cursor.owner, scope)
    return scramble(view + scramble(scope.astype(jnp.uint32) ^ np.array([0, 0x9E3779B9], np.uint32)))


def empty(nodes: int, actions: int) -> Forest:
    zero = jnp.int32(0)
    return Forest(
        jnp.zeros((_ROOM * nodes + _PROBES, 3), jnp.uint32),
        jnp.zeros((nodes, actions)),
        jnp.zeros(nodes),
        jnp.zeros((nodes, actions), jnp.int32),
        jnp.zeros((nodes, actions)),
        jnp.zeros(nodes, jnp.uint32),
        size=zero,
        steps=zero,
        deepest=zero,
    )


def find(forest: Forest, wanted: Array) -> tuple[Array, Array]:
    """The node at an address, or NO_NODE; and a free place for it, past the end if there is none."""
    home = (wanted[0] % (len(forest.entries) - _PROBES)).astype(jnp.int32)
    near = jax.lax.dynamic_slice_in_dim(forest.entries, home, _PROBES)
    nodes = near[:, 2].astype(jnp.int32) - 1
    places = jnp.where(nodes == NO_NODE, home + np.arange(_PROBES), len(forest.entries))
    return jnp.where((near[:, :2] == wanted).all(-1), nodes, NO_NODE).max(), places.min()


def add(forest: Forest, wanted: Array, place: Array, view: Array, logits: Array, value: Array) -> Forest:
    """With one more node, unless its place is past the end or the forest is full."""
    fits = (place < len(forest.entries)) & (forest.size < len(forest.logits))
    node = jnp.where(fits, forest.size, len(forest.logits))
    place = jnp.where(fits, place, len(forest.entries))
    return forest._replace(
        entries=forest.entries.at[place].set(jnp.append(wanted, node.astype(jnp.uint32) + 1), mode="drop"),
        logits=forest.logits.at[node].set(logits, mode="drop"),
        raw_values=forest.raw_values.at[node].set(value, mode="drop"),
        views=forest.views.at[node].set(view[0], mode="drop"),
        size=forest.size + fits,
    )


def nodes_along(
    env: Env, state: State, lines: Iterable[str | Sequence[str | int]], transpositions: str = "turn"
) -> list[list[int]]:
    """On the host: for each line of moves from `state`, the node of every position on it, as a search
    would find them. Nodes are numbered in order of first arrival."""
    if transpositions not in TRANSPOSITIONS:
        raise SettingError(f"transpositions must be {' or '.join(TRANSPOSITIONS)}, not {transpositions!r}")
    moves = [line.split() if isinstance(line, str) else list(line) for line in lines]
    forest, found = empty(sum(map(len, moves)) + _PROBES, env.num_actions), []
    for line in moves:
        now, cursor, nodes = state, start(), []
        for number, move in enumerate([*line, None], 1):
            forest, node = _arrive(env, transpositions, forest, cursor, now)
            nodes.append(int(node))
            if move is not None:
                action = env.notation_at(now).parse(move)
                cursor = follow(cursor, env.current_player(now), node, node * env.num_actions + action)
                now = env.play([action], start=now, first_number=number)
        found.append(nodes)
    return found


@functools.partial(jax.jit, static_argnums=(0, 1))
def _arrive(env: Env, mode: str, forest: Forest, cursor: Cursor, state: State) -> tuple[Forest, Array]:
    view = hash_view(env.observe(state))
    wanted = address(mode, cursor, env.current_player(state), view)
    node, place = find(forest, wanted)
    place = jnp.where(node == NO_NODE, place, len(forest.entries))
    grown = add(forest, wanted, place, view, forest.logits[0], forest.raw_values[0])
    return grown, jnp.where(node == NO_NODE, forest.size, node)
