"""The hybrid search: a tree that grows on the host while batches of playouts run on another device."""

import collections
import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from agents.othello import timing
from agents.othello import tree as trees
from agents.othello.playouts import playouts
from agents.othello.settings import HybridSettings
from agents.othello.tree import Nodes, Parts, Tree
from agents.settings import SettingError
from envs.boards.squares import Squares
from envs.compiler.kernels import one_kernel, wide_vectors
from envs.othello import bits
from envs.othello.rules import PASS, OthelloState

_LARGEST_BATCH = 2**20


class Verdict(NamedTuple):
    """What the search knows of the root's moves. Each array has an entry for each, seen by the mover."""

    actions: np.ndarray
    values: np.ndarray
    visits: np.ndarray
    lower: np.ndarray  # proven bounds on the final margin
    upper: np.ndarray

    @property
    def best(self) -> int:
        """The index of the move to play: by guaranteed margin once the result is known, else by value."""
        known = np.sign(self.lower.max()) == np.sign(self.upper.max())
        return int(np.lexsort((self.visits, self.values, self.upper >= 0, self.lower * known))[-1])

    @property
    def action(self) -> int:
        return int(self.actions[self.best])

    @property
    def exact(self) -> bool:
        return bool(self.lower.max() == self.upper.max())

    @property
    def settled(self) -> bool:
        """Whether the best move is the most simulated of those that are not proven to lose."""
        return bool(
            self.visits[self.best] >= self.visits[self.upper >= 0].max(initial=0) or self.lower.max() > 0
        )


@dataclasses.dataclass
class Work:
    """Counts over one move's search."""

    iterations: int = 0
    nodes: int = 0
    host_playouts: int = 0
    batch_playouts: int = 0
    most_in_flight: int = 0
    extensions: int = 0


class _Costs(NamedTuple):
    """In seconds."""

    iteration: float
    batch: float
    prune: float


class _Round(NamedTuple):
    counts: Array  # iterations, playouts, the tree's size, and the root's bounds
    leaves: Array
    boards: tuple[Squares, Squares]


@functools.partial(jax.jit, static_argnames="leaves", donate_argnames="tree", compiler_options=wide_vectors())
def _round(parts: Parts, tree: Tree, seed: Array, iterations: Array, leaves: int) -> tuple[Tree, _Round]:
    tree, growth = one_kernel(functools.partial(trees.grow, leaves=leaves))(parts, tree, seed, iterations)
    root = trees.at(tree.nodes, tree.root)
    counts = jnp.stack([growth.iterations, growth.playouts, tree.size, root.lower, root.upper])
    boards = jax.tree.map(lambda x: x[growth.leaves], (tree.nodes.own, tree.nodes.other))
    return tree, _Round(counts, growth.leaves, boards)


def _gains(boards: tuple[Squares, Squares], seed: Array, games: int) -> Array:
    return jnp.sign(playouts(*boards, seed, games)).sum(1)


@jax.jit
def _root_moves(tree: Tree) -> tuple[Array, Nodes, Array]:
    root = trees.at(tree.nodes, tree.root)
    moves = bits.nth(bits.legal_moves(root.own, root.other), jnp.arange(bits.MOST_MOVES))
    return bits.action_of(moves), *trees.children_of(tree.nodes, root)


_plant = jax.jit(trees.plant, static_argnames="capacity")
_move_root = jax.jit(trees.move_root, donate_argnames="tree")
_prune = jax.jit(trees.prune, donate_argnames="tree")
_merge = jax.jit(one_kernel(trees.merge), donate_argnums=1)
_gains_anywhere = jax.jit(_gains, static_argnames="games")
_gains_on_cpu = jax.jit(_gains, static_argnames="games", compiler_options=wide_vectors())


