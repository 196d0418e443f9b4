"""Batched tree search on `mctx.Tree`: the policies, the loop that they share, and drop-ins for mctx's own."""

from typing import TYPE_CHECKING

import jax

from envs import namespaces

if TYPE_CHECKING:
    from agents.search.analysis import Analysis
    from agents.search.backups import Local, chained
    from agents.search.decision import Decision, Memory, blank_memory, search, search_on
    from agents.search.drop_in import gumbel_muzero_policy, muzero_policy
    from agents.search.extras import Extras
    from agents.search.gumbel import Gumbel
    from agents.search.ismcts import Ismcts
    from agents.search.loop import ILLEGAL, Evaluate, Seams, fold_in, grow, mask
    from agents.search.nodes import at_node
    from agents.search.policy import Root, SearchPolicy
    from agents.search.puct import Puct
    from agents.search.regularised import Regularised
    from agents.search.walks import back_up_mean
    from agents.settings.search import SearchSettings

__all__, __getattr__, __dir__ = namespaces.lazy(__name__, __file__)
jax.tree_util.register_dataclass(__getattr__("SearchSettings"))
