"""Hex's solver, published openings and formats."""

from typing import Any

import numpy as np

from envs.tools import Tools

# Winning first moves without swap, by row from the top (Hayward, Henderson and others).
_OPENINGS = {
    3: "..W WWW W..",
    4: "...W ..W. .W.. W...",
    5: "....W .WWWW .WWW. WWWW. W....",
    6: ".....W .WWWWW WWWWWW WWWWWW WWWWW. W.....",
    7: "......W ..W.WWW .WWWWW. WWWWWWW .WWWWW. WWW.W.. W......",
    8: ".......W ......WW .WWWWWW. .WWWWWWW WWWWWWW. .WWWWWW. WW...... W.......",
}


def _openings(env: Any) -> np.ndarray | None:
    if env.swap or env.size not in _OPENINGS:  # With swap, every first move loses.
        return None
    return np.array([1.0 if cell == "W" else -1.0 for cell in _OPENINGS[env.size].replace(" ", "")])


TOOLS = Tools(
    solver="agents.solvers.hex_length:HexLengths",
    opening_values=_openings,
    suite_game=lambda env: type(env)(env.size),
    sgf_root=lambda env: {"GM": "11", "SZ": str(env.size), "RU": "swap" if env.swap else ""},
    record_suffix=".sgf",
    protocols=("gtp",),
    sgf_off_board="swap-pieces",
    gtp_setup=lambda env: [f"boardsize {env.size} {env.size}"],
    gtp_off_board="swap-pieces",
    sgf_game="11",
    from_sgf=lambda game, size, root, swapped, moves: game(
        **size, swap=swapped or root.get("RU", "").lower() == "swap"
    ),
)
