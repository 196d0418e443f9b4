"""A run's report, as one figure."""

import itertools
import logging
import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from envs import BoardEnv, Env, spec_of
from gibbszero.choices import AXES
from gibbszero.errors import UsageError
from gibbszero.evaluation.arena.rating import RATINGS, rated, rating_settings
from gibbszero.evaluation.figures import (
    add_legend,
    axis_advice,
    best_columns,
    checked_path,
    checked_size,
    new_figure,
    save_figure,
    set_measure,
    set_x,
    x_column,
)
from gibbszero.evaluation.grading.grades import perfect_moves
from gibbszero.evaluation.grading.suite import ATTACK, DEFENCE
from gibbszero.evaluation.grading.truth import opening_values
from gibbszero.evaluation.inert import inert_notes
from gibbszero.evaluation.labels import Labels, checked_text, known_names, label_of, plain
from gibbszero.evaluation.opening import opening_policy
from gibbszero.files import read_rows
from gibbszero.interactive.drawing import draw_board
from gibbszero.layout import CONFIG, PROVENANCE
from gibbszero.players.loading import generation_agent
from gibbszero.runs import edits, sources
from gibbszero.runs.provenance import changed_inputs
from gibbszero.runs.run import Run, load_run

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ELO, _BOARDS = "elo", "opening_policy"  # What `measures` calls the two that are not metrics.
_MOST_BOARDS, _BOARD_WIDTH = 6, 1.6
_log = logging.getLogger("gibbszero")
# Each panel's title, and the label of each metric in it. A panel with none of its metrics is left out.
_PANELS = {
    "Against perfect play": {
        "perfect_share": "perfect moves",
        "perfect_share_hard": "perfect moves, hard positions",
        "perfect_mass": "policy mass on perfect moves",
        "perfect_evenness": "evenness among them",
    },
    "Against a best response": {
        "exploitable_openings": "starts beaten",
        "unbeatable_openings": "starts proved unbeatable",
        "shortest_refutation": "shortest refutation, moves",
    },
    "The sampled policy's exploitability": {"exploitability": "at least", "exploitability_high": "at most"},
    "Tactics: attack": {theme: theme.replace("_", " ") for theme in ATTACK},
    "Tactics: defence": {theme: theme.replace("_", " ") for theme in DEFENCE},
    "Value against the exact one": {"value_sign_accuracy": "sign accuracy", "value_error": "squared error"},
    "Training losses": {
        "policy_loss": "policy",
        "value_loss": "value",
        "ownership_loss": "ownership",
        "moves_left_loss": "moves left",
    },
    "Opening policy": {
        "opening_top_share": "top move's share",
        "opening_perfect_mass": "mass on perfect moves",
        "opening_perfect_evenness": "evenness among them",
    },
    "First moves judged rightly": {"openings_right": "first moves"},
    "Opening entropy, nats": {"opening_entropy": "entropy"},
    "Self-play": {
        "black_win_rate": "Black wins",
        "draw_rate": "draws",
        "blunder_dropped_share": "positions dropped",
        "wrong_resignation_share": "wrong resignations",
    },
    "Game length, moves": {"game_length": "moves"},
}


