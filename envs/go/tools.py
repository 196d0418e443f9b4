"""Go's solver, published openings and formats."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from envs.specs import parse_value
from envs.tools import Tools, letter_pair

# Black's margin after each first move, by rows and columns from the centre (van der Werf). Others lose all.
_OPENINGS: dict[int, dict[tuple[int, ...], int]] = {
    3: {(0, 0): 9, (0, 1): 3},
    5: {(0, 0): 25, (0, 1): 3, (1, 1): -1},
}


def _openings(env: Any) -> np.ndarray | None:
    if env.size not in _OPENINGS or env.max_steps < type(env)(env.size).max_steps:
        return None
    offsets = np.sort(abs(np.indices((env.size, env.size)).reshape(2, -1).T - env.size // 2)).tolist()
    margins = [_OPENINGS[env.size].get(tuple(offset), -env.grid.area) for offset in offsets]
    return np.sign(np.array([*margins, -env.grid.area]) - env.komi)


def _from_sgf(game: type, size: Mapping[str, int], root: Mapping[str, str], swapped: bool, moves: int) -> Any:
    go = game(size.get("size", 19), parse_value(root.get("KM", "").replace(",", ".") or "0"))
    return go if moves <= go.max_steps else game(go.size, go.komi, moves + 1)


TOOLS = Tools(
    solver="agents.solvers.go:GoSolver",
    opening_values=_openings,
    suite_game=lambda env: type(env)(env.size, 0, env.max_steps),
    handicap=lambda env: -env.komi,
    sgf_root=lambda env: {"GM": "1", "SZ": str(env.size), "KM": f"{env.komi:g}", "RU": "Chinese"},
    sgf_point=letter_pair,
    gtp_setup=lambda env: [f"boardsize {env.size}", f"komi {env.komi:g}"],
    pass_action=lambda env: env.grid.area,
    record_suffix=".sgf",
    resumes=lambda state: bool(state.passes < 2),
    protocols=("gtp",),
    sgf_game="1",
    from_sgf=_from_sgf,
)
