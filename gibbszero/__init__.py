"""Self-play research in pure JAX: configs, runs and everything else with side effects."""

from gibbszero.arena.match import match
from gibbszero.arena.rating import rate
from gibbszero.arena.result import MatchResult
from gibbszero.catalogue import solver_for
from gibbszero.config import Config
from gibbszero.config_files import load_config, preset, preset_names
from gibbszero.errors import TrainingError, UsageError
from gibbszero.grading.grades import grade
from gibbszero.grading.own_games import grade_games
from gibbszero.loading import load_agent, load_player
from gibbszero.model_files import export, model_names
from gibbszero.players.player import AgentPlayer, Forfeit, Player, Resignation
from gibbszero.reports import report
from gibbszero.runs.run import Run, load_run
from gibbszero.training import train

__all__ = [
    "AgentPlayer",
    "Config",
    "Forfeit",
    "MatchResult",
    "Player",
    "Resignation",
    "Run",
    "TrainingError",
    "UsageError",
    "export",
    "grade",
    "grade_games",
    "load_agent",
    "load_config",
    "load_player",
    "load_run",
    "match",
    "model_names",
    "preset",
    "preset_names",
    "rate",
    "report",
    "solver_for",
    "train",
]
