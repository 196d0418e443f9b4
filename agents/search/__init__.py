"""Batched tree search on `mctx.Tree`."""

import jax

from agents.search.decision import Analysis, Decision, search
from agents.search.loop import Evaluate, Seams, grow
from agents.settings.search import SearchSettings

__all__ = ["Analysis", "Decision", "Evaluate", "Seams", "SearchSettings", "grow", "search"]

jax.tree_util.register_dataclass(SearchSettings)
