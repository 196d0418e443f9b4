"""A number for each move, drawn on the board."""

from typing import TYPE_CHECKING, Any

import numpy as np

from envs import BoardEnv

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_board(
    axis: "Axes", env: BoardEnv, shares: np.ndarray, ringed: np.ndarray | None = None, stretch: bool = False
) -> None:
    """Shades each point by its share of 1, in percent. A pass's or swap's goes into the title.

    With `stretch`, the shades run from the least share to the greatest.
    """
    from matplotlib import colormaps
    from matplotlib.patches import RegularPolygon

    sides, radius, slant, height = (6, 3**-0.5, 0.5, 0.75**0.5) if env.slanted else (4, 0.5**0.5, 0, 1)
    font = 45 / env.size / (1 + slant / 2)
    shades = (shares - shares.min()) / (np.ptp(shares) or 1) if stretch else shares**0.5
    for point, share in enumerate(shares[: env.grid.area]):
        row, column = divmod(point, env.size)
        centre, shade = (column + slant * row, -height * row), float(shades[point])
        shape: dict[str, Any] = {
            "xy": centre,
            "numVertices": sides,
            "orientation": 0 if env.slanted else np.pi / 4,
        }
        axis.add_patch(
            RegularPolygon(**shape, radius=radius, facecolor=colormaps["Blues"](shade), edgecolor="0.7")
        )
        if ringed is not None and ringed[point]:
            axis.add_patch(RegularPolygon(**shape, radius=0.84 * radius, fill=False, edgecolor="darkorange"))
        if share >= 0.005:
            axis.text(
                *centre, f"{100 * share:.0f}", ha="center", va="center", size=font, color="kw"[shade > 0.6]
            )
    for line in range(env.size):
        axis.text(line - slant / 2, 0.9, env.columns[line], ha="center", va="center", size=font, color="0.4")
        axis.text(
            slant * line - 0.9,
            -height * line,
            env.row_name(line),
            ha="center",
            va="center",
            size=font,
            color="0.4",
        )
    if len(shares) > env.grid.area and shares[-1] >= 0.005:
        axis.set_title(f"{axis.get_title()}, {env.off_board_move} {shares[-1]:.0%}", fontsize="medium")
    axis.set(
        aspect=1, xlim=(-1.3, (1 + slant) * (env.size - 1) + 0.7), ylim=(-height * (env.size - 1) - 0.7, 1.3)
    )
    axis.axis("off")
