"""The two ways in which a command fails."""

import contextlib
import difflib
from collections.abc import Iterable, Iterator

from agents.errors import SettingError, Unsolved
from envs.errors import GameError


class UsageError(ValueError):
    """A user's mistake, found before anything is changed."""


class TrainingError(RuntimeError):
    """A run that cannot go on. Its last checkpoint is intact."""


MISTAKES = (UsageError, SettingError, GameError, Unsolved)
"""What exits with status 2. Each is a ValueError."""


@contextlib.contextmanager
def as_usage_error(prefix: str = "") -> Iterator[None]:
    """Raises any of MISTAKES as a UsageError. The prefix says where it was made."""
    try:
        yield
    except MISTAKES as error:
        raise UsageError(f"{prefix}{error}") from None


def suggestion(wrong: str, known: Iterable[str]) -> str:
    """A hint to append to an error, if one of the known names is close."""
    names = list(known)
    close = [name for name in names if name.endswith("." + wrong.rpartition(".")[2].lstrip("-"))]
    close = close or difflib.get_close_matches(wrong, names, 1, 0.75)
    return f" (did you mean {close[0]}?)" if close else ""