class HybridSearch:
    """Follows one game. Making one compiles everything, so that no move pays for that.

    Args:
      clock: gives the time in seconds.
      device: where batches run. By default it is JAX's first accelerator, or else its last CPU device.
    """

    def __init__(
        self,
        settings: HybridSettings,
        state: OthelloState,
        clock: Callable[[], float],
        device: jax.Device | None = None,
    ) -> None:
        if settings.batch_size * settings.batch_nodes > _LARGEST_BATCH:
            raise SettingError(f"batch_size times batch_nodes must be at most {_LARGEST_BATCH:,}")
        cpus = jax.local_devices(backend="cpu")
        self.host = cpus[0]
        self.device = device or (cpus[-1] if jax.default_backend() == "cpu" else jax.local_devices()[0])
        self.settings, self.work, self._clock = settings, Work(), clock
        self._parts = jax.device_put(Parts(*(getattr(settings, name) for name in Parts._fields)), self.host)
        self._state = jax.device_put(state, self.host)
        self.tree: Tree = _plant(self._parts, self._state, settings.nodes)
        self._costs = _Costs(0, 0, 0)
        self.restart(state)
        collections.deque(self.rounds(1))
        self.verdict()
        self._costs = self._measure()
        self.restart(state)

    def _measure(self) -> _Costs:
        """Taken at the start of a game, where playouts are longest."""

        def seconds(work: Callable[[], object]) -> float:
            marks = [(self._clock(), jax.block_until_ready(work()), self._clock()) for _ in range(2)]
            return min(end - start for start, _, end in marks)

        def grow() -> _Round:
            self.tree, found = _round(self._parts, self.tree, np.uint32(0), 16, self.settings.batch_nodes)
            return found

        def prune() -> Tree:
            self.tree = _prune(self.tree)
            return self.tree

        batch = functools.partial(self._launch, grow().boards, np.uint32(0))
        return _Costs(seconds(grow) / 16, seconds(batch) if self.settings.batch_size else 0, seconds(prune))

    def restart(self, state: OthelloState) -> None:
        """Searches this position from nothing, and from the seed."""
        self._random = np.random.default_rng(self.settings.seed)
        self._set_root(state, reuse=False)

    def advance(self, state: OthelloState) -> None:
        """Goes on to the position after one more move."""
        self._set_root(state, self.settings.reuse)

    def _set_root(self, state: OthelloState, reuse: bool) -> None:
        self._state = jax.device_put(state, self.host)
        self.tree = _move_root(self._parts, self._whole_tree(), self._state, reuse)

    def _whole_tree(self) -> Tree:
        if self.tree.size.is_deleted():  # A Ctrl-C came while compiled code held the tree.
            self.tree = _plant(self._parts, self._state, self.settings.nodes)
        return self.tree

    def verdict(self) -> Verdict:
        """What is known so far of the present position. It is empty until the root has been searched."""
        actions, moves, real = jax.device_get(_root_moves(self._whole_tree()))
        return Verdict(*(x[real] for x in (actions, -moves.value, moves.visits, -moves.upper, -moves.lower)))

    def rounds(
        self, iterations: int | None = None, deadline: float = math.inf
    ) -> Generator[None, None, None]:
        """Searches, and pauses after each round; it ends with an exact margin, or after `iterations`.

        With `iterations`, a batch is merged exactly `in_flight` rounds after it left, so that the result
        does not depend on timing. Without, each is merged when it is ready, and the host never waits for
        one unless it plays no playouts of its own. Nothing but a single iteration is begun that would
        end after the clock's `deadline`.
        """
        settings, work, costs = self.settings, Work(), self._costs
        flying: collections.deque[tuple[Array, Any]] = collections.deque()
        batches_only = settings.batch_size and not settings.host_playouts
        every = settings.batch_nodes if batches_only else settings.batch_every
        self.work, size, exact = work, int(self._whole_tree().size), False

        def oldest_is_due() -> bool:
            if (iterations or batches_only) and len(flying) == settings.in_flight:
                return True
            return not iterations and flying[0][1].is_ready()

        def merge_oldest() -> None:
            leaves, gains = flying.popleft()
            self.tree = _merge(self._parts, self.tree, leaves, np.asarray(gains), settings.batch_size)
            work.batch_playouts += len(leaves) * settings.batch_size

        while not exact and work.iterations != iterations:
            spare = deadline - self._clock()
            count = min(
                every, (iterations or math.inf) - work.iterations, max(spare / (costs.iteration + 1e-9), 1)
            )
            tree_seed, batch_seed = self._random.integers(2**32, size=2, dtype=np.uint32)
            self.tree, found = _round(self._parts, self.tree, tree_seed, int(count), settings.batch_nodes)
            done, played, grown, lower, upper = np.asarray(found.counts).tolist()
            work.iterations, work.nodes = work.iterations + done, grown - size
            work.host_playouts += played
            while flying and oldest_is_due():
                merge_oldest()
            fits = len(flying) < settings.in_flight and (len(flying) + 1) * costs.batch < spare
            if settings.batch_size and fits and np.sign(lower) != np.sign(upper):
                flying.append((found.leaves, self._launch(found.boards, batch_seed)))
                work.most_in_flight = max(work.most_in_flight, len(flying))
            exact = lower == upper
            yield
        while flying and not exact:
            merge_oldest()

    def _launch(self, boards: tuple[Squares, Squares], seed: np.uint32) -> Array:
        gains = _gains_on_cpu if self.device.platform == "cpu" else _gains_anywhere
        boards = boards if self.device == self.host else jax.device_put(boards, self.device)
        return gains(boards, seed, self.settings.batch_size)

    def choose(self, seconds_left: float | None = None, stopped: Callable[[], bool] = lambda: False) -> int:
        """The move to play. A forced one is instant. `stopped` is asked after each round."""
        settings, started, state = self.settings, self._clock(), jax.device_get(self._state)
        legal, discs = _squares(state.legal), len(_squares(state.own | state.other))
        if len(legal) <= 1:
            self.work = Work()
            return legal[0] if legal else PASS
        planned, most, extensions = settings.seconds, math.inf, 0
        if seconds_left is not None:
            planned, most = timing.allowance(settings.time_table, discs, seconds_left, settings.reserve)
            extensions = settings.extensions
        planned = most if settings.iterations else planned
        most = min(most, planned * max(2, 1 + extensions / 10))
        self._make_room(planned)
        with contextlib.closing(self.rounds(settings.iterations, started + most)) as rounds:
            for _ in rounds:
                spent = self._clock() - started
                if stopped() or spent >= most:
                    break
                if spent >= planned * (1 + self.work.extensions / 10):
                    if self.work.extensions >= extensions or self.verdict().settled:
                        break
                    self.work.extensions += 1
        return self.verdict().action

    def _make_room(self, seconds: float) -> None:
        """Frees the slots of moves that were not played, if they crowd the tree; without the time, all."""
        tree = self._whole_tree()
        if not int(tree.root) or 2 * int(tree.size) <= tree.capacity:
            return
        if seconds > 2 * self._costs.prune:
            self.tree = _prune(tree)
        if int(self.tree.root) or int(self.tree.size) + bits.MOST_MOVES > tree.capacity:
            self._set_root(self._state, reuse=False)


def _squares(squares: Squares) -> list[int]:
    return np.flatnonzero(np.unpackbits(np.array(squares, "<u4").view(np.uint8), bitorder="little")).tolist()
