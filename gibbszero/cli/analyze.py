"""`gibbszero analyze`."""

import argparse
import json
from typing import Any

from envs import spec_of
from gibbszero.cli.arguments import given_game
from gibbszero.errors import UsageError
from gibbszero.evaluation.figures import FORMATS, save_figure
from gibbszero.evaluation.grading.labels import heading, pinned, search_label
from gibbszero.files import as_path
from gibbszero.interactive.analysis import agent_for, analyze, draw_win_rate, scale_in, worst_moves
from gibbszero.interactive.scales import CHANCE
from gibbszero.players.loading import game_of
from gibbszero.records.files import read_record

_BAR = 40


def run(arguments: argparse.Namespace) -> None:
    figure = arguments.figure and as_path(arguments.figure)
    if figure and (figure.suffix.lower() not in FORMATS or not figure.parent.is_dir()):
        raise UsageError(f"--figure must be a .png, .svg or .pdf file in a folder that exists, not {figure}")
    own = game_of(arguments.agent)  # Before the record, which may name a game in the agent's module.
    record = read_record(arguments.record, given_game(arguments) or own, arguments.number)
    name = pinned(arguments.agent)
    agent = agent_for(record.env, name)
    table, labels = analyze(record, agent, arguments.seed), {"agent": name, "search": search_label(agent)}
    if figure:
        save_figure(draw_win_rate(table, arguments.worst), figure)
    moves, worst = (rows.round(4).to_dict("records") for rows in (table, worst_moves(table, arguments.worst)))
    if arguments.json:
        print(json.dumps({"game": spec_of(record.env), **labels, "moves": moves, "worst": worst}))
        return
    width, scale = max([4, *map(len, table.move)]), scale_in(table)

    def named(row: dict[Any, Any]) -> str:
        return f"{row['number']:4} {row['player']} {row['move']:{width}}"

    print(heading(labels))
    print(f"{spec_of(record.env)}, {len(moves)} moves. Black's {scale.title} after each:")
    for row in moves:
        bar = ("#" * round(_BAR * (row["after"] - scale.least) / (1 - scale.least))).ljust(_BAR, ".")
        print(f"{named(row)} {format(row['after'], scale.form):>4} {bar}")
    print("\nThe worst moves:" if worst else "\nNo move is listed as a mistake.")
    for row in worst:
        advice = "under perfect play, which has" if row["solved"] else "by the agent, which plays"
        lost = f"{100 * row['loss']:3.0f} points" if scale == CHANCE else f"{row['loss']:.2f} in value"
        print(f"{named(row)} lost {lost} {advice} {row['best']}")
