"""Networks, search, self-play and learning, as pure functions. The searches are in `agents.search`.

The names are imported on first use, so that `agents.settings` can be had without JAX.
"""

from typing import TYPE_CHECKING

from envs import namespaces

if TYPE_CHECKING:
    from agents.agent import Agent, NetworkAgent, SearchingAgent, evaluator, unsearched
    from agents.cache.evaluation import cached
    from agents.component import Component
    from agents.errors import SettingError
    from agents.games import Game, advance, new_game
    from agents.learning.alphazero import AlphaZero, Experience
    from agents.learning.dense import DenseResNet
    from agents.learning.flops import multiply_adds
    from agents.learning.generation import start_run, step_run
    from agents.learning.heads import Head
    from agents.learning.klent import ActionValueNet, Klent
    from agents.learning.lanes import Tally
    from agents.learning.learner import Learner, LearnerState
    from agents.learning.network import Outputs, Params, ResNet, apply_network, forward
    from agents.learning.optimiser import AdamW, Muon, Optimiser, Sgd
    from agents.learning.replay import Examples, Position, weighted_mean
    from agents.learning.search_free.learner import SearchFree
    from agents.learning.table import Table, Tabular
    from agents.settings import changed, setting
    from agents.settings.learning import NetworkSettings, SelfPlaySettings, TrainingSettings

__all__, __getattr__, __dir__ = namespaces.lazy(__name__, __file__)
