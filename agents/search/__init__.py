"""Batched tree search on `mctx.Tree`."""

from agents.search.decision import Analysis, Decision, search
from agents.search.loop import Evaluate, Seams, grow
from agents.search.settings import SearchSettings

__all__ = ["Analysis", "Decision", "Evaluate", "Seams", "SearchSettings", "grow", "search"]
