"""A number for each move, as a label and a colour."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from jax.typing import ArrayLike

_BLUE, _RED, _WHITE = (33, 102, 172), (214, 96, 39), (255, 255, 255)
_LEAST_SHARE = 0.005


class Note(NamedTuple):
    label: str
    tint: tuple[int, int, int] = _WHITE
    strength: float = 0.0

    @property
    def colour(self) -> str:
        mixed = (round(255 + (part - 255) * self.strength) for part in self.tint)
        return "#{:02x}{:02x}{:02x}".format(*mixed)

    @property
    def ink(self) -> str:
        return "#fff" if self.strength > 0.6 else "#000"


Notes = Mapping[int, Note]
"""By action. The most notable come first."""


def _shares(numbers: np.ndarray, write: Callable[[float], str], least: float) -> dict[int, Note]:
    shown = [int(action) for action in np.argsort(-numbers, kind="stable") if numbers[action] >= least]
    return {a: Note(write(numbers[a]), _BLUE, float(numbers[a] / numbers[shown[0]]) ** 0.5) for a in shown}


def _signed(numbers: np.ndarray, write: Callable[[float], str], most: float) -> dict[int, Note]:
    shown = [int(action) for action in np.argsort(-numbers, kind="stable") if not np.isnan(numbers[action])]
    return {
        a: Note(write(numbers[a]), _BLUE if numbers[a] > 0 else _RED, min(abs(numbers[a]), 1) * most)
        for a in shown
    }


def _exact(numbers: np.ndarray) -> dict[int, Note]:
    if np.isin(numbers[~np.isnan(numbers)], (-1, 0, 1)).all():
        return _signed(numbers, lambda x: "DWL"[int(x)], 0.85)
    return _signed(numbers, lambda x: f"{x + 0:+g}", 0.85)


OVERLAYS: dict[str, tuple[str, Callable[[np.ndarray], dict[int, Note]]]] = {
    "policy": ("policy, %", lambda x: _shares(x, lambda share: f"{100 * share:.0f}", _LEAST_SHARE)),
    "visits": ("visits", lambda x: _shares(x, "{:.0f}".format, 1)),
    "values": ("value", lambda x: _signed(x, lambda value: f"{value:+z.2f}".replace("0.", "."), 1.0)),
    "chances": (
        "chance to win, %",
        lambda x: _signed(2 * x - 1, lambda value: f"{50 + 50 * value:.0f}", 1.0),
    ),
    "exact": ("exact values", _exact),
}
"""By name, a caption and a way to make the notes."""


def notes_of(overlay: Mapping[str, ArrayLike], actions: int) -> tuple[str, dict[int, Note]]:
    """The caption and notes of at most one overlay, given as {its name: a number for each action}."""
    if not overlay:
        return "", {}
    if len(overlay) > 1 or not overlay.keys() <= OVERLAYS.keys():
        raise ValueError(f"give one overlay of {', '.join(OVERLAYS)}, not {' and '.join(overlay)}")
    ((name, given),) = overlay.items()
    if (numbers := np.asarray(given, float)).shape != (actions,):
        raise ValueError(
            f"{name} needs a number for each of the {actions} actions, not shape {numbers.shape}"
        )
    return OVERLAYS[name][0], OVERLAYS[name][1](numbers)
