"""Renju's suites and formats."""

from collections.abc import Mapping
from typing import Any

from envs.options import RENJU_RULES
from envs.tools import Tools, letter_pair


def _from_sgf(game: type, size: Mapping[str, int], root: Mapping[str, str], swapped: bool, moves: int) -> Any:
    rule = root.get("RU", "").lower()
    return game(**size, rule=rule if rule in RENJU_RULES else "renju")


TOOLS = Tools(
    tactics=True,
    protocols=("gomocup",),
    suite_moves=lambda env: (8, 36),
    sgf_root=lambda env: {"GM": "4", "SZ": str(env.size), "RU": env.rule},
    sgf_point=letter_pair,
    sgf_game="4",
    from_sgf=_from_sgf,
    bare_lists=True,
)
