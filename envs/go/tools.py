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
# The komis in use, as Fox writes them. They mean the same after another program has saved the record.
_FOX_KOMIS = (275, 325, 350, 375, 550, 650, 700, 750)


def _openings(env: Any) -> np.ndarray | None:
    if env.size not in _OPENINGS or env.max_steps < type(env)(env.size).max_steps:
        return None
    offsets = np.sort(abs(np.indices((env.size, env.size)).reshape(2, -1).T - env.size // 2)).tolist()
    margins = [_OPENINGS[env.size].get(tuple(offset), -env.grid.area) for offset in offsets]
    return np.sign(np.array([*margins, -env.grid.area]) - env.komi)


def _fixed_handicap(env: Any, count: int) -> list[int] | None:
    """GTP's placement: the corners, then the sides in pairs, with the centre for an odd stone."""
    size = env.size
    if size < 7 or not 2 <= count <= (9 if size % 2 and size > 7 else 4):
        return None
    near = 2 if size < 13 else 3
    middle, far = size // 2, size - 1 - near
    corners = [(far, near), (near, far), (near, near), (far, far)]
    sides = [(middle, near), (middle, far), (far, middle), (near, middle)]
    centre = [(middle, middle)] if count > 4 and count % 2 else []
    return [row * size + column for row, column in (corners + sides)[: count - len(centre)] + centre]


def _komi(root: Mapping[str, str]) -> Any:
    """In points. Fox writes hundredths, and Chinese records count stones, which are two points each."""
    komi, program = parse_value(root.get("KM", "").replace(",", ".") or "0"), root.get("AP", "").lower()
    if isinstance(komi, str) or not abs(komi) < 1e6 or program == "gibbszero":
        return komi
    chinese = root.get("RU", "").lower() in ("chinese", "cn")
    if komi in _FOX_KOMIS or ("foxwq" in program and komi % 25 == 0):
        in_stones = komi % 50 or (abs(komi) < 500 and (chinese or komi in _FOX_KOMIS))
        return komi / (50 if in_stones else 100)
    return 2 * komi if chinese and komi in (2.75, 3.25, 3.75) else komi


def _from_sgf(game: type, size: Mapping[str, int], root: Mapping[str, str], swapped: bool, moves: int) -> Any:
    go = game(size.get("size", 19), _komi(root))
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
    fixed_handicap=_fixed_handicap,
)
