"""Self-play research in pure JAX: configs, runs and everything else with side effects.

The names are imported on first use, so that the command line starts before JAX does.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gibbszero.analysis import analyze, draw_win_rate
    from gibbszero.arena.match import match
    from gibbszero.arena.rating import rate
    from gibbszero.arena.result import MatchResult
    from gibbszero.catalogue import solver_for
    from gibbszero.compiled.costs import compile_for
    from gibbszero.config import Config
    from gibbszero.config_files import load_config, preset, preset_names
    from gibbszero.drawing import draw_board
    from gibbszero.errors import TrainingError, UsageError
    from gibbszero.grading.grades import grade
    from gibbszero.grading.lock_in import lock_ins
    from gibbszero.grading.own_games import grade_games
    from gibbszero.interactive.clicking import play
    from gibbszero.interactive.lines import top_lines
    from gibbszero.interactive.slides import Row, Slider
    from gibbszero.interactive.viewing import show, view_game, watch
    from gibbszero.loading import load_agent, load_player
    from gibbszero.model_files import export, model_names
    from gibbszero.players.player import AgentPlayer, Forfeit, Player, Resignation
    from gibbszero.records.files import parse_record, read_record, read_records, write_record
    from gibbszero.records.game import GameRecord
    from gibbszero.reports import report
    from gibbszero.runs.run import Run, load_run
    from gibbszero.sweeps.comparison import arms_table, compare_arms, summarise_arms
    from gibbszero.sweeps.report import draw_arms, report_sweep
    from gibbszero.sweeps.results import load_sweep, sweep_runs
    from gibbszero.sweeps.running import sweep
    from gibbszero.sweeps.study import load_study
    from gibbszero.training import train

_MODULES = {
    "analysis": "analyze draw_win_rate",
    "arena.match": "match",
    "arena.rating": "rate",
    "arena.result": "MatchResult",
    "catalogue": "solver_for",
    "compiled.costs": "compile_for",
    "config": "Config",
    "config_files": "load_config preset preset_names",
    "drawing": "draw_board",
    "errors": "TrainingError UsageError",
    "grading.grades": "grade",
    "grading.lock_in": "lock_ins",
    "grading.own_games": "grade_games",
    "interactive.clicking": "play",
    "interactive.lines": "top_lines",
    "interactive.slides": "Row Slider",
    "interactive.viewing": "show view_game watch",
    "loading": "load_agent load_player",
    "model_files": "export model_names",
    "players.player": "AgentPlayer Forfeit Player Resignation",
    "records.files": "parse_record read_record read_records write_record",
    "records.game": "GameRecord",
    "reports": "report",
    "runs.run": "Run load_run",
    "sweeps.comparison": "arms_table compare_arms summarise_arms",
    "sweeps.report": "draw_arms report_sweep",
    "sweeps.results": "load_sweep sweep_runs",
    "sweeps.running": "sweep",
    "sweeps.study": "load_study",
    "training": "train",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gibbszero' has no attribute {name!r}")
    return getattr(importlib.import_module(f"gibbszero.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
