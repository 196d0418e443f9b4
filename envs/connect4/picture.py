"""A Connect Four board as text and as SVG. `discs` is bool[ROWS, COLUMNS, 2]: Black's, then White's."""

from collections.abc import Sequence

import numpy as np

from envs.boards.picture import CELL, LINE, STONES, noted
from envs.connect4.features import COLUMNS, ROWS
from envs.drawing import svg
from envs.drawing.overlays import Notes
from envs.drawing.svg import label, tag

_FRAME, _HOLE = "#3b6fb6", "#a9c1e2"


def text(discs: np.ndarray, notes: Notes) -> str:
    """X is Black and O is White. A move's note stands where its disc would land."""
    cells = np.where(discs[..., 0], "X", np.where(discs[..., 1], "O", ".")).tolist()
    for column, note in notes.items():
        if free := _free(discs, column):
            cells[free - 1][column] = note.label
    rows = [[str(column + 1) for column in range(COLUMNS)], *cells]
    width = max(len(cell) for row in rows for cell in row) + 1
    return "\n".join("".join(cell.rjust(width) for cell in row) for row in rows)


def draw(discs: np.ndarray, notes: Notes, last: int | None, lines: Sequence[str]) -> str:
    """`lines` of text go beneath."""
    parts = [tag("rect", x=CELL / 2, y=CELL, width=COLUMNS * CELL, height=ROWS * CELL, rx=8, fill=_FRAME)]
    for column in range(COLUMNS):
        x, free = CELL * (column + 1), _free(discs, column)
        parts.append(label(x, 0.6 * CELL, column + 1, fill=svg.FAINT))
        for row in range(ROWS):
            y = CELL * (row + 1.5)
            fill = STONES[discs[row, column].argmax()] if row >= free else _HOLE
            parts.append(tag("circle", cx=x, cy=y, r=0.43 * CELL, fill=fill))
            if row == free and column == last:
                parts.append(tag("circle", cx=x, cy=y, r=5, fill=svg.ALERT))
            if row == free - 1 and column in notes:
                parts += noted(x, y, notes[column])
    width, height = CELL * (COLUMNS + 1), CELL * (ROWS + 1.2)
    parts += [label(width / 2, height + (n + 0.5) * LINE, line) for n, line in enumerate(lines)]
    return svg.picture(width, height + (len(lines) + 0.3) * LINE, *parts)


def _free(discs: np.ndarray, column: int) -> int:
    return ROWS - int(discs[:, column].sum())
