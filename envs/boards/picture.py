"""A board of stones as SVG: a grid of lines, squares or hexagons."""

import math
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

import numpy as np

from envs.drawing import svg
from envs.drawing.overlays import Note, Notes
from envs.drawing.svg import label, tag

if TYPE_CHECKING:
    from envs.boards.base import BoardEnv

CELL, LINE = 40.0, 20
_MARGIN, _WIDEST = 1.6 * CELL, 560
STONES = ("#1d1d1f", "#fafafa")
_EDGES = ("#1d1d1f", "#b9c4d0")


def centre(env: "BoardEnv", row: float, column: float) -> tuple[float, float]:
    slant, height = (0.5, 0.75**0.5) if env.slanted else (0, 1)
    return _MARGIN + CELL * (column + slant * row), _MARGIN + CELL * height * row


def scale(env: "BoardEnv") -> float:
    """Pixels for each unit of `centre`."""
    return min(1.0, _WIDEST / _extent(env)[0])


def _extent(env: "BoardEnv") -> tuple[float, float]:
    x, y = centre(env, env.size - 1, env.size - 1)
    return max(x + (1.4 if env.slanted else 1) * CELL, 5 * CELL), y + 0.8 * CELL


def draw(
    env: "BoardEnv",
    stones: np.ndarray,
    barred: Collection[int],
    notes: Notes,
    last: int | None,
    lines: list[str],
) -> str:
    """`stones` is bool[2, points]. `lines` of text go beneath."""
    parts = list(_hexagons(env) if env.slanted else _grid(env))
    for line in range(env.size):
        parts.append(
            label(*centre(env, -1.15 if env.slanted else -0.85, line), env.columns[line], fill=svg.FAINT)
        )
        parts.append(
            label(*centre(env, line, -1.15 if env.slanted else -0.85), env.row_name(line), fill=svg.FAINT)
        )
    for point in range(env.grid.area):
        x, y = centre(env, *divmod(point, env.size))
        for player in np.flatnonzero(stones[:, point]):
            parts.append(
                tag(
                    "circle",
                    cx=x,
                    cy=y,
                    r=(0.39 if env.slanted else 0.45) * CELL,
                    fill=STONES[player],
                    stroke="#333",
                )
            )
            if point == last:
                parts.append(tag("circle", cx=x, cy=y, r=5, fill=svg.ALERT))
        if point in barred:
            parts.append(
                tag("path", d=f"M{x - 9:g} {y - 9:g}l18 18m0-18l-18 18", stroke=svg.ALERT, stroke_width=4)
            )
        if note := notes.get(point):
            parts += noted(x, y, note)
    width, height = _extent(env)
    size = 13 / scale(env)
    parts += [
        label(width / 2, height + (n + 0.5) * LINE / scale(env), line, size) for n, line in enumerate(lines)
    ]
    return svg.picture(width, height + (len(lines) + 0.3) * LINE / scale(env), *parts, scale=scale(env))


def noted(x: float, y: float, note: Note) -> list[str]:
    box = tag("rect", x=x - 14, y=y - 12, width=28, height=24, rx=6, fill=note.colour)
    return [box, label(x, y, note.label, 14 if len(note.label) < 4 else 10, fill=note.ink)]


def _grid(env: "BoardEnv") -> Iterator[str]:
    low, side = _MARGIN - CELL / 2, CELL * env.size
    yield tag("rect", x=low, y=low, width=side, height=side, fill=env.board_colour)
    first, count = (_MARGIN, env.size) if env.on_lines else (low, env.size + 1)
    length, places = CELL * (count - 1), first + CELL * np.arange(count)
    path = "".join(f"M{first:g} {at:g}h{length:g}M{at:g} {first:g}v{length:g}" for at in places)
    yield tag("path", d=path, stroke="#3a3325", fill="none")


def _hexagons(env: "BoardEnv") -> Iterator[str]:
    """Each player's two edges show in that player's colour: they are triangles that the cells cover."""
    near, far = -0.82, env.size - 0.18
    corners = [centre(env, *at) for at in ((near, near), (near, far), (far, far), (far, near))]
    middle = centre(env, (near + far) / 2, (near + far) / 2)
    for side in range(4):
        triangle = (corners[side], corners[(side + 1) % 4], middle)
        yield tag("polygon", points=svg.points(triangle), fill=_EDGES[side % 2])
    radius, turns = CELL / 3**0.5, [math.pi * turn / 3 for turn in range(6)]
    cells = (
        tag("polygon", points=svg.points((x + radius * math.sin(a), y + radius * math.cos(a)) for a in turns))
        for x, y in (centre(env, *divmod(point, env.size)) for point in range(env.grid.area))
    )
    yield tag("g", *cells, fill=env.board_colour, stroke="#6d5f3e")