def report(
    run: Run | str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    against: str = "generations",
    elo: bool = True,
    *,
    measures: Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    title: str | None = None,
    size: tuple[float, float] | None = None,
    log: bool | None = None,
) -> "Figure":
    """Draws the report and saves it, by default as `report.png` in the run's folder.

    Args:
      against: `generations`, `evaluations`, `flops` or `time`.
      elo: whether to show ratings. They are brought up to date first, with the settings last used.
      measures: the metrics to show, in order, among which may be `elo` and the boards, `opening_policy`.
        Those that share a panel of the whole report still do.
      labels: plain text for any measure or x axis, by its name, or for a panel, by its title.
      title: by default the run's name and game, or nothing if `size` is given.
      size: the width and height in inches.
      log: whether x has a log scale. By default only `flops` has.
    """
    run = load_run(run)
    path, x, size = checked_path(out or run.path / "report.png"), x_column(against), checked_size(size)
    newest, metrics = run.resolve(None), run.metrics
    if "generation" not in metrics:
        raise UsageError(f"{run.path} has no metrics yet")
    known = [name for name in metrics.select_dtypes(["number", "bool"]) if metrics[name].notna().any()]
    if x not in known:
        raise UsageError(f"{run.path} has no metric {x}: {axis_advice(x)}")
    extras = [_ELO, _BOARDS] if elo and newest else [_BOARDS]
    if missing := sources.missing_class(run.path / CONFIG):
        if set(measures) & set(extras):
            raise UsageError(missing)
        _log.warning("The run's own Elo and its first moves are left out, since %s", missing)
        extras = []
    asked = known_names(measures, [*known, *extras], f"{run.path} has no measure")
    labels = Labels.checked(labels, [*metrics, _ELO, _BOARDS, *_PANELS])
    if title is None:  # A figure of a given size is for a page that has a caption of its own.
        game = "" if missing else f": {spec_of(run.config.game)}"
        title = "" if size else run.path.resolve().name + game
    else:
        checked_text(title, "the title")
    log = x == "flops" if log is None else log
    metrics = metrics[metrics[x] > 0] if log else metrics

    usual = [name for name in (*itertools.chain(*_PANELS.values()), *_measured(run)) if name in known]
    shown = asked or [*(name for name in usual if name not in extras), *extras]
    panels, has_boards = _panels([name for name in shown if name != _BOARDS]), _BOARDS in shown
    if size:
        columns = best_columns(len(panels) + has_boards, size, range(1, max(len(panels), 1) + 1))
    else:
        columns = 4 if len(panels) > 6 else min(max(len(panels), 1), 3)
    rows = math.ceil(len(panels) / columns)
    size = size or (15 if has_boards else 5 * columns, 3.2 * rows + 2.8 * has_boards + 0.2)
    with new_figure(size, rows + has_boards, columns, title) as figure:
        curves = boards = figure
        if panels and has_boards:
            curves, boards = figure.subfigures(2, height_ratios=[3.2 * rows, 2.8], squeeze=False)[:, 0]
        elif has_boards:
            (boards,) = figure.subfigures(1, squeeze=False)[0]
        for place, (heading, lines) in enumerate(panels.items(), 1):
            axis = curves.add_subplot(rows, columns, place)
            if heading == _ELO and _ELO in extras:
                heading = _draw_elo(axis, run, metrics, x)
            else:
                _draw_curves(axis, {name: labels.get(name, text) for name, text in lines.items()}, metrics, x)
            set_x(axis, x, labels, log)
            _name_panel(axis, heading, list(lines), labels, is_asked=bool(asked))
            if len(lines) > 1:
                entries = {str(line.get_label()): line for line in axis.lines}
                if len(panels) == 1 and not has_boards:
                    add_legend(figure, entries)
                else:
                    axis.legend(entries.values(), entries, fontsize="small")
        if has_boards:
            _draw_openings(boards, run, labels, min(max(int(size[0] / _BOARD_WIDTH), 1), _MOST_BOARDS))
    if not missing:
        _warn_of_caveats(run)
    save_figure(figure, path)
    return figure


def _measured(run: Run) -> list[str]:
    """The columns that a user's own measures have added."""
    ours = {
        name
        for rows in (run.logged_rows(), _PANELS.values(), [AXES.values()])
        for row in rows
        for name in row
    }
    return [name for name in run.metrics if name not in ours and not name.endswith("_seconds")]


def _panels(measures: Sequence[str]) -> dict[str, dict[str, str]]:
    """As `_PANELS`, for these measures in their order. Any that is not there has a panel of its own."""
    titles = {name: title for title, lines in _PANELS.items() for name in lines}
    panels: dict[str, dict[str, str]] = {}
    for name in measures:
        title = titles.get(name, name)
        panels.setdefault(title, {})[name] = _PANELS.get(title, {}).get(name, name)
    return panels


