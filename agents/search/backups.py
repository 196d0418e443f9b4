"""Backups that change only the nodes on a simulation's path. With these an accelerator needs no walk."""

import dataclasses
import math
from collections.abc import Callable

import jax
from jax import Array
from mctx import Tree

from agents.search import paths, walks
from agents.search.paths import Path

BackUp = Callable[[Tree, Array, Array], Tree]
"""(tree, leaves [B], active [B]) to the tree."""


@dataclasses.dataclass(frozen=True)
class Local:
    """A `Seams.back_up` in two forms, which give the same tree and change no node that is off the path.

    Attributes:
      walking: a CPU's.
      along: an accelerator's, from (tree, path) to the tree.
      changes: the fields of `extra_data` that any simulation may change.
      period: if not 0, other fields change too, but only after a multiple of this many simulations.
    """

    walking: BackUp
    along: Callable[[Tree, Path], Tree]
    changes: tuple[str, ...] = ()
    period: int = 0

    def __call__(self, tree: Tree, leaf: Array, active: Array) -> Tree:
        return self.walking(tree, leaf, active)


def as_local(back_up: BackUp) -> Local | None:
    """None for a function of which nothing is known."""
    if back_up is walks.back_up_mean:
        return Local(back_up, paths.back_up_mean)
    return back_up if isinstance(back_up, Local) else None


def chained(first: BackUp, second: BackUp) -> BackUp:
    """One backup after another. It is Local if both are."""

    def walking(tree: Tree, leaf: Array, active: Array) -> Tree:
        return second(first(tree, leaf, active), leaf, active)

    if (one := as_local(first)) is None or (two := as_local(second)) is None:
        return walking
    return Local(
        walking,
        lambda tree, path: two.along(one.along(tree, path), path),
        one.changes + two.changes,
        math.gcd(one.period, two.period),
    )


def disturbs(back_up: Local, select: Callable[[Tree], Array], tree: Tree) -> bool:
    """Whether it changes something of `extra_data` that `select` reads, and so the choice at every node."""
    if not back_up.changes:
        return False

    def choose(changed: dict[str, Array]) -> Array:
        return select(node.replace(extra_data=node.extra_data._replace(**changed)))

    node = jax.tree.map(lambda x: x[0], tree.replace(embeddings=None))
    program = jax.make_jaxpr(choose)({name: getattr(node.extra_data, name) for name in back_up.changes}).jaxpr
    used = [*program.outvars, *(given for equation in program.eqns for given in equation.invars)]
    return any(variable is given for variable in used for given in program.invars)
