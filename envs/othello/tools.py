"""Othello's solver and formats."""

from envs.tools import Tools, letter_pair

TOOLS = Tools(
    solver="agents.solvers.othello:OthelloSolver",
    suite_moves=lambda env: (46, 54),
    sgf_root=lambda env: {"GM": "2", "SZ": "8", "AB": ("de", "ed"), "AW": ("dd", "ee")},
    sgf_point=letter_pair,
    gtp_setup=lambda env: ["boardsize 8"],
    gtp_off_board=None,
    pass_action=lambda env: env.grid.area,
    protocols=("gtp", "cs2"),
    sgf_game="2",
    transcript_openings=("f5", "e6", "d3", "c4"),
)
