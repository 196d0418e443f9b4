"""Renju's suites and formats."""

import re
from collections.abc import Mapping
from typing import Any

from envs.errors import GameError
from envs.tools import Tools, letter_pair

NUMBERED_RULES = {0: "freestyle", 1: "standard", 4: "renju", 5: "renju"}
"""Gomocup's bits: 1 is exactly five and 4 is Renju. 2, a continuous game, and 8, Caro, are not played."""
_NAMED_RULES = {
    "": "caro|connect|pente",
    "renju": "renju|rif|yamaguchi|soosyrv|taraguchi|tarannikov|sakata|japanese",  # Mostly its opening rules.
    "freestyle": "free|fastgame",
    "standard": "standard|exact|swap2",
}


def rule_named(text: str, otherwise: str = "") -> str:
    """The rule that a record gives by Gomocup's number, or by a name. `otherwise` is for an unknown name."""
    if re.fullmatch("[0-9]{1,9}", text):
        rule = NUMBERED_RULES.get(int(text), "")
    else:
        named = (rule for rule, words in _NAMED_RULES.items() if re.search(words, text.lower()))
        # Freestyle differs only after an overline, and then refuses the next move of a game that went on.
        rule = next(named, "freestyle" if "gomoku" in text.lower() else otherwise)
    if not rule:
        raise GameError(f"its rule, {text[:40]!r}, is not freestyle (0), standard (1) or renju (4)")
    return rule


def _from_sgf(game: type, size: Mapping[str, int], root: Mapping[str, str], swapped: bool, moves: int) -> Any:
    return game(**size, rule=rule_named(root.get("RU") or "renju"))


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
