"""Forgetting what this process has compiled and remembered, once a user's class has changed under it.

JAX and our caches know a class by its identity, and a search policy or an optimiser only by its name. Yet a
notebook may define one again, or change a function or a constant that it uses.
"""

import inspect
import sys
from collections.abc import Iterable

import jax

from envs import Env
from envs.specs import MAIN
from gibbszero.config.settings import Config
from gibbszero.runs import digests, sources

_versions: dict[tuple[str, str], object] = {}
"""Each class as it was last seen, by its module and name."""


def refresh(config: Config) -> None:
    """Comes before anything is computed from the config's classes."""
    forget_edited(sources.users_classes(config).values())


def forget_edited(classes: Iterable[type]) -> None:
    """Forgets everything, if any of these classes has changed."""
    changed = [cls for cls in classes if _has_changed(cls)]
    if not changed:
        return
    jax.clear_caches()
    for module in [module for name, module in sys.modules.copy().items() if sources.is_ours(name)]:
        for value in list(vars(module).values()):
            # A function without arguments remembers nothing of a user's.
            if callable(value) and hasattr(value, "cache_clear") and inspect.signature(value).parameters:
                value.cache_clear()


def _has_changed(cls: type) -> bool:
    key = cls.__module__, cls.__name__
    then = _versions.get(key)
    if cls.__module__ == MAIN:  # It may have been used and then edited before it first comes here.
        _versions[key] = digests.of_value(cls) or cls
        return _versions[key] != then
    _versions[key] = cls
    # A module changes only by being loaded again, and no cache knows a game by its name alone.
    return then not in (None, cls) and not issubclass(cls, Env)
