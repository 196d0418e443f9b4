"""What keeps programs working that were written against an earlier release."""

import contextlib
import dataclasses
import inspect
from collections.abc import Iterator
from typing import Any, TypeVar

from agents.settings.learning import SearchFreeSettings

Class = TypeVar("Class", bound=Any)


@contextlib.contextmanager
def search_free_field(cls: Any) -> Iterator[None]:
    """Around making a learner's class. Every learner once had the field `search_free`.

    A user's class may read it, and so still gets it.
    """
    if not cls.__module__.startswith("agents.") and "search_free" not in vars(cls):
        cls.__annotations__ = {**cls.__annotations__, "search_free": SearchFreeSettings}
        cls.search_free = dataclasses.field(default=SearchFreeSettings(), kw_only=True)
    yield
    if "search_free" not in {field.name for field in dataclasses.fields(cls)}:
        dropping_search_free(cls)


def dropping_search_free(cls: Class) -> Class:
    """Has a learner's class take that argument, and drop it."""
    init = cls.__init__

    def dropping(self: Any, *, search_free: object = None, **fields: Any) -> None:
        init(self, **fields)

    signature = inspect.signature(init)
    dropped = inspect.Parameter("search_free", inspect.Parameter.KEYWORD_ONLY, default=None)
    vars(dropping)["__signature__"] = signature.replace(parameters=[*signature.parameters.values(), dropped])
    cls.__init__ = dropping
    return cls
