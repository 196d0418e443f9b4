"""Self-play research in pure JAX: configs, runs and everything else with side effects.

The names are imported on first use, so that the command line starts before JAX does.
"""

from typing import TYPE_CHECKING

from envs import namespaces

if TYPE_CHECKING:
    from agents.solvers import solver_for
    from gibbszero.config.files import load_config, preset, preset_names
    from gibbszero.config.settings import Config
    from gibbszero.errors import TrainingError, UsageError
    from gibbszero.evaluation.arena.match import match
    from gibbszero.evaluation.arena.rating import rate
    from gibbszero.evaluation.arena.result import MatchResult
    from gibbszero.evaluation.arena.standings import Tournament
    from gibbszero.evaluation.arena.tournament import tournament
    from gibbszero.evaluation.exploits.attack import exploit
    from gibbszero.evaluation.exploits.metrics import exploit_run
    from gibbszero.evaluation.exploits.result import Exploit, Exploits
    from gibbszero.evaluation.figures import save_figure
    from gibbszero.evaluation.grading.grades import grade
    from gibbszero.evaluation.grading.lock_in import lock_ins
    from gibbszero.evaluation.grading.met import positions_met
    from gibbszero.evaluation.grading.narrowing import concentration
    from gibbszero.evaluation.grading.own_games import grade_games
    from gibbszero.evaluation.measuring import measure
    from gibbszero.evaluation.reports import report
    from gibbszero.evaluation.stability.falls import relapse_cause, relapses
    from gibbszero.evaluation.stability.panel import Panel
    from gibbszero.interactive.analysis import analyze, draw_win_rate
    from gibbszero.interactive.clicking import play
    from gibbszero.interactive.drawing import draw_board
    from gibbszero.interactive.lines import top_lines
    from gibbszero.interactive.slides import Row, Slider
    from gibbszero.interactive.viewing import show, view_game, watch
    from gibbszero.players.exporting import export
    from gibbszero.players.hexhex import import_hexhex
    from gibbszero.players.loading import load_agent, load_player
    from gibbszero.players.player import AgentPlayer, Forfeit, Player, Resignation
    from gibbszero.records.files import parse_record, read_record, read_records, write_record
    from gibbszero.records.game import GameRecord
    from gibbszero.runs.model_files import model_names
    from gibbszero.runs.run import Run, load_run
    from gibbszero.sweeps.comparison import compare_arms, summarise_arms
    from gibbszero.sweeps.curves import frontier
    from gibbszero.sweeps.figures import band_meaning, draw_arms, draw_finals, draw_frontier, draw_grid
    from gibbszero.sweeps.rating import rate_sweep
    from gibbszero.sweeps.report import report_sweep
    from gibbszero.sweeps.results import final_values, load_sweep, measure_sweep, sweep_runs
    from gibbszero.sweeps.running import sweep
    from gibbszero.sweeps.study import load_study
    from gibbszero.sweeps.tables import arms_table, paper_table
    from gibbszero.sweeps.tuning import tune
    from gibbszero.training.compiled.costs import compile_for
    from gibbszero.training.loop import make_learner, train, train_population

__all__, __getattr__, __dir__ = namespaces.lazy(__name__, __file__)