def _draw_elo(axis: "Axes", run: Run, metrics: "pd.DataFrame", x: str) -> str:
    """Gives the panel's title. The band is for comparing the generations with each other.

    A generation that only clean sweeps connect to the others has a bound, and cannot be the scale's zero.
    """
    # With the settings last used. The saved ratings may be of networks that have since been replaced.
    header = (read_rows(run.path / RATINGS) or [{}])[0]
    held, ratings = rated([run], None, None, rating_settings(header.get("settings", {})))
    first, core = ratings.iloc[0], ratings[np.isfinite(ratings.error)]
    zero = first if np.isfinite(first.error) else (core if len(core) else ratings).iloc[-1]
    ratings[["elo", "low", "high"]] = [held.difference(agent, zero.agent) for agent in ratings.agent]

    if ratings.low[0] == -np.inf:  # It is often so far below that it would flatten the curve.
        note = f"generation {first.generation}: below {ratings.high[0]:z.0f}".replace("-", "\N{MINUS SIGN}")
        axis.plot(0.03, 0.05, "v", color="C0", transform=axis.transAxes, scalex=False, scaley=False)
        axis.text(0.06, 0.05, note, va="center", fontsize="small", transform=axis.transAxes)
        axis.margins(y=0.15)
        ratings = ratings[1:]
    ratings = ratings.merge(metrics[list({"generation", x})], on="generation")
    curve = ratings[np.isfinite(ratings.low) & np.isfinite(ratings.high)]
    axis.plot(curve[x], curve.elo, marker=".", color="C0")
    axis.fill_between(curve[x], curve.elo - curve.error, curve.elo + curve.error, alpha=0.2)
    below, above = ratings[ratings.low == -np.inf], ratings[ratings.high == np.inf]
    axis.scatter(below[x], below.high, marker="v", color="C0")
    axis.scatter(above[x], above.low, marker="^", color="C0")

    anchor = f" above generation\N{NO-BREAK SPACE}{zero.generation}" if zero.generation else ""
    return f"Elo{anchor}, with 95% {'intervals and bounds' if len(below) + len(above) else 'intervals'}"


def _draw_curves(axis: "Axes", lines: Mapping[str, str], metrics: "pd.DataFrame", x: str) -> None:
    for (name, label), style in zip(lines.items(), itertools.cycle(("-", "--", "-.", ":")), strict=False):
        taken = metrics.dropna(subset=name)
        axis.plot(
            taken[x],
            taken[name].astype(float),
            linestyle=style,
            label=plain(label),
            marker="." if len(taken) < 12 else None,
        )


def _name_panel(axis: "Axes", title: str, measures: list[str], labels: Labels, is_asked: bool) -> None:
    """A lone measure that was asked for is named on its axis, as in a paper. Other panels have a title."""
    first, *others = measures
    if others or not is_asked:
        lone = title if others else labels.get(first, title)
        axis.set_title(plain(labels.get(title, lone)))
        set_measure(axis, "y", "")
    else:
        usual = title if first == _ELO else str(label_of(first))
        set_measure(axis, "y", labels.get(first, labels.get(title, usual)), label_of(first).scale)


def _warn_of_caveats(run: Run) -> None:
    for name in edits.edited_since_training(run.path, edits.code_of(run.config)):
        _log.warning("Since this run was trained, %s changed: its training curves are of the old", name)
    for note in inert_notes(run.config.completed()):
        _log.warning("%s", note)
    for name in changed_inputs(read_rows(run.path / PROVENANCE)):
        _log.warning("In the course of the run, %s changed", name)


def _draw_openings(figure: Any, run: Run, labels: Labels, count: int) -> None:
    env, saved = run.config.game, run.generations
    values = opening_values(env, run.config.grading.solve)
    perfect = perfect_moves(values)[0] if values is not None and perfect_moves(values)[1] else None
    title = "The network's first move, in percent" + ("" if perfect is None else ". Perfect moves are ringed")
    figure.suptitle(plain(labels.get(_BOARDS, title)), fontsize="medium")
    shown = sorted({saved[round(index)] for index in np.linspace(len(saved) - 1, 0, count)})
    for axis, generation in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, strict=True):
        policy = np.asarray(opening_policy(generation_agent(run, generation, simulations=0)))
        axis.set_title(plain(f"{labels.get('generation', 'generation')} {generation}"), fontsize="medium")
        if isinstance(env, BoardEnv):
            draw_board(axis, env, policy, perfect)
        else:
            _draw_bars(axis, env, policy)


def _draw_bars(axis: "Axes", env: Env, policy: np.ndarray) -> None:
    top = np.argsort(-policy)[:8]
    axis.bar(range(len(top)), 100 * policy[top])
    axis.set_xticks(range(len(top)), [env.notation_at().format(action) for action in top], parse_math=False)
